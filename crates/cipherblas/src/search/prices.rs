//! Estimated seconds for the operations on slots. They are fitted to the planner's benchmark on
//! one core of a Zen 3 and of a Zen 4.

use cipherblas_ir::KeptBits;
use cipherblas_rlwe::defence::Sanitising;

use super::rates::{Rates, SETUP_SHARE};

/// For one coefficient of one limb: a stage of a transform, and a pass over residues in cache.
const STAGE: f64 = 2e-10;

const PASS: f64 = 4.8e-10;

/// Reading it from memory for a product, and the same for a constant, which no cache holds.
const LOAD: f64 = 7.8e-10;

const PRODUCT: f64 = 1e-9;

/// Its product with one other, when both are in cache.
const TERM: f64 = 2e-10;

/// Expanding it from a seed, or packing and unpacking it.
pub(super) const CONVERSION: f64 = 9.5e-9;

/// For one coefficient: moving it to or from the slots, with its error or its rounding.
pub(super) const ENCODING: f64 = 2.8e-8;

/// The sizes of the parameters.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub(super) limbs: usize,
    /// The mean bits of a prime of the chain.
    pub(super) prime: u32,
    /// The number of special primes, which is also that of the primes in a digit, and their bits in all.
    pub(super) specials: usize,
    pub(super) special_bits: u32,
    pub(super) kept: KeptBits,
    pub(super) sanitising: Option<Sanitising>,
}

impl Widths {
    pub(super) fn keeping(self, kept: KeptBits) -> Self {
        Self { kept, ..self }
    }

    /// The parts that a key switch cuts a polynomial into.
    pub(super) fn digits(&self) -> usize {
        self.limbs.div_ceil(self.specials.max(1))
    }

    /// The bits of all primes.
    pub(super) fn bits(&self) -> usize {
        self.limbs * self.prime as usize + self.special_bits as usize
    }
}

/// What the cost of a product depends on, beyond its shape.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    pub(super) degree: usize,
    /// Limbs of a constant.
    pub(super) constant_limbs: usize,
    /// One hoisted baby step, and what it takes to start baby steps from a ciphertext.
    pub(super) baby: f64,
    pub(super) source: f64,
    /// One giant step or fold.
    pub(super) giant: f64,
    /// A ciphertext's way from the client's values to the map, or back.
    pub(super) input: f64,
    pub(super) output: f64,
    /// The part of that which sanitises it.
    pub(super) sanitiser: f64,
    /// A product with one constant, cached and not.
    pub(super) product: [f64; 2],
    /// Reading one polynomial of a factor.
    pub(super) load: f64,
    /// One product of two polynomials in a sum that is in cache, and one pass over a polynomial.
    pub(super) term: f64,
    pub(super) pass: f64,
    /// One transform of a polynomial.
    pub(super) transform: f64,
    /// Giving a polynomial the limbs for a product under BFV, or taking them away again.
    pub(super) widening: f64,
    /// The shares of making one key and one constant.
    pub(super) key: f64,
    pub(super) constant: f64,
}

impl Prices {
    pub(super) fn new(
        degree: usize,
        rates: Rates,
        widths: Widths,
        double_hoisting: bool,
        seeded: bool,
    ) -> Self {
        let size = degree as f64;
        let limbs = widths.limbs as f64;
        let raised = limbs + widths.specials as f64;
        let digits = widths.digits() as f64;
        // Extending a number to one more prime takes a pass for each prime that it has.
        let digit_limbs = widths.specials.max(1) as f64;
        let constant_limbs = if double_hoisting { raised } else { limbs };
        let transform = size * f64::from(degree.ilog2()) * STAGE;
        let pass = size * PASS;
        let conversion = size * CONVERSION;
        let encoding = size * ENCODING;
        let sent = |bits: f64| size * bits / 8.0 * rates.byte;
        let chain_bits = limbs * f64::from(widths.prime);

        let cutting = digits * raised * (transform + digit_limbs * pass);
        let switch = 2.0 * raised * (digits + 2.0) * pass;
        let division = raised * (transform + (digit_limbs + 1.0) * pass);
        let (baby, source) = if double_hoisting {
            (switch, cutting + division)
        } else {
            (switch + 2.0 * division, cutting)
        };
        let polynomials = if seeded { 1.0 } else { 2.0 };
        let product = constant_limbs * size * PRODUCT;
        let transformed = constant_limbs * (transform + 3.0 * pass);
        let key_bits = chain_bits + f64::from(widths.special_bits);
        let sanitiser = match widths.sanitising {
            None => 0.0,
            Some(Sanitising::Refresh { .. }) => encoding + limbs * (3.0 * transform + 12.0 * pass),
            Some(Sanitising::Flood { .. }) => {
                3.0 * encoding + limbs * (9.0 * transform + 6.0 * conversion)
            }
        };
        Self {
            degree,
            sanitiser,
            constant_limbs: constant_limbs as usize,
            baby,
            source,
            giant: source + baby + 2.0 * raised * pass,
            input: encoding
                + limbs * (5.0 * transform + 3.0 * conversion)
                + polynomials * sent(chain_bits),
            output: encoding
                + sanitiser
                + 2.0 * division
                + limbs * (6.0 * transform + 2.0 * conversion)
                + sent(f64::from(widths.kept.mask + widths.kept.body)),
            product: [product, product + transformed],
            load: limbs * size * LOAD,
            term: limbs * size * TERM,
            pass: limbs * pass,
            transform: limbs * transform,
            widening: (2.0 * limbs + 1.0) * (transform + limbs * pass),
            key: SETUP_SHARE
                * digits
                * (raised * (5.0 * transform + 3.0 * conversion) + sent(key_bits)),
            constant: rates.preparing * (encoding + 2.0 * transformed),
        }
    }
}
