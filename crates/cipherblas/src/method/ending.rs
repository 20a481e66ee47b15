//! What follows a product modulo primes: its bias, and its way into a file.

use cipherblas_rlwe::slots::{Ciphertext, Engine, Format, Plaintext};
use ndarray::Array2;
use rayon::prelude::*;

use crate::Result;
use crate::family::slots::{Grid, SlotMatrix, Veil};
use crate::family::{Public, Value};
use crate::product::Product;
use crate::schedule::Layout;
use crate::values::Values;

#[derive(Debug)]
pub(super) struct Ending {
    engine: Engine,
    layout: Layout,
    format: Format,
    veil: Veil,
    /// For each block of the result. One row or one column of them serves for all.
    bias: Option<Array2<Plaintext>>,
}

impl Ending {
    pub(super) fn new(engine: &Engine, product: &Product, plain: &Values) -> Result<Self> {
        let layout = plain.plan.schedule().result.clone();
        let (grid, format) = Grid::of_result(engine, &layout)?;
        let bias = product.bias(plain).map(|bias| {
            let len = |axis| Some(bias.shape()[axis]).filter(|&len| len > 1);
            let shape = [0, 1].map(|axis| len(axis).unwrap_or(grid.span[axis]));
            let spread = bias.broadcast(shape).expect("only axes of length 1 grow");
            grid.encode_unscaled(engine, spread, |plain| plain)
        });
        let veil = Veil::new(engine, &plain.plan)?;
        Ok(Self {
            engine: engine.clone(),
            layout,
            format,
            veil,
            bias: bias.transpose()?,
        })
    }

    /// Finishes and shrinks some `blocks` of a product, whose scale counts as 1, on the current
    /// rayon pool. The one at their top left is block `first` of a result of this `shape`.
    pub(super) fn shrink<T: Sync>(
        &self,
        keys: &dyn Public,
        (shape, first): ([usize; 2], [usize; 2]),
        blocks: &Array2<T>,
        ciphertext: fn(&T) -> Result<&Ciphertext>,
    ) -> Result<Array2<Vec<u8>>> {
        let shrink = |at: usize| {
            let (row, column) = (at / blocks.ncols(), at % blocks.ncols());
            let mut product = ciphertext(&blocks[(row, column)])?.times_upper_primes()?;
            let place = [first[0] + row, first[1] + column];
            if let Some(bias) = &self.bias {
                product =
                    product.add_plain(&bias[(place[0] % bias.nrows(), place[1] % bias.ncols())])?;
            }
            self.veil.cover(keys, (shape, place), vec![product])?[0].to_bytes(self.format)
        };
        let stored = (0..blocks.len())
            .into_par_iter()
            .map(shrink)
            .collect::<Result<_>>()?;
        Ok(Array2::from_shape_vec(blocks.dim(), stored).expect("the number is the same"))
    }

    /// The result of this shape, from all its shrunk blocks.
    pub(super) fn store(
        &self,
        keys: &dyn Public,
        shape: [usize; 2],
        blocks: Array2<Vec<u8>>,
    ) -> Result<Value> {
        SlotMatrix::from_stored(
            (&self.engine, keys.fingerprint()),
            &self.layout,
            shape,
            Vec::from_iter(blocks),
        )
    }
}
