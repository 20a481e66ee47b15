//! Ends a program under RLWE: it sanitises the results if they need that, and shrinks them.

use cipherblas_base::Result;
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_ir::{self as ir, KeptBits, Parameters, ValueId};
use cipherblas_program::check::Checker;
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::sanitise::Sanitise;
use cipherblas_program::ops::shrink::Shrink;
use cipherblas_program::value::Matrix;

use super::offer::Finished;
use super::ops::{Ops, Task};

/// The secret multiplies a mask's rounding by about 2^8, so a mask needs this many bits more than a body.
const MASK_EXTRA_BITS: u32 = 7;

/// The bits by which a blur magnifies the roundings of a mask. It is as wide as their mean, which is
/// some bits below the peak that their own error counts.
fn blur_bits(task: &Task, parameters: &Parameters) -> u32 {
    match (task.defences().budget, parameters) {
        (Some(budget), &Parameters::Primes { degree, .. }) => {
            exponent_of(budget.gain(degree as f64)) as u32 - 2
        }
        _ => 0,
    }
}

/// A program that lacks only the shrinking of its results.
pub(super) struct Unshrunk {
    body: ir::Body,
    /// Each result, with what the checker knows of it.
    matrices: Vec<(ValueId, Matrix)>,
    details: Vec<String>,
    /// The bits that a mask keeps beyond a body, if both are to add about the same error.
    mask_lead: u32,
}

impl Unshrunk {
    /// Has the checker follow these ops.
    pub(super) fn check(task: &Task, parameters: Parameters, drafted: Ops) -> Result<Self> {
        let Ops {
            free,
            inputs,
            mut ops,
            results,
        } = drafted;
        let mut checker = Checker::new(&task.problem.source, &parameters, &free, &inputs)?;
        for op in &ops {
            checker.push(op)?;
        }
        let details = results
            .iter()
            .map(|&value| checker.note_of(value).detail.clone())
            .collect();
        let mut matrices = Vec::new();
        for mut value in results {
            if task.defences().sanitising.is_some() {
                ops.push(Sanitise.on([value]));
                value = checker.push(&ops[ops.len() - 1])?;
            }
            matrices.push((value, checker.type_of(value)?.matrix()?.clone()));
        }
        let mask_lead = MASK_EXTRA_BITS + blur_bits(task, &parameters);
        let body = ir::Body {
            parameters,
            free,
            inputs,
            ops,
            results: Vec::new(),
        };
        Ok(Self {
            body,
            matrices,
            details,
            mask_lead,
        })
    }

    /// The largest error of any result that keeps these bits, if all have a bound.
    pub(super) fn error(&self, bits: KeptBits) -> Option<f64> {
        let mut errors = self
            .matrices
            .iter()
            .map(|(_, matrix)| Shrink(bits).error(matrix));
        errors.try_fold(0.0, |largest: f64, error| Some(largest.max(error?)))
    }

    /// The fewest bits under which results modulo primes are within `tolerance`, which is 0 for integers.
    pub(super) fn fewest_bits(&self, tolerance: f64, most: KeptBits) -> Option<KeptBits> {
        let is_within = |limit: f64, bits| self.error(bits).is_some_and(|error| error <= limit);
        let suffice = |bits: &KeptBits| is_within(TOLERANCE_SPENT * tolerance, *bits);
        let balanced = |mask| KeptBits {
            mask,
            body: mask - self.mask_lead,
        };
        let found = (self.mask_lead + 1..=most.mask).map(balanced).find(suffice);
        let mask = found.map_or(most.mask, |bits| bits.mask);
        let fewest = (1..mask).map(|body| KeptBits { mask, body }).find(suffice);
        fewest.or_else(|| is_within(tolerance, most).then_some(most))
    }

    pub(super) fn shrunk(self, bits: KeptBits) -> Finished {
        let Self {
            mut body,
            matrices,
            mut details,
            ..
        } = self;
        for (value, matrix) in matrices {
            body.results.push(ir::Output {
                value: body.inputs.len() + body.ops.len(),
                layout: matrix.layout.keeping(bits),
                folding: (&matrix.meaning.folding).into(),
                factor: matrix.meaning.factor,
            });
            body.ops.push(Shrink(bits).on([value]));
        }
        details.push(bits.to_string());
        Finished {
            body,
            details: details.join(", "),
        }
    }
}
