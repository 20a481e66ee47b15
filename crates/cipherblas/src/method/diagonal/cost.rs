//! Estimated seconds for a tiled map on slots.

use cipherblas_rlwe_matmul::diagonal::{Steps, Tiling};

use super::{MOST_CACHED_BYTES, Shape};
use crate::planner::{BYTE, SETUP_SHARE};

/// For one coefficient of one limb: a stage of a transform, and a pass over residues in cache.
const STAGE: f64 = 1.6e-10;
const PASS: f64 = 4e-10;
/// Its product with both parts of a ciphertext, which waits for memory.
const PRODUCT: f64 = 7e-10;
/// Expanding it from a seed, or packing and unpacking it.
const CONVERSION: f64 = 4e-9;
/// For one coefficient: moving it to or from the slots, with its error or its rounding.
const ENCODING: f64 = 2e-8;

/// What the cost of a map depends on, beyond its shape.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    degree: usize,
    /// Limbs of a constant.
    constant_limbs: usize,
    /// One hoisted baby step, and what it takes to start baby steps from a ciphertext.
    pub(super) baby: f64,
    pub(super) source: f64,
    /// One giant step or fold.
    pub(super) giant: f64,
    /// A ciphertext's way from the client's values to the map, or back.
    input: f64,
    output: f64,
    /// A product with one constant, cached and not.
    product: [f64; 2],
    /// The shares of making one key and one constant.
    pub(super) key: f64,
    constant: f64,
}

/// The widths of the parameters.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub(super) limbs: usize,
    pub(super) prime: u32,
    /// Of the one special prime, if there are key switches.
    pub(super) special: Option<u32>,
    pub(super) kept: [u32; 2],
}

impl Prices {
    pub(super) fn new(degree: usize, widths: Widths, double_hoisting: bool, seeded: bool) -> Self {
        let (size, limbs) = (degree as f64, widths.limbs as f64);
        let raised = limbs + f64::from(widths.special.is_some());
        let constant_limbs = if double_hoisting { raised } else { limbs };
        let (transform, pass) = (size * f64::from(degree.ilog2()) * STAGE, size * PASS);
        let (conversion, encoding) = (size * CONVERSION, size * ENCODING);
        let sent = |bits: f64| size * bits / 8.0 * BYTE;
        let chain_bits = limbs * f64::from(widths.prime);

        let digits = limbs * raised * (transform + pass);
        let switch = 2.0 * raised * (limbs + 2.0) * pass;
        let division = raised * (transform + 2.0 * pass);
        let (baby, source) = match double_hoisting {
            true => (switch, digits + division),
            false => (switch + 2.0 * division, digits),
        };
        let polynomials = if seeded { 1.0 } else { 2.0 };
        let product = constant_limbs * size * PRODUCT;
        let transformed = constant_limbs * (transform + 3.0 * pass);
        let key_bits = chain_bits + f64::from(widths.special.unwrap_or(0));
        Self {
            degree,
            constant_limbs: constant_limbs as usize,
            baby,
            source,
            giant: source + baby + 2.0 * raised * pass,
            input: encoding
                + limbs * (5.0 * transform + 3.0 * conversion)
                + polynomials * sent(chain_bits),
            output: encoding
                + 2.0 * division
                + limbs * (6.0 * transform + 2.0 * conversion)
                + sent(f64::from(widths.kept[0] + widths.kept[1])),
            product: [product, product + transformed],
            key: SETUP_SHARE
                * limbs
                * (raised * (5.0 * transform + 3.0 * conversion) + sent(key_bits)),
            constant: SETUP_SHARE * (encoding + 2.0 * transformed),
        }
    }

    /// The whole job, with `used` diagonals in each tile.
    pub(super) fn job(
        &self,
        shape: &Shape,
        tiling: &Tiling,
        used: usize,
        steps: Steps,
        keys: usize,
    ) -> f64 {
        let [outputs, inputs] = tiling.tiles(shape.matrix).map(|count| count as f64);
        let cached = self.constant_limbs as u64 * shape.limb_bytes(tiling, used, self.degree)
            <= MOST_CACHED_BYTES;
        let constants = outputs * inputs * used as f64;
        let group = inputs
            * (self.input
                + steps.babies as f64 * self.baby
                + steps.baby_sources as f64 * self.source)
            + outputs * (self.output + (steps.giants + steps.folds) as f64 * self.giant)
            + constants * self.product[usize::from(!cached)];
        shape.vectors.div_ceil(tiling.vectors()) as f64 * group
            + keys as f64 * self.key
            + constants * self.constant
    }
}
