//! Adds the plain term to the blocks of a product modulo primes.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::product::Product;
use cipherblas_ir::Layout;
use cipherblas_rlwe::slots::Plaintext;
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::Array2;

use crate::family::slots::Grid;
use crate::operation::Setup;
use crate::value::Live;

pub(super) struct Bias {
    /// For each block of the result. One row or one column of them serves for all.
    plaintexts: Option<Array2<Plaintext>>,
    /// Whether the product is computed without the top primes, and must be given them again.
    lacks_primes: bool,
}

impl Bias {
    /// `layout` is that of the result.
    pub(super) fn new(
        product: &Product,
        layout: &Layout,
        lacks_primes: bool,
        setup: &mut Setup,
    ) -> Result<Self> {
        let engine = setup.engine();
        let (grid, _) = Grid::of_result(engine, layout)?;
        let encode = |bias: Array2<f64>| {
            let block = [grid.stacked_rows.unwrap_or(grid.span[0]), grid.span[1]];
            let len = |axis| Some(bias.shape()[axis]).filter(|&len| len > 1);
            let shape = [0, 1].map(|axis| len(axis).unwrap_or(block[axis]));
            let spread = bias.broadcast(shape).expect("only axes of length 1 grow");
            grid.encode_unscaled(engine, spread, |plain| plain)
        };
        Ok(Self {
            plaintexts: setup.cached(|plain| plain.bias(product).map(encode).transpose())?,
            lacks_primes,
        })
    }

    /// Finishes some rows of blocks of the product, from this one on. Their scale counts as 1.
    pub(super) fn added(&self, first_row: usize, blocks: Array2<Operand>) -> Result<Live> {
        let shape = blocks.dim();
        let places = ndarray::indices(shape).into_iter();
        let sums = parallel::try_map(places.zip(blocks), |((row, column), mut block)| {
            if self.lacks_primes {
                block = block.ciphertext()?.times_upper_primes()?.into();
            }
            if let Some(bias) = &self.plaintexts {
                let term = &bias[((first_row + row) % bias.nrows(), column % bias.ncols())];
                block = block.ciphertext()?.add_plain(term)?.into();
            }
            Ok(block)
        })?;
        let sums = Array2::from_shape_vec(shape, sums).expect("the number is the same");
        Ok(Live::of_grid(first_row, sums))
    }
}
