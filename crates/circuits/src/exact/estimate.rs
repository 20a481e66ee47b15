//! A whole bootstrap, run on estimates of the noise. That gives each step its level, and refuses what could fail.
//!
//! Nothing after the modulus raise depends on the input, so one estimate serves every ciphertext.

use cipherblas_base::{Error, Result};
use cipherblas_kernels::pow2;
use cipherblas_rlwe::slots::Engine;
use cipherblas_rlwe_matmul::diagonal::Packing;

use super::digits::Digits;
use super::maps::Factor;
use super::noise::Noise;
use super::raise::{LARGEST_REMAINDER, ROUNDING_FAILURE, Raise};
use super::{DigitRemoval, Settings};

/// The most constants in one map. The maps are dense, with a constant for each thin slot and two for each packed one.
const MOST_CONSTANTS: usize = 2048;

/// The most coordinates in a slot that is fully packed. The time to compile the block maps grows as their square.
const MOST_PACKED_COORDINATES: usize = 1024;

/// The probability that one coefficient of a noise passes its bound.
const COEFFICIENT_FAILURE: f64 = pow2(-74);

/// The probability that a polynomial passes [`PEAK`](cipherblas_rlwe::slots::noise::PEAK) at one root.
const ROOT_FAILURE: f64 = pow2(-75);

/// The probability of a wrong result that the library allows.
const MOST_FAILURE: f64 = pow2(-40);

/// The map before a thin bootstrap runs at the lowest level at which its own noise takes this share of what an input
/// may have. That costs the input under 0.1 bits.
const OWN_NOISE_SHARE: f64 = 1.0 / 16.0;

/// A linear map, and the level at which it runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) factor: Factor,
    pub(super) level: usize,
}

/// The levels and noises of a bootstrap that is known to succeed.
#[derive(Debug)]
pub(super) struct Estimate {
    pub(super) packing: Packing,
    pub(super) raise: Raise,
    pub(super) to_slots: Vec<Step>,
    /// The level after those maps.
    pub(super) unpacking_level: usize,
    /// The noise that digit extraction starts from.
    pub(super) unpacked: Noise,
    pub(super) removal: DigitRemoval,
    pub(super) to_coefficients: Vec<Step>,
    pub(super) output: Noise,
}

impl Estimate {
    pub(super) fn new(engine: &Engine, settings: &Settings) -> Result<Self> {
        check_engine(engine, settings.packing)?;
        let estimate = Self::follow(engine, settings)?;
        if estimate.products() == 0 {
            return Err(Error::Limit(format!(
                "too much noise: the chain of {} bits does not hold one bootstrap and a product after it; lengthen it \
                 or widen the special primes, or let `Settings::engine` choose them",
                engine.model(engine.params().top_level()).modulus_bits()
            )));
        }
        let failure = estimate.failure_probability();
        if failure > MOST_FAILURE {
            return Err(Error::Limit(format!(
                "this bootstrap has so many products that its failure is bounded only by 2^{:.0}, and 2^-40 is allowed; \
                 take a prime whose slots have fewer coordinates",
                failure.log2().ceil()
            )));
        }
        Ok(estimate)
    }

    /// Follows the noise from the modulus raise to the result.
    fn follow(engine: &Engine, settings: &Settings) -> Result<Self> {
        let packing = settings.packing;
        let Digits { prime, exponent } = Digits::of(engine)?;
        // The least v for which v digits hold every remainder.
        let low_digits = (2 * LARGEST_REMAINDER).ilog(prime) + 1;
        let raise = Raise::new(engine, exponent + low_digits)?;
        let removal = DigitRemoval::of_small_remainder(
            &raise.wide,
            low_digits,
            settings.extraction,
            Some(LARGEST_REMAINDER),
        )?;

        let (to_slots, in_slots) = through(Factor::to_slots(packing), raise.noise());
        let unpacked = match packing {
            Packing::Thin => in_slots.after_trace(),
            Packing::Full => in_slots.after_plain_products(1).trimmed().after_trace(),
        };
        let extracted = removal.run(&unpacked)?;
        let (to_coefficients, output) = match packing {
            Packing::Thin => (vec![thin_input_step(engine, &raise)], extracted.trimmed()),
            Packing::Full => {
                let repacked = extracted.after_plain_products(engine.hypercube().coordinates());
                let factors = [Factor::Fourier, Factor::FromCommonBasis];
                through(&factors, repacked.trimmed())
            }
        };
        Ok(Self {
            packing,
            raise,
            to_slots,
            unpacking_level: in_slots.level,
            unpacked,
            removal,
            to_coefficients,
            output,
        })
    }

    /// Whether a ciphertext with this noise can be bootstrapped.
    pub(super) fn admits(&self, input: &Noise) -> bool {
        self.share_when_raised(input) <= self.raise.largest_share()
    }

    fn share_when_raised(&self, input: &Noise) -> f64 {
        match self.packing {
            Packing::Thin => after(self.to_coefficients[0], input).share(),
            Packing::Full => input.share(),
        }
    }

    /// The fewest bits that an input must have left, at a level that is not below the first map's.
    pub(super) fn bits_needed(&self) -> f64 {
        let engine = &self.output.engine;
        let top = engine.params().top_level();
        let plain_modulus = engine.plain_modulus().expect("the engine is exact") as f64;
        let model = engine.model(top);
        let step = model.modulus() / plain_modulus;
        let with_bits_left = |bits: i32| Noise {
            engine: engine.clone(),
            level: top,
            deviation: step * pow2(-1 - bits) / model.coefficient_bound(1.0),
        };
        let bits =
            (0..model.modulus_bits() as i32).find(|&bits| self.admits(&with_bits_left(bits)));
        bits.map_or(f64::INFINITY, f64::from)
    }

    /// The products in a row that a result can take, and still be bootstrapped again.
    pub(super) fn products(&self) -> usize {
        let square = |noise: &Noise| Some(noise.after_product(noise));
        let squares = std::iter::successors(square(&self.output), square);
        squares.take_while(|noise| self.admits(noise)).count()
    }

    /// A union bound over all that the estimate takes for granted.
    pub(super) fn failure_probability(&self) -> f64 {
        let params = self.raise.wide.params();
        let cube = self.raise.wide.hypercube();
        let extractions = match self.packing {
            Packing::Thin => 1,
            Packing::Full => cube.coordinates(),
        };
        // The noise of a product rests on the peaks of both factors' phases over Q, and of one noise.
        let in_products = 3 * extractions * self.removal.products();
        // No strategy has more keys than one for each rotation and each power of Frobenius, and four others. Each key
        // has an error for each digit, and the secret counts as one more key.
        let in_keys = (cube.slots() + cube.coordinates() + 5) * params.chain().len();
        // Roots come in conjugate pairs.
        let roots = (in_products + in_keys) * cube.degree() / 2;
        // The noise of the input and that of the result are each bounded in every coefficient.
        let each_coefficient = ROUNDING_FAILURE + 2.0 * COEFFICIENT_FAILURE;
        roots as f64 * ROOT_FAILURE + cube.degree() as f64 * each_coefficient
    }
}

fn check_engine(engine: &Engine, packing: Packing) -> Result<()> {
    let Digits { prime, .. } = Digits::of(engine)?;
    if engine.limit().is_none() {
        return Err(Error::Invalid(
            "bootstrapping follows the noise, so it needs an engine that checks; use `Engine::bfv`"
                .into(),
        ));
    }
    if engine.params().special().is_empty() {
        return Err(Error::Invalid(
            "bootstrapping switches keys, which needs a special prime; add one to the parameters"
                .into(),
        ));
    }
    let cube = engine.hypercube();
    let most_slots = match packing {
        Packing::Thin => MOST_CONSTANTS,
        Packing::Full => MOST_CONSTANTS / 2,
    };
    if cube.slots() > most_slots {
        return Err(Error::Limit(format!(
            "the prime {prime} gives {} slots, and the linear maps of this bootstrap hold {most_slots}; take a prime that \
             is not ±1 modulo {}",
            cube.slots(),
            4 * most_slots
        )));
    }
    if packing == Packing::Full && cube.coordinates() > MOST_PACKED_COORDINATES {
        return Err(Error::Limit(format!(
            "the prime {prime} gives slots of {} coordinates, and a fully packed bootstrap takes {MOST_PACKED_COORDINATES}; \
             take a prime that is ±1 modulo {}",
            cube.coordinates(),
            2 * cube.degree() / MOST_PACKED_COORDINATES
        )));
    }
    Ok(())
}

/// The noise after one map.
fn after(step: Step, input: &Noise) -> Noise {
    let terms = step.factor.most_terms(input.engine.hypercube());
    input.at_level(step.level).after_map(terms)
}

/// The steps for some maps in a row, and the noise after them. Each drops the primes that its noise has used up.
fn through(factors: &[Factor], mut noise: Noise) -> (Vec<Step>, Noise) {
    let mut steps = Vec::new();
    for &factor in factors {
        let step = Step {
            factor,
            level: noise.level,
        };
        noise = after(step, &noise).trimmed();
        steps.push(step);
    }
    (steps, noise)
}

/// The map that a thin bootstrap starts with.
fn thin_input_step(engine: &Engine, raise: &Raise) -> Step {
    let top = engine.params().top_level();
    let step = |level| Step {
        factor: Factor::ThinToCoefficients,
        level,
    };
    let serves = |&level: &usize| {
        let rounding = Noise {
            engine: engine.clone(),
            level,
            deviation: engine.model(level).rounding(),
        };
        after(step(level), &rounding).share() <= OWN_NOISE_SHARE * raise.largest_share()
    };
    step((0..top).find(serves).unwrap_or(top))
}
