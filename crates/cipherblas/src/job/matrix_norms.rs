//! Decides whether the spectral norms and 1-norms of sampled weights go into a plan.
//!
//! They matter only where one product feeds another. Elsewhere they would be made public, and be
//! checked for every server, for nothing.

use cipherblas_formula::bounds::Bounds;
use cipherblas_formula::graph::Labels;
use cipherblas_formula::statement::Statement;

use super::builder::Job;
use crate::sample::Weights;

/// A kind of norm is measured if it makes the bound on the result this many times smaller.
const LEAST_GAIN: f64 = 2.0;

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

    fn gains(&self, tighter: &Statement, before: &Statement) -> bool {
        let largest = |statement: &Statement| {
            let mut graph = statement.graph(self.limits).ok()?;
            let results = statement.read(&mut graph, self.limits).ok()?;
            results
                .iter()
                .map(|result| graph[&result.view].magnitude())
                .reduce(f64::max)
        };
        let both = || Some((largest(tighter)?, largest(before)?));
        tighter != before && both().is_some_and(|(tighter, before)| LEAST_GAIN * tighter < before)
    }
}
