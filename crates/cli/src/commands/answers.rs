//! Decrypted results a row block at a time, and what is said about them at the end.

use anyhow::{Context, Result};
use cipherblas::ndarray::ArrayD;
use cipherblas::{Answer, Plan};
use cipherblas_formula::names::first_few;
use serde_json::{Value, json};

use crate::console::Warnings;
use crate::table::Rows;

pub const NEEDS_FLOATS: &str =
    "under --bad-rows skip, integers are written as f64, which must hold them all";

/// One row block of one result.
#[derive(Clone)]
pub struct Block {
    pub rows: Rows,
    /// The entries that the error could have changed, if there are any.
    pub uncertain: Option<ArrayD<bool>>,
    pub error_bound: f64,
}

impl Block {
    /// `may_have_nan` says whether this block or another may have a skipped row.
    pub fn new(answer: Answer, may_have_nan: bool) -> Result<Self> {
        let error_bound = answer.error_bound();
        let uncertain = (answer.is_integer() && error_bound > 0.0).then(|| answer.uncertain());
        let rows = if !answer.is_integer() {
            Rows::Real(answer.into_array()?)
        } else if may_have_nan {
            Rows::IntegerOrNan(answer.into_array().context(NEEDS_FLOATS)?)
        } else if answer.is_boolean() {
            Rows::Boolean(answer.into_array::<u8, _>()?.mapv(|entry| entry == 1))
        } else {
            Rows::Integer(answer.into_array()?)
        };
        Ok(Self {
            rows,
            uncertain,
            error_bound,
        })
    }
}

/// The name of each result. One that the formula does not name is called as numpy's `savez` would.
pub fn result_names<'a>(given: impl IntoIterator<Item = Option<&'a str>>) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for (index, name) in given.into_iter().enumerate() {
        let own = name.filter(|name| names.iter().all(|earlier| earlier != name));
        names.push(own.map_or_else(|| format!("arr_{index}"), Into::into));
    }
    names
}

/// The [names](result_names) of a plan's results.
pub fn planned_names(plan: &Plan) -> Vec<String> {
    result_names(
        plan.source()
            .stages
            .results
            .iter()
            .map(|result| result.name.as_deref()),
    )
}

/// What has been seen of one result.
#[derive(Default)]
struct Seen {
    rows: usize,
    is_real: bool,
    error_bound: f64,
    uncertain_rows: Vec<usize>,
}

/// What has been seen of each result.
pub struct Findings(Vec<(String, Seen)>);

impl Findings {
    pub fn new(plan: &Plan) -> Self {
        let names = planned_names(plan);
        Self(
            names
                .into_iter()
                .map(|name| (name, Seen::default()))
                .collect(),
        )
    }

    /// Takes the next block of each result.
    pub fn add(&mut self, blocks: &[Block]) {
        for ((_, seen), block) in self.0.iter_mut().zip(blocks) {
            let shape = block.rows.shape();
            let row_entries: usize = shape.iter().skip(1).product();
            let marked = block
                .uncertain
                .iter()
                .flatten()
                .enumerate()
                .filter(|(_, is_uncertain)| **is_uncertain);
            seen.uncertain_rows
                .extend(marked.map(|(entry, _)| seen.rows + entry / row_entries));
            seen.uncertain_rows.dedup();
            seen.rows += shape.first().unwrap_or(&1);
            seen.is_real = matches!(block.rows, Rows::Real(_));
            seen.error_bound =
                seen.error_bound
                    .max(if seen.is_real { block.error_bound } else { 0.0 });
        }
    }

    fn subject(&self, name: &str) -> String {
        if self.0.len() == 1 {
            "the result".into()
        } else {
            format!("`{name}`")
        }
    }

    /// Warns of the rows that are uncertain.
    pub fn warn(&self, warnings: &mut Warnings) {
        for (name, seen) in self
            .0
            .iter()
            .filter(|(_, seen)| !seen.uncertain_rows.is_empty())
        {
            let noun = if seen.uncertain_rows.len() == 1 {
                "row"
            } else {
                "rows"
            };
            warnings.say(format_args!(
                "{} is uncertain in {noun} {} (counting from 0), where the margin is inside the error. It has the best guess there; a smaller tolerance may settle it",
                self.subject(name),
                first_few(seen.uncertain_rows.iter().map(usize::to_string))
            ));
        }
    }

    /// The largest bound of any result of reals.
    pub fn error_bound(&self) -> f64 {
        self.0
            .iter()
            .map(|(_, seen)| seen.error_bound)
            .fold(0.0, f64::max)
    }

    /// How exact each result is, as the end of a sentence.
    pub fn text(&self) -> String {
        let clause = |(name, seen): &(String, Seen)| {
            let subject = self.subject(name);
            match seen.uncertain_rows.len() {
                _ if seen.is_real => format!("{subject} is within {:.2e}", seen.error_bound),
                0 => format!("{subject} is exact"),
                count => format!("{subject} is exact but for {count} of its rows"),
            }
        };
        Vec::from_iter(self.0.iter().map(clause)).join(", and ")
    }

    pub fn json(&self) -> Value {
        let entry = |(name, seen): &(String, Seen)| json!({ "name": name, "error_bound": seen.error_bound, "uncertain_rows": seen.uncertain_rows });
        self.0.iter().map(entry).collect()
    }
}
