//! What a method is asked for, and the ops that it answers with.

use cipherblas_formula::interface::InputMap;
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, Layout, ValueId};
use cipherblas_passes::{Problem, Recognised};
use cipherblas_program::family::{Family, Placed};
use cipherblas_program::operation::Operation;

use crate::preferences::Preferences;

/// A problem, as one method gets it.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub(super) problem: &'a Problem,
    /// Its cap on memory leaves out what the server holds beside the ops.
    pub(super) preferences: Preferences,
    /// The error that the ops may have, or `None` for exact integers.
    pub(super) tolerance: Option<f64>,
}

/// A task whose formula is one product.
#[derive(Clone, Copy)]
pub(super) struct ProductTask<'a> {
    pub(super) task: Task<'a>,
    pub(super) found: &'a Recognised,
}

/// Ops that give the value of each result, and the inputs that they read.
pub(super) struct Ops {
    pub(super) free: Vec<ir::FreeAxis>,
    pub(super) inputs: Vec<ir::Input>,
    pub(super) ops: Vec<ir::Op>,
    pub(super) results: Vec<ValueId>,
}

impl<'a> Task<'a> {
    #[cfg(test)]
    pub(super) fn with_defaults(
        problem: &'a Problem,
        errors: cipherblas_formula::error_budget::ErrorBudget,
    ) -> Self {
        Self {
            problem,
            preferences: Preferences::default(),
            tolerance: problem.allowed_error(errors),
        }
    }

    /// What the results get, if they are under the client's one secret.
    #[cfg(feature = "rlwe")]
    pub(super) fn defences(&self) -> cipherblas_rlwe::defence::Defences {
        cipherblas_program::defences::of_source(&self.problem.source)
    }

    /// The most bits that a result modulo primes may keep.
    #[cfg(feature = "rlwe")]
    pub(super) fn most_bits(&self) -> ir::KeptBits {
        let wide = cipherblas_rlwe_matmul::blas::primes::Estimate::WIDE_INTEGER;
        if self.tolerance.is_none() && self.problem.largest_result() >= wide {
            ir::KeptBits::WIDEST
        } else {
            ir::KeptBits::MOST
        }
    }

    /// Whether the results are flooded.
    pub(super) fn is_flooded(&self) -> bool {
        self.problem.statement().hide_plain
    }

    /// The bits by which a modulus stays below the security table, for the hints in shown results.
    #[cfg(feature = "rlwe")]
    pub(super) fn reserved_bits(&self) -> u32 {
        cipherblas_program::reserve::reserved_bits(self.defences().budget.is_some(), false)
    }
}

impl<'a> ProductTask<'a> {
    pub(super) fn product(&self) -> &'a Product {
        &self.found.product
    }

    /// The one op for the product. `layouts` starts with those of the inputs. An input of a single row is repeated
    /// for each row of the result, which fixes their number.
    pub(super) fn ops(&self, op: &impl Operation, layouts: &[Layout]) -> Ops {
        let mut ops = self.ops_repeating(op, layouts, self.product().lens[0]);
        if self.product().single_rows.contains(&true) {
            ops.free.clear();
        }
        ops
    }

    /// The one op for the product, if it takes an input of a single row with this many `repeats` for any result.
    pub(super) fn ops_repeating(
        &self,
        op: &impl Operation,
        layouts: &[Layout],
        repeats: usize,
    ) -> Ops {
        let Recognised { inputs, free, .. } = self.found;
        let stored = |((map, layout), &is_single): ((&InputMap, &Layout), &bool)| ir::Input {
            repeats: if is_single { repeats } else { 1 },
            ..map.stored(layout.clone())
        };
        let single_rows = self.product().single_rows.iter();
        Ops {
            free: free.iter().map(Into::into).collect(),
            inputs: inputs
                .iter()
                .zip(layouts)
                .zip(single_rows)
                .map(stored)
                .collect(),
            ops: vec![op.on(Vec::from_iter(0..inputs.len()))],
            results: vec![inputs.len()],
        }
    }

    /// Each input of `body` at its declared shape, made with the kind of key that makes it largest.
    pub(super) fn placed_inputs<'b>(
        &self,
        body: &'b ir::Body,
        family: &dyn Family,
    ) -> Vec<Placed<'b>> {
        let seeded = family.has_seeds() && !self.product().public_encryption;
        let placed = body
            .inputs
            .iter()
            .zip(&self.found.inputs)
            .map(|(input, map)| Placed {
                layout: &input.layout,
                shape: InputMap {
                    repeats: input.repeats,
                    ..map.clone()
                }
                .matrix_shape(&map.shape),
                seeded,
            });
        placed.collect()
    }

    /// The result of `body` at its declared shape.
    pub(super) fn placed_result<'b>(&self, body: &'b ir::Body) -> Placed<'b> {
        let product = self.product();
        Placed {
            layout: &body.results[0].layout,
            shape: product.folding.matrix(&product.shape),
            seeded: false,
        }
    }
}
