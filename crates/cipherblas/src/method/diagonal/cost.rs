//! Estimated seconds for a tiled map on slots.

use cipherblas_rlwe_matmul::diagonal::{Steps, Tiling};

use super::{MOST_CACHED_BYTES, Shape};
use crate::method::prices::Prices;

/// The whole job, with `used` diagonals in each tile.
pub(super) fn job(
    prices: &Prices,
    shape: &Shape,
    tiling: &Tiling,
    used: usize,
    steps: Steps,
    keys: usize,
) -> f64 {
    let [outputs, inputs] = tiling.tiles(shape.matrix).map(|count| count as f64);
    let cached = prices.constant_limbs as u64 * shape.limb_bytes(tiling, used, prices.degree)
        <= MOST_CACHED_BYTES;
    let constants = outputs * inputs * used as f64;
    let group = inputs
        * (prices.input
            + steps.babies as f64 * prices.baby
            + steps.baby_sources as f64 * prices.source)
        + outputs * (prices.output + (steps.giants + steps.folds) as f64 * prices.giant)
        + constants * prices.product[usize::from(!cached)];
    shape.vectors.div_ceil(tiling.vectors()) as f64 * group
        + keys as f64 * prices.key
        + constants * prices.constant
}

/// The memory for the constants, the keys, and the ciphertexts of one group of vectors, in a
/// ring of this `degree` whose constants have this many `limbs`.
pub(super) fn bytes(
    (degree, limbs): (usize, usize),
    shape: &Shape,
    tiling: &Tiling,
    used: usize,
    steps: Steps,
    keys: usize,
) -> u64 {
    let limb = shape.limb_bytes(tiling, used, degree);
    let constants = Some(limb * limbs as u64)
        .filter(|&bytes| bytes <= MOST_CACHED_BYTES)
        .unwrap_or(limb);
    let [outputs, inputs] = tiling.tiles(shape.matrix);
    let ciphertexts = inputs * (1 + steps.babies) + outputs * (1 + steps.giants) + keys * limbs;
    constants + (2 * ciphertexts * (limbs + 1) * degree * size_of::<f64>()) as u64
}
