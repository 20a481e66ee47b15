//! What follows a product modulo primes: its sign, its bias, and its way into a file.

use cipherblas_rlwe::slots::{Ciphertext, Engine, Plaintext};
use ndarray::Array2;

use super::wiring;
use crate::family::slots::{Grid, SlotMatrix};
use crate::family::{Public, Value};
use crate::schedule::Layout;
use crate::values::Values;
use crate::{Progress, Result};

#[derive(Debug)]
pub(super) struct Ending {
    engine: Engine,
    layout: Layout,
    negated: bool,
    /// For each block of the result. One row or one column of them serves for all.
    bias: Option<Array2<Plaintext>>,
}

impl Ending {
    pub(super) fn new(engine: &Engine, plain: &Values) -> Result<Self> {
        let layout = plain.plan.schedule().result.clone();
        let grid = Grid::of_result(engine, &layout)?;
        let bias = wiring::bias(plain).map(|bias| {
            let len = |axis| Some(bias.shape()[axis]).filter(|&len| len > 1);
            let shape = [0, 1].map(|axis| len(axis).unwrap_or(grid.span[axis]));
            let spread = bias.broadcast(shape).expect("only axes of length 1 grow");
            grid.encode_unscaled(engine, spread.to_owned(), |plain| plain)
        });
        let negated = plain.plan.problem().affine.negated;
        Ok(Self { engine: engine.clone(), layout, negated, bias: bias.transpose()? })
    }

    /// Finishes and shrinks each `block` of a product of this shape, whose scale counts as 1.
    pub(super) fn store<'a>(
        &self,
        keys: &dyn Public,
        shape: [usize; 2],
        progress: &Progress,
        block: impl Fn((usize, usize)) -> Result<&'a Ciphertext> + Sync,
    ) -> Result<Value> {
        let finish = |(row, column)| {
            let product = block((row, column))?.times_upper_primes()?;
            let signed = if self.negated { product.negate() } else { product };
            match &self.bias {
                Some(bias) => signed.add_plain(&bias[(row % bias.nrows(), column % bias.ncols())]),
                None => Ok(signed),
            }
        };
        let key = (&self.engine, keys.fingerprint());
        SlotMatrix::from_blocks(key, (&self.layout, false), shape, progress, |_, at| {
            Ok(vec![finish(at)?])
        })
    }
}
