//! The two halves of a bootstrap, with their plaintexts.

use cipherblas_base::{Progress, Result};
use cipherblas_rlwe::levelled::{
    Ciphertext, DiagonalSlots, HoistedMap, Keys, Plaintext, Ring, Slots, Switch,
};

use super::factor::Direction;
use super::linear::Stage;
use super::schedule::Schedule;
use crate::ckks::circuit::Circuit;

/// One factor with its plaintexts.
#[derive(Debug)]
struct Encoded {
    stage: Stage,
    map: HoistedMap,
}

impl Encoded {
    fn new(ring: &Ring, stage: Stage, direction: Direction) -> Self {
        let factor = stage.factor;
        let entries = factor.entries(direction);
        let period = stage.plain_period(ring.slots());
        let coordinates = ring.slots().coordinates();
        let babies = stage.babies();
        let slots = |[baby, giant]: [usize; 2]| {
            let diagonal = giant * babies + baby;
            // The sum is still to be rotated by its giant steps.
            let back = giant * babies * factor.stride();
            let first = stage.shift + 2 * factor.period() - back;
            let mut numbers = vec![0.0; period];
            for (slot, parts) in (first..)
                .zip(numbers.chunks_exact_mut(coordinates))
                .filter(|_| diagonal < factor.diagonals())
            {
                let entry = entries.at(slot, diagonal) * stage.gain;
                parts.copy_from_slice(&[entry.re, entry.im][..coordinates]);
            }
            numbers
        };
        let plaintexts = DiagonalSlots {
            terms: babies,
            sums: stage.giants(),
            period,
            largest: 4.0 * stage.gain * factor.excess() * factor.excess(),
            slots,
        };
        Self {
            stage,
            map: HoistedMap::new(ring, stage.limbs, plaintexts),
        }
    }

    /// The product with an `input` that has the stage's limbs, divided by the primes that the stage drops.
    fn apply(&self, input: Ciphertext, keys: &dyn Keys, progress: &Progress) -> Result<Ciphertext> {
        let key = |steps: usize| keys.switching(Switch::Rotation(steps));
        let baby_keys = Vec::from_iter(self.stage.baby_steps().map(key));
        let giant_key = self.stage.giant_step().map(key);
        self.map.apply(
            keys.ring(),
            input,
            &baby_keys,
            giant_key,
            self.stage.drops,
            progress,
        )
    }
}

/// The way from the slots to the coefficients.
#[derive(Debug)]
pub struct Descent {
    factors: Vec<Encoded>,
    limbs: usize,
    alignment: usize,
    drops: usize,
}

impl Descent {
    /// With some `spare` limbs, it takes and leaves that many more. A product with whole weights can then follow it.
    pub fn new(ring: &Ring, schedule: &Schedule, spare: usize) -> Self {
        let limbs = schedule.promise.input_limbs + spare;
        let encoded = |&stage: &Stage| {
            Encoded::new(ring, Stage { limbs, ..stage }, Direction::ToCoefficients)
        };
        Self {
            factors: schedule.descent().iter().map(encoded).collect(),
            limbs,
            alignment: schedule.alignment,
            drops: schedule.promise.input_limbs - 1,
        }
    }

    /// The ciphertext whose coefficients are the slots of a linear `input`, times a whole number that `lift`s it to the
    /// input size.
    ///
    /// # Errors
    ///
    /// It fails only if it is cancelled.
    pub fn apply(
        &self,
        input: &Ciphertext,
        lift: f64,
        keys: &dyn Keys,
        progress: &Progress,
    ) -> Result<Ciphertext> {
        let mut value = keys.ring().lifted(self.limbs, input, lift);
        for factor in &self.factors {
            value = factor.apply(value, keys, progress)?;
        }
        if self.alignment > 0 {
            value = keys.rotated(&value, self.alignment);
        }
        Ok(value.rescaled(self.drops))
    }
}

/// The way from the coefficients under the lowest prime to fresh slots.
#[derive(Debug)]
pub struct Ascent {
    trace_steps: Vec<usize>,
    factors: Vec<Encoded>,
    /// In the usual ring, -i in every slot.
    minus_i: Option<Plaintext>,
    sine: Circuit,
}

impl Ascent {
    pub fn new(ring: &Ring, schedule: &Schedule) -> Self {
        let sine = schedule.sine().clone();
        Self {
            trace_steps: schedule.trace_steps().collect(),
            factors: schedule
                .ascent()
                .iter()
                .map(|&stage| Encoded::new(ring, stage, Direction::ToSlots))
                .collect(),
            minus_i: (ring.slots() == Slots::Complex)
                .then(|| ring.plaintext(sine.steps[0].limbs, &[0.0, -1.0].repeat(2))),
            sine,
        }
    }

    /// The ciphertexts whose real slots hold each overflow plus its small fraction. A complex `input` has two.
    ///
    /// # Errors
    ///
    /// It fails only if it is cancelled.
    pub fn arguments(
        &self,
        input: Ciphertext,
        keys: &dyn Keys,
        progress: &Progress,
    ) -> Result<Vec<Ciphertext>> {
        let mut value = keys.folded(
            keys.raising().raise(input),
            &mut self.trace_steps.iter().copied(),
        );
        for factor in &self.factors {
            value = factor.apply(value, keys, progress)?;
        }
        let Some(minus_i) = &self.minus_i else {
            return Ok(vec![value]);
        };
        let conjugate = keys.switching(Switch::Conjugation).rotate(&value);
        let mut imaginary = keys.ring().lifted(value.limbs(), &conjugate, -1.0);
        imaginary.add(&value);
        value.add(&conjugate);
        Ok(vec![value, imaginary.times_plain(minus_i)])
    }

    /// The values of a [descent](Descent), at the output size. Complex ones come as their real and their imaginary parts.
    ///
    /// # Errors
    ///
    /// It fails only if it is cancelled.
    pub fn apply(
        &self,
        input: Ciphertext,
        keys: &dyn Keys,
        progress: &Progress,
    ) -> Result<Vec<Ciphertext>> {
        let sine = |argument: Ciphertext| {
            Ok(self
                .sine
                .evaluate(&argument, &[self.sine.steps.len()], keys, progress)?
                .swap_remove(0))
        };
        self.arguments(input, keys, progress)?
            .into_iter()
            .map(sine)
            .collect()
    }
}
