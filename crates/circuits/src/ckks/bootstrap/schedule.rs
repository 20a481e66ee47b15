//! Checks the settings of a bootstrap, and derives its steps, its keys and its errors.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use cipherblas_base::Result;
use cipherblas_rlwe::levelled::{Diagonals, SPARSE_WEIGHT, Slots, Switch};
use cipherblas_rlwe::slots::noise::in_squares;

use super::linear::{Stage, Transform, pairing, spread};
use super::overflow::Overflow;
use super::promise::Promise;
use super::settings::Settings;
use super::sine::Checked;
use crate::ckks::chain::{Chain, require};
use crate::ckks::circuit::Circuit;

/// A factor of more bits would have thousands of plaintexts.
const WIDEST_GROUP: u32 = 7;
const LEAST_DEGREE: usize = 256;
/// What products of two errors may add to a first-order figure.
const SLACK: f64 = 1.01;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub settings: Settings,
    pub promise: Promise,
    /// The most limbs under which each switching key is used.
    pub keys: BTreeMap<Switch, usize>,
    pub(super) descent: Transform,
    /// The steps of the rotation that ends the descent.
    pub(super) alignment: usize,
    pub(super) ascent: Transform,
    sine: Checked,
    slots: Slots,
    degree: usize,
    /// The number of special primes.
    special: usize,
}

/// That of the errors which depend on the sparse secret, in a ring of this `degree`.
pub(super) fn sparse_weighting(degree: usize) -> f64 {
    (degree as f64 / SPARSE_WEIGHT as f64).sqrt()
}

impl Schedule {
    /// A bootstrap that raises to the whole `chain`.
    ///
    /// # Errors
    ///
    /// It refuses settings under which a value could be wrong by more than it states.
    pub fn new(chain: &Chain, settings: &Settings) -> Result<Self> {
        let Settings {
            ref groups,
            angle,
            descent_drops,
            ..
        } = *settings;
        let limbs = chain.primes.len();
        let bits = groups
            .iter()
            .fold(0, |sum: u32, &own| sum.saturating_add(own));
        require(
            groups.iter().all(|own| (1..=WIDEST_GROUP).contains(own))
                && (1..=chain.slot_count().ilog2()).contains(&bits),
        )?;
        require(
            [&settings.descent_gains, &settings.ascent_gains]
                .iter()
                .all(|gains| gains.len() + 1 == groups.len()),
        )?;
        require(
            settings.baby_keys > 0
                && descent_drops < limbs
                && !chain.special.is_empty()
                && chain.degree >= LEAST_DEGREE,
        )?;
        require(settings.input_size > 0.0)?;
        let period = 1 << bits;
        let copies = chain.slot_count() / period;
        let lowest = chain.primes[0];
        let raised_scale = lowest * spread(period, chain.slots);
        let descent = Transform::descent(chain, settings, raised_scale * angle / TAU)?;
        // A conjugation takes each part of a complex slot twice.
        let argument_scale = settings.sine.argument_scale / chain.slots.coordinates() as f64;
        let mut ascent = Transform::ascent(
            chain,
            settings,
            raised_scale * copies as f64,
            argument_scale,
        )?;
        let alignment = (period - (descent.shift() + ascent.shift()) % period) % period;
        ascent
            .stages
            .iter_mut()
            .for_each(|stage| stage.shift += descent.shift() + alignment);

        let overflow = Overflow::new(chain.degree, chain.slots, groups);
        let sine_limbs = limbs - settings.ascent_drops.iter().sum::<usize>();
        let sine = Checked::new(chain, &settings.sine, sine_limbs, angle, &overflow)?;
        require(descent_drops < sine.limbs)?;
        // The keys of all factors must have the same special primes.
        require(chain.special.len() <= sine_limbs)?;

        let noise = chain.noise();
        let switch = chain.noisiest_switch();
        let of_raising = in_squares([
            noise.rounding(),
            noise.key_errors(&chain.primes[..1], &chain.special[..1]),
        ]);
        // The copies' sum has the noise of one key switch for each, and is as many times as large.
        let of_trace = if copies > 1 { switch } else { 0.0 };
        let in_coefficients =
            |deviation: f64| pairing(chain.slots) * deviation / noise.of_variance(1.0) / lowest;
        let of_conjugation = if chain.slots == Slots::Complex {
            switch / settings.sine.argument_scale
        } else {
            0.0
        };
        let dense = in_squares([
            in_coefficients(in_squares([
                noise.rounding(),
                of_raising,
                of_raising,
                of_trace,
            ])),
            ascent.noise,
            of_conjugation,
        ]);
        // One rounding is under the sparse secret, and the weights' errors meet the overflows.
        let sparse_rounding = pairing(chain.slots) * overflow.deviation() / lowest;
        let sparse = in_squares([
            sparse_rounding,
            ascent.rounding * overflow.deviation() * 2f64.sqrt(),
        ]);
        let dense = in_squares([descent.noise, TAU / angle * dense, sine.noise / angle]);
        let sparse = TAU / angle * sparse;
        let promise = Promise {
            period,
            angle,
            input_size: settings.input_size,
            input_limbs: descent_drops + 1,
            output_limbs: sine.limbs,
            output_size: sine.scale * angle,
            noise: SLACK * in_squares([dense, sparse]),
            descent_noise: SLACK * descent.noise,
            keyed: SLACK
                * in_squares([
                    dense,
                    sparse_weighting(chain.degree) * in_squares([sparse, sine.mean_drift / angle]),
                ]),
            drift: SLACK * (descent.rounding + sine.drift / angle),
        };
        require(promise.error() < 1.0 / 16.0 && promise.output_size.is_normal())?;
        let mut schedule = Self {
            settings: settings.clone(),
            promise,
            keys: BTreeMap::new(),
            descent,
            alignment,
            ascent,
            sine,
            slots: chain.slots,
            degree: chain.degree,
            special: chain.special.len(),
        };
        schedule.keys = schedule.needed_keys(limbs, sine_limbs);
        Ok(schedule)
    }

    fn needed_keys(&self, limbs: usize, sine_limbs: usize) -> BTreeMap<Switch, usize> {
        let of_stages = self.stages().flat_map(|stage| {
            stage
                .baby_steps()
                .chain(stage.giant_step())
                .map(|steps| (steps, stage.limbs))
        });
        let of_trace = self.trace_steps().map(|steps| (steps, limbs));
        let rotations = of_stages
            .chain(of_trace)
            .chain([(self.alignment, self.promise.input_limbs)])
            .filter(|&(steps, _)| steps > 0);
        let mut keys = BTreeMap::from([(Switch::Relinearisation, sine_limbs)]);
        keys.extend((self.slots == Slots::Complex).then_some((Switch::Conjugation, sine_limbs)));
        for (steps, limbs) in rotations {
            let most = keys.entry(Switch::Rotation(steps)).or_default();
            *most = limbs.max(*most);
        }
        keys
    }

    /// The rotations that add up the periods of the slots, which clears every coefficient that they do not use.
    pub fn trace_steps(&self) -> impl Iterator<Item = usize> + use<> {
        (self.promise.period.ilog2()..self.slots.count(self.degree).ilog2()).map(|bit| 1 << bit)
    }

    pub fn descent(&self) -> &[Stage] {
        &self.descent.stages
    }

    pub fn ascent(&self) -> &[Stage] {
        &self.ascent.stages
    }

    fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.descent().iter().chain(self.ascent())
    }

    pub fn sine(&self) -> &Circuit {
        &self.sine.circuit
    }

    /// The limbs that the plaintexts of some `stages` take in memory.
    pub fn plaintext_limbs(&self, stages: &[Stage]) -> f64 {
        let of_stage = |stage: &Stage| {
            let period = stage.plain_period(self.slots);
            let share = if Diagonals::are_compact(self.degree, period) {
                period as f64 / self.degree as f64
            } else {
                1.0
            };
            share * (stage.babies() * stage.giants() * (stage.limbs + self.special)) as f64
        };
        stages.iter().map(of_stage).sum()
    }

    /// The most limbs that a factor works in: its raised baby steps, and its sums.
    pub fn working_limbs(&self) -> usize {
        let of_stage =
            |stage: &Stage| 2 * (stage.limbs + self.special) * (stage.babies() + stage.giants());
        self.ascent().iter().map(of_stage).max().unwrap_or(0)
    }

    /// The units of progress in a descent, and in the rest of a bootstrap.
    pub fn units(&self) -> [usize; 2] {
        let giants = |stages: &[Stage]| stages.iter().map(Stage::giants).sum::<usize>();
        [
            giants(self.descent()),
            giants(self.ascent()) + self.slots.coordinates() * self.sine().steps.len(),
        ]
    }
}
