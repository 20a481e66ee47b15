//! Estimated seconds for a product in coefficient encoding, modulo primes.

use cipherblas_program::ops::coefficients::{Pair, Variant};
use cipherblas_rlwe_matmul::bicyclic::Homomorphic;

use crate::search::prices::{CONVERSION, ENCODING, Prices, Widths};
use crate::search::rates::{MULTIPLY_ADD, SETUP_SHARE};

/// How much longer than GEMM a product modulo a prime of this width takes.
fn gemm_factor(prime: u32) -> f64 {
    match prime {
        ..=24 => 1.8,
        25 => 2.0,
        26 => 2.7,
        _ => 10.0,
    }
}

/// The whole job, with this many keys.
pub(super) fn job(
    variant: Variant,
    pair: &Pair,
    degree: usize,
    byte: f64,
    widths: Widths,
    keys: usize,
) -> f64 {
    let prices = Prices::new(degree, byte, widths, false, true);
    let size = degree as f64;
    let limbs = widths.limbs as f64;
    let conversion = size * CONVERSION;
    let counts = variant.counts(pair, degree);
    let [n, k, p] = pair.lens.map(|len| len as f64);
    let encoding = if variant == Variant::Batched {
        size * ENCODING
    } else {
        conversion
    };
    let sent = |bits: f64| size * bits / 8.0 * byte;

    let plain_share = variant.plain_share(pair, degree);
    let input_map = |side: usize| {
        let factor = pair.bounds[side];
        let polynomials = if factor.public_encryption { 2.0 } else { 1.0 };
        match factor.encrypted {
            _ if side == 1 && variant.has_twins(pair) => 0.0,
            true => {
                encoding
                    + 5.0 * prices.transform
                    + limbs * 3.0 * conversion
                    + polynomials * sent(limbs * f64::from(widths.prime))
            }
            false => SETUP_SHARE * plain_share * (3.0 * encoding + prices.transform),
        }
    };
    let body_share = if let Variant::Packed([rows, _, columns]) = variant {
        (rows * columns) as f64 / size
    } else {
        1.0
    };
    let [mask_bits, body_bits] = [widths.kept.mask, widths.kept.body].map(f64::from);
    let output = encoding
        + prices.sanitiser
        + 6.0 * prices.transform
        + limbs * 2.0 * conversion
        + sent(mask_bits + body_share * body_bits)
        + if variant.relinearises(pair) {
            prices.giant
        } else {
            0.0
        };

    let gemm = MULTIPLY_ADD * gemm_factor(widths.prime);
    let blocks = |len: f64| (len / size).ceil();
    // Each polynomial of a factor comes from memory once for each block of the result that it reaches.
    let grid = |rows: f64, terms: f64, columns: f64| {
        let [lines, band] = variant.band(pair, degree, widths.limbs);
        let side = Homomorphic::block_side_for(degree, widths.limbs);
        let side = if band < lines { side.min(band) } else { side } as f64;
        let [left, right] = pair
            .bounds
            .map(|factor| if factor.encrypted { 2.0 } else { 1.0 });
        let share = |parts: f64| if parts == 1.0 { plain_share } else { parts };
        let loads = share(left) * rows * (columns / side).ceil()
            + share(right) * columns * (rows / side).ceil();
        terms * (rows * columns * left * right * prices.term + 2.0 * loads * prices.load)
    };
    let product = match variant {
        Variant::Packed(tile) => {
            let [rows, terms, columns] =
                [0, 1, 2].map(|axis| pair.lens[axis].div_ceil(tile[axis]) as f64);
            grid(rows, terms, columns)
        }
        Variant::Batched => counts[2] / p * grid(1.0, k, p),
        Variant::CcMm(steps) => {
            let rows = |len: f64| blocks(len) * size + len;
            let switches = steps.map_or(limbs, f64::from);
            let transposition =
                size * (switches * prices.giant + 8.0 * prices.transform + 24.0 * prices.pass);
            rows(n) * rows(p) * k * (limbs - variant.spare_primes() as f64) * gemm
                + 2.0 * blocks(n) * blocks(p) * transposition
        }
        Variant::Rgsw(_) => {
            2.0 * counts[0] * (size * p * limbs * gemm + prices.load + prices.transform)
        }
    };
    counts[0] * input_map(0)
        + counts[1] * input_map(1)
        + counts[2] * output
        + product
        + keys as f64 * prices.key
}
