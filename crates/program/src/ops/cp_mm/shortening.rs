//! Makes room for the rounding of the weights, in a stored plan that left none.
//!
//! Plans of format version 1 fill the modulus up to the largest result plus an allowance for
//! rounding, which for long sums is less than its worst case. Columns of weights that come that
//! near their declared norm are then shortened by as much as rounding can lengthen them. This
//! doubles the error that the rounding has at worst. Real weights are rarely that near.

use cipherblas_formula::bounds::Line;
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_formula::product::Product;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::{Encoding, Params};
use cipherblas_rlwe_matmul::blas;
use ndarray::{CowArray, Ix2};

use super::settings::Settings;
use crate::ops::factors::ProductBounds;

/// The longest column that stays within the declared norm once it is rounded.
fn longest(settings: &Settings, product: &Product) -> f64 {
    let declared = product.factors[1].norm;
    let unit = power_of_two(-settings.weight_scale_log2.clamp(-1000, 1000));
    // Rounding adds at most half a unit to each weight, and at most doubles it.
    (declared - (product.inner() as f64).sqrt() / 2.0 * unit).max(declared / 2.0)
}

/// The noise of a product of reals whose weights are shortened.
pub(super) fn noise(
    settings: &Settings,
    product: &Product,
    params: Params,
    input: Encoding,
) -> Option<(Readout, Noise)> {
    let mut bounds = product.pair_bounds();
    let lost = bounds.weight_norm - longest(settings, product);
    bounds.weight_norm -= lost;
    bounds.integer_weights = false;
    let (readout, mut noise) =
        blas::result_noise(params, &bounds, &settings.unshrunk(params), input)?;
    // Shortening moves an entry from its right value, but brings it no nearer to wrapping around.
    let moved = bounds.input_norm * lost;
    noise.drift += moved;
    noise.peak -= moved;
    Some((readout, noise))
}

/// Shortens the columns that are too long. It copies the weights only if there is one.
pub(crate) fn shorten(settings: &Settings, product: &Product, weights: &mut CowArray<f64, Ix2>) {
    let longest = longest(settings, product);
    let squares = Line::Column.squared_norms(weights.view());
    for (index, square) in squares.into_iter().enumerate() {
        if square.sqrt() > longest {
            let factor = longest / square.sqrt();
            weights
                .column_mut(index)
                .mapv_inplace(|weight| weight * factor);
        }
    }
}
