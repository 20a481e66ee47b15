//! Turns a product under an additive scheme into one of kept data.

use cipherblas_base::{Error, Result};
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_ir::{self as ir, Layout};
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::additive::{Reach, Settings};
use cipherblas_program::ops::additive_kept::{AdditiveKept, holding};

use super::ops::ProductTask;

/// What a product takes over from its kept operands.
pub(super) struct Inherited {
    /// `None` if all operands are fresh.
    pub(super) fraction_bits: Option<i32>,
    /// The largest error of an entry that has been computed.
    pub(super) error: f64,
}

impl Inherited {
    pub(super) fn of(task: ProductTask) -> Result<Self> {
        let kept = task
            .task
            .problem
            .statement()
            .operands
            .iter()
            .flat_map(|operand| &operand.kept);
        let mut all_bits = kept.clone().map(|kept| exponent_of(kept.holding.scale));
        let fraction_bits = all_bits.next();
        if all_bits.any(|bits| Some(bits) != fraction_bits) {
            return Err(Error::Mismatch(
                "the kept operands have different fraction bits; make all under one plan".into(),
            ));
        }
        let computed = kept.filter(|kept| !kept.history.is_fresh);
        Ok(Self {
            fraction_bits,
            error: computed
                .map(|kept| kept.history.errors.drift)
                .fold(0.0, f64::max),
        })
    }
}

/// Makes the `body` of a product read kept inputs, and keep its result if that is asked for.
pub(super) fn keep(
    task: ProductTask,
    body: &mut ir::Body,
    settings: Settings,
    reach: Reach,
) -> Result<()> {
    let statement = task.task.problem.statement();
    let product = task.product();
    if statement.keep.is_some() && product.factor != 1.0
        || body.inputs.iter().any(|input| input.window.is_some())
    {
        return Err(Error::Unsupported(
            "an additive scheme has no convolution of kept data, and keeps no result with a last number as its factor; \
             use that number in the plan that reads it, or use ckks or bfv"
                .into(),
        ));
    }
    for (input, map) in body.inputs.iter_mut().zip(&task.found.inputs) {
        let stored = statement.operands[map.operand]
            .kept
            .as_ref()
            .map(|kept| kept.holding.clone());
        input.layout = Layout::Kept(
            stored.unwrap_or_else(|| holding(product.exact, settings.fraction_bits[0])),
        );
    }
    if statement.terms().is_some() || body.free.iter().any(|free| free.axis > 0) {
        body.free.clear();
    }
    let op = AdditiveKept {
        product: task.found.stored.clone(),
        settings,
        room: reach.room(),
    };
    let (layout, folding) = op.result(product, statement.keep.is_some());
    body.ops = vec![op.on(Vec::from_iter(0..body.inputs.len()))];
    body.results[0].layout = layout;
    body.results[0].folding = (&folding).into();
    Ok(())
}
