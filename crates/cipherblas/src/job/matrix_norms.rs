//! Decides whether the spectral norms and 1-norms of sampled weights go into a plan.
//!
//! They matter where one product feeds another, and where a tall product is blurred. Elsewhere they would be made public, and be
//! checked for every server, for nothing.

use cipherblas_formula::bounds::Bounds;
use cipherblas_formula::graph::Labels;
use cipherblas_formula::statement::Statement;
use cipherblas_passes::Problem;
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;

use super::builder::{Accuracy, Job};
use crate::sample::Weights;

/// A kind of norm is measured if it makes the bound on the result this many times smaller.
const LEAST_GAIN: f64 = 2.0;

/// With fewer rows than this, a product is not computed by CP-MM.
const TALL_ROWS: usize = 512;

/// A spectral norm is kept for the blur if it saves that this factor, which is three bits of modulus.
const LEAST_STRETCH_GAIN: f64 = 8.0;

/// One kind of norm of a matrix.
struct Kind {
    field: fn(&mut Bounds) -> &mut Option<f64>,
    measure: fn(&Weights) -> f64,
}

const KINDS: [Kind; 2] = [
    Kind {
        field: |bounds| &mut bounds.spectral_norm,
        measure: Weights::spectral_norm,
    },
    Kind {
        field: |bounds| &mut bounds.column_one_norm,
        measure: Weights::column_one_norm,
    },
];

impl Job {
    /// `summed` has the axes of each operand that some product sums over.
    pub(super) fn with_measured_matrix_norms(
        &self,
        mut statement: Statement,
        summed: &[Labels],
    ) -> Statement {
        for kind in KINDS {
            let with_norms = |norm: fn(&Weights) -> f64| {
                let mut tighter = statement.clone();
                for (index, declared) in tighter.operands.iter_mut().enumerate() {
                    let (.., operand) = &self.operands[index];
                    if let Some(weights) = operand.weights().filter(|_| summed[index] != 0) {
                        (kind.field)(&mut declared.bounds).get_or_insert_with(|| norm(weights));
                    }
                }
                Some(tighter).filter(|tighter| self.gains(tighter, &statement))
            };
            // Measuring takes time, so it is skipped where even the least possible norms gain nothing.
            if let Some(tighter) =
                with_norms(Weights::least_norm).and_then(|_| with_norms(kind.measure))
            {
                statement = tighter;
            }
        }
        statement
    }

    /// Adds the spectral norms of the weights of a tall product whose results are blurred. CP-MM's blur
    /// grows with the most that the weights stretch the errors of an input.
    pub(super) fn with_stretch(&self, problem: Problem, exact: bool) -> Problem {
        let is_blurred = !exact
            && !self.private_result
            && !self.takes_fixed_point()
            && self.preferences.admits(Scheme::Ckks, Method::Blas)
            && (matches!(
                self.accuracy,
                Accuracy::Within(_) | Accuracy::Relative(_) | Accuracy::Measured(_)
            ) || !problem.source.is_integral());
        let Some(product) = problem.product.as_ref().map(|found| &found.product) else {
            return problem;
        };
        let has_own_secrets =
            product.is_mixed_pair() && !self.public_encryption && !self.uses_kept_data();
        if !is_blurred || !has_own_secrets || product.lens[0] < TALL_ROWS {
            return problem;
        }
        let mut statement = problem.statement().clone();
        for (declared, (.., operand)) in statement.operands.iter_mut().zip(&self.operands) {
            if let Some(weights) = operand.weights() {
                declared
                    .bounds
                    .spectral_norm
                    .get_or_insert_with(|| weights.spectral_norm());
            }
        }
        let undeclared = product.factors[1].norm * (product.lens[2] as f64).sqrt();
        let gains = |tighter: &Problem| {
            let norm = tighter
                .product
                .as_ref()
                .and_then(|found| found.product.factors[1].spectral_norm);
            norm.is_some_and(|norm| LEAST_STRETCH_GAIN * norm < undeclared)
        };
        let tighter = Problem::new(statement, problem.rewrites, self.limits);
        tighter.ok().filter(gains).unwrap_or(problem)
    }

    fn gains(&self, tighter: &Statement, before: &Statement) -> bool {
        // A network's errors and ranges grow by these norms, even where an activation hides that from its results.
        let is_network = || {
            before
                .stages(self.limits)
                .is_ok_and(|stages| stages.has_activations())
        };
        let largest = |statement: &Statement| {
            let stages = statement.stages(self.limits).ok()?;
            let mut graph = stages.graph();
            let results = stages.read(&mut graph).ok()?;
            results
                .iter()
                .map(|result| graph[&result.view].magnitude())
                .reduce(f64::max)
        };
        let both = || Some((largest(tighter)?, largest(before)?));
        tighter != before
            && (both().is_some_and(|(tighter, before)| LEAST_GAIN * tighter < before)
                || is_network())
    }
}
