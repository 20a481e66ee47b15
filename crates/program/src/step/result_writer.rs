//! What follows a product modulo primes: its bias, and its way into a file.

use cipherblas_base::Result;
use cipherblas_base::parallel;
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::{Ciphertext, Engine, Format, Plaintext};
use ndarray::Array2;

use super::operation::Context;
use super::sanitiser::Sanitiser;
use crate::family::slots::{Grid, SlotMatrix};
use crate::family::{Public, Value};
use crate::layout::Layout;

#[derive(Debug)]
pub struct ResultWriter {
    engine: Engine,
    layout: Layout,
    format: Format,
    sanitiser: Sanitiser,
    /// For each block of the result. One row or one column of them serves for all.
    bias: Option<Array2<Plaintext>>,
}

impl ResultWriter {
    pub fn new(
        engine: &Engine,
        product: &Product,
        context: Context,
        plain: &Values,
    ) -> Result<Self> {
        let layout = context.result.clone();
        let (grid, format) = Grid::of_result(engine, &layout)?;
        let bias = plain.bias(product).map(|bias| {
            let len = |axis| Some(bias.shape()[axis]).filter(|&len| len > 1);
            let shape = [0, 1].map(|axis| len(axis).unwrap_or(grid.span[axis]));
            let spread = bias.broadcast(shape).expect("only axes of length 1 grow");
            grid.encode_unscaled(engine, spread, |plain| plain)
        });
        let sanitiser = Sanitiser::new(engine, context)?;
        Ok(Self {
            engine: engine.clone(),
            layout,
            format,
            sanitiser,
            bias: bias.transpose()?,
        })
    }

    /// Finishes and shrinks some `blocks` of a product, whose scale counts as 1, on the current
    /// rayon pool. The one at their top left is block `first` of a result of this `shape`.
    pub(crate) fn shrink<T: Sync>(
        &self,
        keys: &dyn Public,
        (shape, first): ([usize; 2], [usize; 2]),
        blocks: &Array2<T>,
        ciphertext: fn(&T) -> Result<&Ciphertext>,
    ) -> Result<Array2<Vec<u8>>> {
        let shrink = |at: usize| {
            let row = at / blocks.ncols();
            let column = at % blocks.ncols();
            let mut product = ciphertext(&blocks[(row, column)])?.times_upper_primes()?;
            let place = [first[0] + row, first[1] + column];
            if let Some(bias) = &self.bias {
                product =
                    product.add_plain(&bias[(place[0] % bias.nrows(), place[1] % bias.ncols())])?;
            }
            self.sanitiser
                .sanitise(keys, (shape, place), vec![product])?[0]
                .to_bytes(self.format)
        };
        let stored = parallel::try_map(0..blocks.len(), shrink)?;
        Ok(Array2::from_shape_vec(blocks.dim(), stored).expect("the number is the same"))
    }

    /// The result of this shape, from all its shrunk blocks.
    pub(crate) fn store(
        &self,
        keys: &dyn Public,
        shape: [usize; 2],
        blocks: Array2<Vec<u8>>,
    ) -> Result<Value> {
        SlotMatrix::from_stored(
            &self.engine,
            keys.fingerprint(),
            &self.layout,
            shape,
            Vec::from_iter(blocks),
        )
    }
}
