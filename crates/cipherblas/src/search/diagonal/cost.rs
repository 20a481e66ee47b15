//! Estimated seconds for a tiled map on slots.

use cipherblas_program::ops::diagonal::{MOST_CACHED_BYTES, MapShape};
use cipherblas_rlwe_matmul::diagonal::{Steps, Tiling};

use crate::search::prices::Prices;

/// The whole job, with `used` diagonals in each tile.
pub(super) fn job(
    prices: &Prices,
    shape: &MapShape,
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
