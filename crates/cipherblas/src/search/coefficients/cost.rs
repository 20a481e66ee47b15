//! Estimated seconds for a product in coefficient encoding, modulo primes.

use cipherblas_program::ops::coefficients::{Limbs, Pair, Variant};
use cipherblas_rlwe_matmul::bicyclic::Homomorphic;

use crate::search::prices::{CONVERSION, ENCODING, Prices, Widths};
use crate::search::rates::{MULTIPLY_ADD, Rates};

/// How much longer than GEMM a product modulo a prime of this width takes.
fn gemm_factor(prime: u32) -> f64 {
    match prime {
        ..=24 => 1.1,
        25 => 1.2,
        26 => 1.4,
        _ => 4.8,
    }
}

/// The share of CC-MM's GEMMs that a matrix times its own transpose takes.
const GRAM_SHARE: f64 = 0.57;

/// For one coefficient of plain weights: reading a word from memory, and taking one residue out of it.
const WORD: f64 = 8e-10;
const RESIDUE: f64 = 1.5e-10;

/// Under primes of up to this many bits, a product with such a residue is one multiply-add, at this price.
const NARROW_PRIME: u32 = 24;
const NARROW_TERM: f64 = 7e-11;

/// The rows that share one pass over those weights.
const WORD_ROWS: f64 = 8.0;

/// The whole job, with this many keys.
pub(super) fn job(
    variant: Variant,
    pair: &Pair,
    degree: usize,
    rates: Rates,
    widths: Widths,
    keys: usize,
) -> f64 {
    let prices = Prices::new(degree, rates, widths, false, true);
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
    let sent = |bits: f64| size * bits / 8.0 * rates.byte;

    let chain = Limbs::of_widths(&vec![widths.prime; widths.limbs]);
    let plain_share = variant.plain_share(pair, degree, chain);
    let is_compact = variant.is_compact(pair, degree);
    let input_map = |side: usize| {
        let factor = pair.bounds[side];
        let polynomials = if factor.public_encryption { 2.0 } else { 1.0 };
        if side == 1 && variant.has_twins(pair) {
            0.0
        } else if factor.encrypted {
            let offset = if factor.offset > 0.0 {
                encoding + prices.transform
            } else {
                0.0
            };
            encoding
                + 5.0 * prices.transform
                + limbs * 3.0 * conversion
                + offset
                + polynomials * sent(limbs * f64::from(widths.prime))
        } else {
            let share = if is_compact { plain_share } else { 1.0 };
            rates.preparing * share * (encoding + prices.transform + 2.0 * prices.pass)
        }
    };
    let body_share = variant.packed(degree).map_or(1.0, |packed| {
        packed.placements()[2].span().iter().product::<usize>() as f64 / size
    });
    let [mask_bits, body_bits] = [widths.kept.mask, widths.kept.body].map(f64::from);
    let output = encoding
        + prices.sanitiser
        + 6.0 * prices.transform
        + limbs * 2.0 * conversion
        + sent(mask_bits + body_share * body_bits);
    let switches = f64::from(variant.relinearises(pair)) + f64::from(variant.merged() != [1; 2]);
    let each_product = switches * (prices.giant + 8.0 * prices.pass);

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
        Variant::Packed(tile) | Variant::Merged(tile, _) => {
            let [rows, terms, columns] =
                [0, 1, 2].map(|axis| pair.lens[axis].div_ceil(tile[axis]) as f64);
            let each = if pair.is_secret() || is_compact {
                grid(rows, terms, columns)
            } else {
                let pass = size * (chain.words as f64 * WORD + limbs * RESIDUE);
                let term = if widths.prime <= NARROW_PRIME {
                    limbs * size * NARROW_TERM
                } else {
                    prices.term
                };
                terms
                    * (columns * ((rows / WORD_ROWS).ceil() * pass + 2.0 * rows * term)
                        + 4.0 * rows * prices.load)
            };
            pair.batch as f64 * each
        }
        Variant::Batched => counts[2] / p * grid(1.0, k, p),
        Variant::CcMm(steps) => {
            let rows = |len: f64| blocks(len) * size + len;
            let switches = steps.map_or(limbs, f64::from);
            let transposition =
                size * (switches * prices.giant + 8.0 * prices.transform + 24.0 * prices.pass);
            let share = if variant.has_twins(pair) {
                GRAM_SHARE
            } else {
                1.0
            };
            share * rows(n) * rows(p) * k * (limbs - variant.spare_primes() as f64) * gemm
                + 2.0 * blocks(n) * blocks(p) * transposition
        }
        Variant::Rgsw(_) => {
            2.0 * counts[0] * (size * p * limbs * gemm + prices.load + prices.transform)
        }
    };
    counts[0] * input_map(0)
        + counts[1] * input_map(1)
        + counts[2] * output
        + variant.products(pair, degree) * each_product
        + product
        + keys as f64 * prices.key
}
