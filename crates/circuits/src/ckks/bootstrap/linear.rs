//! The rotations, the scales and the errors of the descent and of the ascent.
//!
//! Each factor goes by Halevi and Shoup's baby steps and giant steps. All its rotations go to the left, so that they take
//! few keys. That leaves the slots shifted, which the next factor's plaintexts allow for. One rotation in the descent makes
//! all shifts add up to a whole turn.

use cipherblas_base::Result;
use cipherblas_rlwe::levelled::noise::Noise;
use cipherblas_rlwe::levelled::{Diagonals, Slots};
use cipherblas_rlwe::slots::noise::in_squares;

use super::factor::Factor;
use super::settings::Settings;
use crate::ckks::chain::{Chain, require};

/// The root mean square of what `f64` adds to the slots of a plaintext, as a share of theirs. An FFT of 17 stages adds about
/// 3 roundings.
const FLOAT_DEVIATION: f64 = 8.0 * f64::EPSILON;

/// Lowering a mask and cutting it into digits costs about this many times as much as their products with one key.
const COST_OF_DIGITS: usize = 3;

/// One factor, as it is applied.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub(super) factor: Factor,
    /// The primes under which it runs, and those that it then divides by.
    pub limbs: usize,
    pub drops: usize,
    pub(super) gain: f64,
    /// Slot j of its result stands for slot j plus this.
    pub(super) shift: usize,
    pub(super) baby_keys: usize,
}

impl Stage {
    /// The rotations of its input, with the input itself. They are as many as make it cheapest.
    pub fn babies(&self) -> usize {
        let diagonals = self.factor.diagonals();
        let cost = |&babies: &usize| {
            let switches = (babies - 1) + (diagonals.div_ceil(babies) - 1);
            let cuts = (babies - 1).div_ceil(self.baby_keys) + (diagonals.div_ceil(babies) - 1);
            switches + COST_OF_DIGITS * cuts
        };
        (2..=diagonals)
            .min_by_key(cost)
            .expect("it has two diagonals")
    }

    pub fn giants(&self) -> usize {
        self.factor.diagonals().div_ceil(self.babies())
    }

    /// The baby steps that share the digits of one ciphertext. The next ones start from the last of them.
    pub fn hoisted(&self) -> usize {
        (self.babies() - 1).div_ceil(self.hops())
    }

    /// The most rotations that lead to one baby step.
    pub fn hops(&self) -> usize {
        (self.babies() - 1).div_ceil(self.baby_keys)
    }

    pub(super) fn baby_steps(&self) -> impl Iterator<Item = usize> {
        (1..=self.hoisted()).map(|baby| baby * self.factor.stride())
    }

    pub(super) fn giant_step(&self) -> Option<usize> {
        (self.giants() > 1).then(|| self.babies() * self.factor.stride())
    }

    /// The numbers in one period of a plaintext.
    pub fn plain_period(&self, slots: Slots) -> usize {
        plain_period(self.factor, slots)
    }

    /// Bounds the deviation that its rotations add to an entry, as a multiple of that of one key switch.
    fn switches(&self) -> f64 {
        (self.hops() as f64).sqrt() + (self.giants() as f64).sqrt() / self.gain
    }
}

fn plain_period(factor: Factor, slots: Slots) -> usize {
    (factor.period() * slots.coordinates()).max(Diagonals::LEAST_PERIOD)
}

/// How many times as large as under a unitary matrix an error can come out of the top factor. The real ring's shared cell
/// adds two coefficients, of which one may have twice the usual variance.
pub(super) fn pairing(slots: Slots) -> f64 {
    if slots == Slots::Real { 2.0 } else { 1.0 }
}

/// A bound on what rounding the weights of a `factor` of the descent adds to a value of at most 1, times their gain.
///
/// By Parseval's identity, the errors in one period P of a diagonal have a 2-norm of at most P/√2. They meet values from two
/// periods, of the norm √(2P), and come back through entries of at most 2√2/√P.
pub(super) fn descent_rounding(factor: Factor, slots: Slots) -> f64 {
    3.0 * (factor.diagonals() * slots.count(plain_period(factor, slots))) as f64
}

/// The deviation that rounding the weights of a `factor` of the ascent adds to values of the deviation 1, times their gain.
pub(super) fn ascent_rounding(factor: Factor, slots: Slots) -> f64 {
    let of_diagonal = Noise(slots.count(plain_period(factor, slots))).of_variance(1.0 / 12.0);
    pairing(slots) * (factor.diagonals() as f64).sqrt() * of_diagonal
}

/// The scale of the slots that hold the transform of these coefficients, which have the scale 1.
pub(super) fn spread(period: usize, slots: Slots) -> f64 {
    ((2 * period / slots.coordinates()) as f64).sqrt()
}

/// Some factors in a row, and the errors that they add.
#[derive(Clone, Debug)]
pub(super) struct Transform {
    pub(super) stages: Vec<Stage>,
    /// The deviation of the key switches and the divisions.
    pub(super) noise: f64,
    /// What the errors of the weights add: a bound in the descent, and a deviation for values of the deviation 1 in the ascent.
    pub(super) rounding: f64,
}

impl Transform {
    /// The stages of the descent, which takes a value of 1 to the `last_scale`. Its last division is not counted.
    pub(super) fn descent(chain: &Chain, settings: &Settings, last_scale: f64) -> Result<Self> {
        let limbs = settings.descent_drops + 1;
        let factors = Factor::all(chain.slots, &settings.groups);
        let raised = last_scale * chain.divisor(limbs, settings.descent_drops);
        let gains = with_last_gain(&settings.descent_gains, raised / settings.input_size)?;
        let switch = chain.noisiest_switch();
        let mut transform = Self {
            stages: Vec::new(),
            noise: 0.0,
            rounding: 0.0,
        };
        let mut scale = settings.input_size;
        for (factor, gain) in factors.into_iter().rev().zip(gains) {
            let stage = transform.push(Stage {
                factor,
                limbs,
                drops: 0,
                gain,
                shift: 0,
                baby_keys: settings.baby_keys,
            });
            // The way back mixes the entries that share a baby step's noise.
            let sharing = 2.0 * (2.0 * stage.giants() as f64).sqrt() * factor.excess();
            transform.noise += sharing * stage.switches() * switch / scale;
            let of_floats = 4.0
                * chain.noise().float_norm_share()
                * factor.excess()
                * (factor.diagonals() * factor.period()) as f64;
            transform.rounding += descent_rounding(factor, chain.slots) / gain
                + of_floats / (factor.period() as f64).sqrt();
            scale *= gain;
        }
        // The rotation that aligns the slots.
        transform.noise += pairing(chain.slots) * switch / scale;
        Ok(transform)
    }

    /// The stages of the ascent, from all primes and from this `scale` to that of the sine's argument.
    pub(super) fn ascent(
        chain: &Chain,
        settings: &Settings,
        mut scale: f64,
        last_scale: f64,
    ) -> Result<Self> {
        let mut limbs = chain.primes.len();
        let factors = Factor::all(chain.slots, &settings.groups);
        let all_drops = settings
            .ascent_drops
            .iter()
            .fold(0, |sum: usize, &drops| sum.saturating_add(drops));
        require(settings.ascent_drops.len() == factors.len() && all_drops < limbs)?;
        let gains = with_last_gain(
            &settings.ascent_gains,
            last_scale * chain.divisor(limbs, all_drops) / scale,
        )?;
        let mut transform = Self {
            stages: Vec::new(),
            noise: 0.0,
            rounding: 0.0,
        };
        for ((factor, gain), &drops) in factors.into_iter().zip(gains).zip(&settings.ascent_drops) {
            let stage = transform.push(Stage {
                factor,
                limbs,
                drops,
                gain,
                shift: 0,
                baby_keys: settings.baby_keys,
            });
            let pairing = if factor.is_top {
                pairing(chain.slots)
            } else {
                1.0
            };
            let of_rotations = pairing * stage.switches() * chain.lowering(limbs, 0, true) / scale;
            scale *= gain / chain.divisor(limbs, drops);
            transform.noise = in_squares([
                transform.noise,
                of_rotations,
                chain.lowering(limbs, drops, false) / scale,
            ]);
            transform.rounding = in_squares([
                transform.rounding,
                ascent_rounding(factor, chain.slots) / gain,
                FLOAT_DEVIATION,
            ]);
            limbs -= drops;
        }
        Ok(transform)
    }

    /// Appends a `stage` with its shift.
    fn push(&mut self, stage: Stage) -> Stage {
        let shift = self.shift() + stage.factor.left_diagonals() * stage.factor.stride();
        self.stages.push(Stage { shift, ..stage });
        self.stages[self.stages.len() - 1]
    }

    /// That of its result.
    pub(super) fn shift(&self) -> usize {
        self.stages.last().map_or(0, |stage| stage.shift)
    }
}

/// The `gains`, with one more that makes their product the `whole`.
fn with_last_gain(gains: &[f64], whole: f64) -> Result<Vec<f64>> {
    let all = [gains, &[whole / gains.iter().product::<f64>()]].concat();
    require(all.iter().all(|gain| (1.0..1e30).contains(gain)))?;
    Ok(all)
}
