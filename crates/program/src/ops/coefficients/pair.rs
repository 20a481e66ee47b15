//! The bounds and sizes of a product of two factors.

use cipherblas_formula::product::Product;
use cipherblas_rlwe_matmul::FactorBounds;

use crate::ops::factors::ProductBounds;

/// A product of two factors, of which the first is encrypted.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub bounds: [FactorBounds; 2],
    /// The sizes of one product, and the number of products.
    pub lens: [usize; 3],
    pub batch: usize,
    pub bias: f64,
    /// Whether the factors are an operand and its transpose.
    pub(crate) is_gram: bool,
    pub flooded: bool,
    /// Whether the result is rounded to integers when it is decrypted.
    pub exact: bool,
}

impl Pair {
    pub fn of(product: &Product, flooded: bool) -> Self {
        let bounds = product.factor_bounds();
        let lens = &product.lens;
        let batch = product.batch;
        let sources = product.factors[0].source.zip(product.factors[1].source);
        Self {
            bounds: [bounds[0], bounds[1]],
            lens: [lens[0] / batch, lens[1], lens[2]],
            batch,
            bias: product.largest_bias,
            exact: product.exact,
            flooded,
            is_gram: sources
                .is_some_and(|(a, b)| a.input == b.input && a.transposed != b.transposed)
                && product.factors[0].node() == product.factors[1].node(),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.bounds.iter().all(|factor| factor.encrypted)
    }
}
