//! One result of a formula, in the clear.

use std::fmt;

use cipherblas_base::{Error, Result};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::source::{Estimate, Source};
use ndarray::{Array, ArrayD, Dimension, arr0};

use crate::warning::Warning;

/// One result of a formula, with what is known of its error. [`Client::decrypt_all`](crate::Client::decrypt_all) gives these.
#[derive(Clone)]
pub struct Answer {
    name: Option<String>,
    pub(crate) estimate: Estimate,
    is_integer: bool,
    is_boolean: bool,
    tolerance: Option<f64>,
    pub(crate) warnings: Vec<Warning>,
}

impl Answer {
    /// One for each result of `source`, from their `estimates`.
    pub(crate) fn all(source: &Source, estimates: Vec<Estimate>) -> Vec<Self> {
        let results = source
            .stages
            .results
            .iter()
            .zip(&source.finish.outcomes)
            .zip(estimates);
        let answers = results.map(|((heading, outcome), estimate)| Self {
            name: heading.name.clone(),
            estimate,
            is_integer: outcome.is_integer,
            is_boolean: outcome.is_integer && heading.is_boolean,
            tolerance: source.statement.given_tolerance(),
            warnings: Vec::new(),
        });
        answers.collect()
    }

    /// The name that the formula gives it, if any.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.estimate.numbers.shape()
    }

    /// Whether its entries are whole numbers: exact sums, classes, places or truth values.
    #[doc(hidden)]
    pub fn is_integer(&self) -> bool {
        self.is_integer
    }

    /// Whether its entries come from a comparison, and are 1 for true and 0 for false.
    #[doc(hidden)]
    pub fn is_boolean(&self) -> bool {
        self.is_boolean
    }

    /// Whether it has a [skipped row](crate::BadRows::Skip), which is NaN.
    fn has_nan(&self) -> bool {
        matches!(&self.estimate.numbers, Numbers::Approximate(values) if values.iter().any(|entry| entry.is_nan()))
    }

    /// The largest error in any entry. For whole numbers it is 0 unless some are [uncertain](Self::uncertain).
    pub fn error_bound(&self) -> f64 {
        self.estimate.bound
    }

    /// The error bound of each entry, in an array that broadcasts to the result.
    pub fn error_bounds(&self) -> ArrayD<f64> {
        self.estimate
            .radii
            .clone()
            .unwrap_or_else(|| arr0(self.estimate.bound).into_dyn())
    }

    /// For each entry, whether it is a class, a place or a truth value that the error could have changed. Such an entry is
    /// the best guess.
    pub fn uncertain(&self) -> ArrayD<bool> {
        let mut uncertain = ArrayD::from_elem(self.shape(), false);
        if let Some(radii) = self.estimate.radii.as_ref().filter(|_| self.is_integer) {
            uncertain.zip_mut_with(radii, |is_uncertain, &radius| *is_uncertain = radius > 0.0);
        }
        uncertain
    }

    /// The places along the first axis that have an [uncertain](Self::uncertain) entry. A single number counts as row 0.
    pub fn uncertain_rows(&self) -> Vec<usize> {
        if !self.is_integer || self.estimate.bound == 0.0 {
            return Vec::new();
        }
        let row_entries: usize = self.shape().iter().skip(1).product();
        let uncertain = self
            .uncertain()
            .into_iter()
            .enumerate()
            .filter(|(_, is_uncertain)| *is_uncertain);
        let mut rows = Vec::from_iter(uncertain.map(|(entry, _)| entry / row_entries));
        rows.dedup();
        rows
    }

    /// Hints about it, such as that it is smaller than its error bound.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Its entries in the type and the rank asked for, by the rules of [`Client::decrypt`](crate::Client::decrypt).
    ///
    /// # Errors
    ///
    /// It refuses a type or a rank that cannot hold them.
    pub fn into_array<T: Element, D: Dimension>(self) -> Result<Array<T, D>> {
        if T::IS_INTEGER && self.has_nan() {
            return Err(Error::Invalid(
                "a skipped row is NaN, which no integer holds; ask for f64".into(),
            ));
        }
        let shape = self.shape().to_vec();
        let slack = self.slack();
        self.estimate.numbers.convert(&shape, slack)
    }

    /// How far rounding to a narrower type may move an entry: what the bound leaves of the tolerance.
    fn slack(&self) -> f64 {
        let bound = self.estimate.bound;
        match self.tolerance {
            _ if self.is_integer => 0.0,
            Some(tolerance) if bound <= tolerance => tolerance - bound,
            // A bound above the tolerance keeps the share that a plan leaves.
            Some(_) => bound / TOLERANCE_SPENT - bound,
            // Only an overflow is refused.
            None => f64::MAX,
        }
    }
}

/// Its entries are secret, and are not shown.
impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer")
            .field("name", &self.name)
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
