//! Finds the rows of a network's reply that left a watched range.

use cipherblas_base::{Error, Result};
use cipherblas_formula::names::first_few;
use cipherblas_formula::source::Adjustment;
use cipherblas_program::verdict::Verdict;

use crate::bad_rows::BadRows;
use crate::ciphertext::Ciphertext;
use crate::client::Client;

/// The row of the whole table that a `reply` starts at.
pub(crate) fn first_row(reply: &Ciphertext) -> usize {
    reply
        .description
        .place
        .map_or(0, |place| place.row_range().start)
}

/// The rows whose verdict `matters`.
pub(crate) fn rows_where(verdicts: &[Verdict], matters: impl Fn(&Verdict) -> bool) -> Vec<usize> {
    Vec::from_iter((0..verdicts.len()).filter(|&row| matters(&verdicts[row])))
}

impl Client {
    /// The verdict on each row of a `reply`. Where the formula mixes its rows, there is one for all of it. There is none if
    /// the plan watches no range.
    ///
    /// # Errors
    ///
    /// It refuses an operand, and a ciphertext of another plan or key. Verdicts may be shown, so it charges the reply to a
    /// [counted budget](crate::Plan::counted_values), and refuses one that does not fit.
    pub fn verdicts(&self, reply: &Ciphertext) -> Result<Vec<Verdict>> {
        self.check_is_reply(reply)?;
        let verdicts = self.read_witnesses(reply)?;
        self.spend(reply, verdicts.len())?;
        Ok(verdicts)
    }

    fn read_witnesses(&self, reply: &Ciphertext) -> Result<Vec<Verdict>> {
        let watching = &self.plan.program().results[reply.reply().unwrap_or(0)].watching;
        if watching.tests.is_empty() {
            return Ok(Vec::new());
        }
        // Each witness has a width of its own, and the plan's fingerprint covers those.
        let seed = self
            .blurring("cipherblas blur of a witness", 0.0, reply)?
            .seed;
        self.keys.secret.judge(
            &reply.value,
            &watching.tests,
            watching.confinement.as_deref(),
            &seed,
        )
    }

    /// Checks that this key decrypts `result`.
    pub(crate) fn check_is_reply(&self, result: &Ciphertext) -> Result<()> {
        result.check_belongs(&self.plan, self.keys.name)?;
        match result.operand() {
            Some(name) => Err(Error::Mismatch(format!(
                "this is the encrypted operand `{name}`, not a result; evaluate it first"
            ))),
            None => Ok(()),
        }
    }

    /// What makes NaN of the refused rows of a `reply`, if it has any. That takes [`BadRows::Skip`].
    pub(crate) fn refusals(&self, reply: &Ciphertext) -> Result<Option<Adjustment>> {
        let verdicts = self.verdicts(reply)?;
        let refused = rows_where(&verdicts, |verdict| *verdict != Verdict::Sound);
        if refused.is_empty() {
            return Ok(None);
        }
        let index = reply.reply().unwrap_or(0);
        if !self.plan.program().results[index].watching.has_rows {
            let cause = format!(
                "a value left {}, so the result is refused",
                range_left(&verdicts)
            );
            return Err(Error::out_of_bounds(format!(
                "{cause}; plan again with a sample that is like this data"
            )));
        }
        if self.bad_rows != BadRows::Skip {
            return Err(refusal(&verdicts, first_row(reply)));
        }
        let mut axes = vec![Vec::new(); self.plan.replies()];
        axes[index].push(0);
        Ok(Some(Adjustment {
            skipped: refused,
            axes,
            ..Adjustment::default()
        }))
    }
}

/// The ranges that the culprits left, for a message.
fn range_left(verdicts: &[Verdict]) -> String {
    let mut layers = Vec::from_iter(verdicts.iter().filter_map(|verdict| match verdict {
        Verdict::Culprit { layer } => Some(layer.to_string()),
        _ => None,
    }));
    layers.sort();
    layers.dedup();
    if layers.is_empty() {
        "a watched range".into()
    } else {
        format!("the watched range of {}", layers.join(" or "))
    }
}

/// The error for these `verdicts` on the rows from `first` on.
fn refusal(verdicts: &[Verdict], first: usize) -> Error {
    let listed = |rows: &[usize]| first_few(rows.iter().map(|row| (first + row).to_string()));
    let culprits = rows_where(verdicts, |verdict| {
        matches!(verdict, Verdict::Culprit { .. })
    });
    let others = rows_where(verdicts, |verdict| *verdict == Verdict::Bystander);
    let range = range_left(verdicts);
    let cause = match (&culprits[..], &others[..]) {
        ([], _) => format!(
            "one of the rows {} (counting from 0) left {range}, so all of them are refused",
            listed(&others)
        ),
        (_, []) => format!(
            "the rows {} (counting from 0) left {range}",
            listed(&culprits)
        ),
        _ => format!(
            "the rows {} (counting from 0) left {range}, and may have ruined the rows {} that share their ciphertexts",
            listed(&culprits),
            listed(&others)
        ),
    };
    let message = format!(
        "{cause}. Send the table again without the rows at fault, or plan with a sample that has such rows. \
         To get NaN for each refused row, pass --bad-rows skip or use `BadRows::Skip`"
    );
    Error::out_of_bounds_at(culprits.first().map(|row| first + row), None, message)
}
