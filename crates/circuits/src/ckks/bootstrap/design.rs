//! Chooses the primes and the settings of a bootstrap for some precision.
//!
//! One prime has at most 50 bits, and a rounding takes 15 of them at N = 2^16. The doublings magnify that by up to 2^13, and
//! the small angle by 2^7 more. So the sine has scales of up to 2^60, and some of its levels divide by two primes.

use std::f64::consts::{FRAC_2_PI, TAU};

use cipherblas_base::Result;
use cipherblas_kernels::Modulus;
use cipherblas_rlwe::levelled::Slots;
use cipherblas_rlwe::levelled::noise::Noise;

use super::factor::Factor;
use super::linear::{ascent_rounding, descent_rounding, pairing, spread};
use super::overflow::Overflow;
use super::schedule::{Schedule, sparse_weighting};
use super::settings::{Settings, Sine};
use super::sine::{BABIES, WIDEST_ANGLE, cosine_series, radius};
use super::squarings::{Squarings, fewest_primes};
use crate::ckks::chain::Chain;
use crate::ckks::chebyshev::{Level, level_scales, levels_of};
use crate::ckks::widths::{NOISIEST_SWITCH, bits, even, narrowest};

/// The noise of each step of the sine is this many times below the whole. About 20 of them add in squares.
const SINE_SHARE: f64 = 4.5;
/// That of each other step, whose bits are cheaper.
const LINEAR_SHARE: f64 = 8.0;
/// The top factor's diagonals wrap around, so it has 32 of them. The others have at most 63.
const TOP_BITS: u32 = 5;
/// A smaller coefficient of the cosine is only what `f64` has left in it.
const LEAST_COEFFICIENT: f64 = 1e-14;

/// What a bootstrap is to do. Its errors are shares of the largest value.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub degree: usize,
    pub slots: Slots,
    /// The slots after which the values repeat, which are a power of two from 2 up.
    pub period: usize,
    pub angle: f64,
    /// The deviation that a blur is to be sized for.
    pub noise: f64,
    /// A bound on what the rounded weights add.
    pub drift: f64,
    /// No input has a larger size than this, and the output is to have it.
    pub size: f64,
    pub baby_keys: usize,
    /// Whether all its bottom primes must have [`BOTTOM_BITS`](Design::BOTTOM_BITS).
    pub has_wide_bottom: bool,
}

/// The widths of a bootstrap's primes, and the scales that they were chosen for.
#[derive(Clone, Debug)]
pub struct Design {
    target: Target,
    groups: Vec<u32>,
    /// The lowest prime and those of the descent, which lie below all others.
    pub bottom: Vec<u32>,
    input_size: f64,
    /// The least of each factor, in the order in which they are applied.
    descent_gains: Vec<f64>,
    ascent_gains: Vec<f64>,
    /// No factor of the ascent starts from a smaller scale.
    least_ascent_scale: f64,
    ascent_primes: Vec<u32>,
    sine: SineDesign,
}

#[derive(Clone, Debug)]
struct SineDesign {
    radius: f64,
    coefficients: Vec<f64>,
    /// The scale of the argument as it is mapped onto ±1, and that of the last power.
    argument_scale: f64,
    last_power_scale: f64,
    /// The primes of each level of the polynomial, and of each doubling.
    levels: Vec<Vec<u32>>,
    doublings: Vec<Vec<u32>>,
}

/// The bits of each factor, from the top.
fn groups(period: usize, slots: Slots) -> Vec<u32> {
    let top = TOP_BITS.min(period.ilog2());
    let rest = period.ilog2() - top;
    // A block of the real ring also spans the bit that tells real parts from imaginary ones.
    let count = rest.div_ceil(if slots == Slots::Real {
        TOP_BITS - 1
    } else {
        TOP_BITS
    });
    [top]
        .into_iter()
        .chain((0..count).map(|place| (rest + count - 1 - place) / count))
        .collect()
}

impl SineDesign {
    fn new(target: &Target, overflow: &Overflow) -> Self {
        let radius = radius(overflow.limit());
        let with_doublings = |doublings: u32| Self::with_doublings(target, radius, doublings);
        let rank = |own: &Self| {
            (
                own.levels.len() + own.doublings.len(),
                own.coefficients.len(),
            )
        };
        (1..=5)
            .map(with_doublings)
            .min_by_key(rank)
            .expect("some have been tried")
    }

    fn with_doublings(target: &Target, radius: f64, doublings: u32) -> Self {
        let frequency = TAU * radius / f64::from(1 << doublings);
        // Where the sine is near 0, the last j doublings have a slope of up to 4^j·2/π.
        let slope = |later: u32| (FRAC_2_PI * f64::from(1 << (2 * later))).max(1.0);
        let allowed = target.noise * target.angle / SINE_SHARE;
        let least = allowed / sparse_weighting(target.degree) / slope(doublings);
        let coefficients = cosine_series(frequency, least.max(LEAST_COEFFICIENT));
        let levels = levels_of(2 * (coefficients.len() - 1));

        let base = Noise(target.slots.count(target.degree)).rounding() / allowed;
        // Near u = 0, the cosine's slope in T_g is (ω/g)².
        let of_power = |power: usize| {
            base * slope(doublings) * (frequency * frequency / (power * power) as f64).max(1.0)
        };
        let argument_scale = base * TAU * radius;
        let powers = Vec::from_iter(
            [argument_scale]
                .into_iter()
                .chain((1..levels).map(|depth| of_power(1 << depth))),
        );
        let cosines = (1..=doublings).rev().map(|later| base * slope(later));
        let cosines = Vec::from_iter(cosines.chain([target.size / target.angle]));
        // The last level multiplies pieces by giant steps, so it divides by as much as the largest scale of those.
        let with_last_level = |mut squarings: Squarings| {
            let giants = &squarings.scales[(BABIES.ilog2() as usize).min(levels - 1)..];
            let largest = giants.iter().copied().fold(of_power(BABIES), f64::max);
            squarings.primes.push(even(bits(largest), target.degree));
            squarings.primes
        };
        let of_powers = Squarings::all(&powers, target.degree).map(with_last_level);
        let of_doublings = Squarings::all(&cosines, target.degree).map(|own| own.primes);
        Self {
            radius,
            coefficients,
            argument_scale,
            last_power_scale: powers[levels - 1],
            levels: fewest_primes(of_powers),
            doublings: fewest_primes(of_doublings),
        }
    }

    /// The settings under a `chain`, where it starts with this many `limbs` and ends at this `scale`.
    fn settings(&self, chain: &Chain, limbs: usize, scale: f64) -> Sine {
        let drops = |levels: &[Vec<u32>]| Vec::from_iter(levels.iter().map(Vec::len));
        let of_levels = drops(&self.levels);
        let of_powers = &of_levels[..of_levels.len() - 1];
        let of_doublings = drops(&self.doublings);
        let mut powers = level_scales(
            chain,
            limbs - of_powers.iter().sum::<usize>(),
            of_powers,
            self.last_power_scale,
        );
        powers.push(self.last_power_scale);
        let last_limbs = limbs - of_levels.iter().chain(&of_doublings).sum::<usize>();
        let cosines = level_scales(chain, last_limbs, &of_doublings, scale);
        let levels = |drops: &[usize], scales: &[f64]| {
            drops
                .iter()
                .zip(&scales[1..])
                .map(|(&drops, &scale)| Level { drops, scale })
                .collect()
        };
        Sine {
            argument_scale: powers[0] / self.radius,
            coefficients: self.coefficients.clone(),
            levels: levels(&of_levels, &powers),
            scale: cosines[0],
            doublings: levels(&of_doublings, &cosines),
        }
    }
}

impl Target {
    /// The largest angle that a bootstrap can have.
    pub const WIDEST_ANGLE: f64 = WIDEST_ANGLE;

    /// The least output size under which the last division leaves room for the other noises.
    pub fn least_size(&self) -> f64 {
        SINE_SHARE * Noise(self.slots.count(self.degree)).rounding() / self.noise
    }
}

impl Design {
    /// The lowest prime has at most these bits, so that the errors of the raising key stay near its rounding.
    pub const BOTTOM_BITS: u32 = Modulus::MOST_BITS - 1;

    pub fn new(target: Target) -> Self {
        let Target {
            degree,
            slots,
            period,
            angle,
            ..
        } = target;
        let groups = groups(period, slots);
        let factors = Factor::all(slots, &groups);
        let overflow = Overflow::new(degree, slots, &groups);
        let sine = SineDesign::new(&target, &overflow);
        let noise = Noise(slots.count(degree));
        // A baby step has up to three key switches behind it, in squares.
        let of_babies = 3.0 * NOISIEST_SWITCH * noise.rounding();
        let allowed = target.noise / LINEAR_SHARE;
        let allowed_in_turns = allowed * angle / TAU;

        let least_ascent_scale = pairing(slots) * of_babies / allowed_in_turns;
        let least_bits = if target.has_wide_bottom {
            Self::BOTTOM_BITS
        } else {
            narrowest(degree)
        };
        let lowest =
            bits(least_ascent_scale / noise.of_variance(1.0)).clamp(least_bits, Self::BOTTOM_BITS);
        let raised_scale = libm::exp2(lowest.into()) * spread(period, slots);
        let of_overflows =
            2f64.sqrt() * overflow.deviation() * sparse_weighting(degree) / allowed_in_turns;
        let ascent_gains = Vec::from_iter(
            factors
                .iter()
                .map(|&factor| of_overflows * ascent_rounding(factor, slots)),
        );
        let copies = (slots.count(degree) / period) as f64;
        let ascent_size = raised_scale * copies * ascent_gains.iter().product::<f64>();
        let argument_scale = sine.argument_scale / sine.radius / slots.coordinates() as f64;

        let descent_gain = |&factor: &Factor| {
            descent_rounding(factor, slots) * factors.len() as f64 / target.drift
        };
        let descent_gains = Vec::from_iter(factors.iter().rev().map(descent_gain));
        // A whole number must bring every input near this size, and the first factor's baby steps share their noise.
        let input_size = f64::max(
            256.0 * target.size,
            8.0 * factors[factors.len() - 1].excess() * of_babies / allowed,
        );
        let descent_size = input_size * descent_gains.iter().product::<f64>();
        let descent_bits = bits(descent_size / (raised_scale * angle / TAU));
        let descent_primes = if target.has_wide_bottom {
            vec![Self::BOTTOM_BITS; descent_bits.div_ceil(Self::BOTTOM_BITS) as usize]
        } else {
            even(descent_bits, degree)
        };
        Self {
            target,
            groups,
            bottom: [&[lowest], &descent_primes[..]].concat(),
            input_size,
            descent_gains,
            ascent_primes: even(bits(2.0 * ascent_size / argument_scale), degree),
            ascent_gains,
            least_ascent_scale,
            sine,
        }
    }

    /// The widths of the primes above all others, from the lowest.
    pub fn top(&self) -> Vec<u32> {
        let of_sine = self
            .sine
            .levels
            .iter()
            .chain(&self.sine.doublings)
            .rev()
            .flatten();
        of_sine.chain(&self.ascent_primes).copied().collect()
    }

    /// The bootstrap under a `chain` that has its [bottom](Self::bottom) and its [top](Self::top). Its output has this `size`,
    /// which is about that of its target.
    ///
    /// # Errors
    ///
    /// It refuses a target that is out of reach.
    pub fn schedule(&self, chain: &Chain, size: f64) -> Result<Schedule> {
        let Target {
            slots,
            period,
            angle,
            baby_keys,
            ..
        } = self.target;
        let sine_limbs = chain.primes.len() - self.ascent_primes.len();
        let mut limbs = chain.primes.len();
        let mut scale =
            chain.primes[0] * spread(period, slots) * (chain.slot_count() / period) as f64;
        let mut ascent_drops = Vec::new();
        let all_but_last = |gains: &[f64]| gains[..gains.len() - 1].to_vec();
        for gain in all_but_last(&self.ascent_gains) {
            scale *= gain;
            let leaves_enough =
                |&drops: &usize| scale / chain.divisor(limbs, drops) >= self.least_ascent_scale;
            let drops = (0..=limbs - sine_limbs).rfind(leaves_enough).unwrap_or(0);
            scale /= chain.divisor(limbs, drops);
            limbs -= drops;
            ascent_drops.push(drops);
        }
        ascent_drops.push(limbs - sine_limbs);
        let settings = Settings {
            groups: self.groups.clone(),
            baby_keys,
            angle,
            input_size: self.input_size,
            descent_drops: self.bottom.len() - 1,
            descent_gains: all_but_last(&self.descent_gains),
            ascent_gains: all_but_last(&self.ascent_gains),
            ascent_drops,
            sine: self.sine.settings(chain, sine_limbs, size / angle),
        };
        Schedule::new(chain, &settings)
    }
}
