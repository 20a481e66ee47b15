//! The sample that a network's ranges and its measured error are taken from.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::language::printable;
use cipherblas_passes::Problem;
use ndarray::ArrayD;

use super::builder::{Accuracy, Job};

impl Job {
    /// Refuses options that the `draft` cannot have, as far as networks go.
    pub(super) fn check_network(&self, draft: &Problem) -> Result<()> {
        let refusal = |cause: &str| Err(Error::Invalid(cause.into()));
        if self.samples.is_empty() && matches!(self.accuracy, Accuracy::Measured(_)) {
            return refusal(
                "a measured tolerance needs data to measure on; pass --sample or call `Job::sample`",
            );
        }
        if !self.samples.is_empty() && !self.public_bounds {
            return refusal(
                "ranges that are taken from a sample go into the plan, which is public; pass --public-bounds or call `Job::public_bounds`",
            );
        }
        if draft.source.graph.has_curves() && self.takes_fixed_point() {
            return Err(Error::Unsupported("an activation is approximate, so it cannot have --hide-plain or --share-result; drop that option".into()));
        }
        self.sample_of(draft).map(drop)
    }

    /// The data of each operand of a `problem`, if there is a sample.
    pub(super) fn sample_of(&self, problem: &Problem) -> Result<Option<Arc<[ArrayD<f64>]>>> {
        let statement = problem.statement();
        self.samples
            .iter()
            .try_for_each(|(name, _)| statement.find(name).map(drop))?;
        let data = |name: &str| {
            let mut given = self.samples.iter().filter(|(own, _)| own == name);
            match (given.next(), given.next()) {
                (Some((_, data)), None) => Ok(ArrayD::clone(data)),
                _ => Err(Error::Invalid(format!(
                    "a sample needs data for each operand once, `{}` included",
                    printable(name)
                ))),
            }
        };
        let all = statement.operands.iter().map(|operand| data(&operand.name));
        (!self.samples.is_empty())
            .then(|| all.collect())
            .transpose()
    }
}
