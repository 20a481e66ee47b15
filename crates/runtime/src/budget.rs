//! Holds a client to its key's budget of shown values.

use std::path::{Path, PathBuf};

use cipherblas_base::{Error, Result, limits};

use crate::ciphertext::Ciphertext;
use crate::client::Client;
use crate::count::{Count, Portion, ReplyName};
use crate::plan::Plan;

impl Client {
    /// A client with this key, which declares that none of its results is ever shown to the server or encrypted again.
    /// It spends no [budget](Plan::counted_values), so it works when that is spent or the key's count is lost.
    #[must_use]
    pub fn with_private_result(&self) -> Self {
        Self {
            plan: self.plan.clone().accept_private_result(),
            ..self.clone()
        }
    }

    /// Moves the key's [count](Plan::counted_values) from memory to a new file in the folder of `key_path`, and gives that
    /// file. It is for a caller that writes the key to `key_path` with [`write_secret_key`](Self::write_secret_key).
    ///
    /// It gives `None` if the key needs no count, or if its count is not in this process's memory.
    ///
    /// # Errors
    ///
    /// It fails if the file cannot be made. The count then stays in memory.
    #[doc(hidden)]
    pub fn save_count_beside(&self, key_path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
        self.keys.count.store(key_path.as_ref(), self.keys.name)
    }

    /// Charges the budget for the entries of a `reply` and for this many `verdicts`. A reply is charged only once, since
    /// its blur is the same each time.
    pub(crate) fn spend(&self, reply: &Ciphertext, verdicts: usize) -> Result<()> {
        let Some(budget) = self.plan.enforced_budget() else {
            return Ok(());
        };
        let values = limits::entries(reply.shape()).saturating_add(verdicts as u64);
        let name = self.name_of(reply)?;
        let portion = Portion::of(values, budget);
        if self
            .keys
            .count
            .update(|ledger| ledger.spend(name, portion))?
        {
            Ok(())
        } else {
            Err(no_room(values, budget))
        }
    }

    /// Refuses to encrypt this many `rows` of the operand `name` if their replies could not be decrypted.
    pub(crate) fn check_budget(&self, name: &str, rows: Option<usize>) -> Result<()> {
        let rows = rows.filter(|_| self.plan.is_row_wise(name));
        check_room(&self.keys.count, &self.plan, rows)
    }

    /// Replies have the same name exactly if they get the same blur.
    fn name_of(&self, reply: &Ciphertext) -> Result<ReplyName> {
        let hash = self
            .blurring("cipherblas name of a reply", 0.0, reply)?
            .seed;
        Ok(std::array::from_fn(|index| hash[index]))
    }
}

/// Refuses a `plan` if `count` has no room for one evaluation with this many `rows`, or else with the declared ones.
pub(crate) fn check_room(count: &Count, plan: &Plan, rows: Option<usize>) -> Result<()> {
    let Some(budget) = plan.enforced_budget() else {
        return Ok(());
    };
    let values = plan.shown_values(rows);
    if count.update(|ledger| ledger.has_room_for(Portion::of(values, budget)))? {
        Ok(())
    } else {
        Err(no_room(values, budget))
    }
}

fn no_room(values: u64, budget: u64) -> Error {
    let remedy = if values > budget {
        "Plan again for this many rows, or send fewer under each key"
    } else {
        "Make a new key for further requests"
    };
    Error::Limit(format!(
        "this plan may show {budget} values under one key, and the key's budget has no room for {values} more, which could \
         reveal it to the server. {remedy}. If the results are never shown or encrypted again, pass --private-result or \
         call `Client::with_private_result`"
    ))
}
