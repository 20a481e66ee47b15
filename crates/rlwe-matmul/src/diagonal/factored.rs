//! The maps between CKKS slots and coefficients, factored like an FFT.

use std::collections::BTreeMap;
use std::f64::consts::{PI, SQRT_2};

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Ciphertext, Complex64, Engine, EvaluationKeys, KeyList, Layout};

use super::schedule::Shift;
use super::{LinearMap, Options, Schedule};

/// A matrix on the slots as its diagonals that are not empty, by how far they lie to the right.
type Diagonals = BTreeMap<usize, Vec<Complex64>>;

/// A product of sparse maps that each spend one level.
///
/// With n = N/2, the slot whose number is k with its bits reversed stands for a_k + i·a_(k+n).
/// Work on single slots does not mind that order, and undoing it would make the maps dense.
#[derive(Debug)]
pub struct FactoredMap {
    factors: Vec<LinearMap>,
    /// Whether it moves coefficients into slots.
    inverse: bool,
}

impl FactoredMap {
    /// The map whose result has the input's slots as its coefficients. Its log2 n butterfly
    /// stages are merged into `levels` factors, and a factor of r stages has under 2^(r+1) diagonals.
    pub fn slots_to_coefficients(
        engine: &Engine,
        levels: usize,
        options: &Options,
    ) -> Result<Self> {
        Self::new(engine, false, levels, options)
    }

    /// The map whose result has the input's coefficients in its slots, in `levels` factors. It
    /// reverses [`slots_to_coefficients`](Self::slots_to_coefficients).
    pub fn coefficients_to_slots(
        engine: &Engine,
        levels: usize,
        options: &Options,
    ) -> Result<Self> {
        Self::new(engine, true, levels, options)
    }

    fn new(engine: &Engine, inverse: bool, levels: usize, options: &Options) -> Result<Self> {
        let cube = engine.hypercube();
        let top = options.level.unwrap_or(engine.params().top_level());
        let stages = cube.slots().ilog2() as usize;
        let exponents = cube.exponents();
        if engine.plain_modulus().is_some() || !(1..=stages).contains(&levels) {
            return Err(Error::Invalid(format!(
                "a factored map is for CKKS, in 1 to {stages} levels"
            )));
        }
        let step = engine.primes_per_rescaling();
        if levels * step > top {
            return Err(Error::Limit(format!(
                "out of levels: the map spends {levels}, but its input has {} left",
                top / step
            )));
        }
        let factor = |index: usize| {
            let group = index * stages / levels..(index + 1) * stages / levels;
            let halves = group.map(|stage| 1 << if inverse { stages - 1 - stage } else { stage });
            let merged = halves
                .map(|half| butterflies(&exponents, half, inverse))
                .reduce(|first, then| compose(&first, &then));
            let diagonals = merged.expect("a group has a stage");
            let shifts: Vec<Shift> = diagonals.keys().copied().map(Shift::by).collect();
            let options = Options {
                level: Some(top - index * step),
                ..*options
            };
            let schedule = Schedule::new(cube, &shifts, Vec::new(), [1, 1], &options)?;
            LinearMap::compile(engine, schedule, [1, 1], &options, &|_, shift, out| {
                let entries = diagonals[&shift.steps]
                    .iter()
                    .map(|entry| [entry.re, entry.im]);
                out.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(entries)
                    .for_each(|(out, entry)| *out = entry);
                Ok(())
            })
        };
        let mut factors = (0..levels).map(factor).collect::<Result<Vec<_>>>()?;
        if inverse {
            factors[0].layouts[0] = Layout::Coefficients;
        }
        Ok(Self { factors, inverse })
    }

    /// The factors, in the order in which they are applied.
    pub fn factors(&self) -> &[LinearMap] {
        &self.factors
    }

    /// The keys that the factors use.
    pub fn keys(&self) -> KeyList {
        KeyList::new(
            self.factors
                .iter()
                .flat_map(|factor| factor.schedule().automorphisms()),
        )
    }

    /// Applies each factor, and rescales after it.
    pub fn apply(&self, input: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        let mut needed = self
            .factors
            .iter()
            .flat_map(|factor| factor.schedule().automorphisms());
        needed.try_for_each(|map| keys.automorphism(map).map(drop))?;
        let result = self
            .factors
            .iter()
            .try_fold(input.clone(), |value, factor| {
                factor.apply(&value, keys)?.rescale()
            })?;
        // The whole map only moves values, and a slot takes two coefficients.
        Ok(if self.inverse {
            result.restated(Layout::Slots, SQRT_2 * input.bound())
        } else {
            result.restated(Layout::Coefficients, input.bound())
        })
    }
}

/// The stage that sends slots x and y, which are `half` apart, to x + ω·y and x - ω·y.
fn butterflies(exponents: &[usize], half: usize, inverse: bool) -> Diagonals {
    let slots = exponents.len();
    let one = Complex64::ONE;
    let mut diagonals = Diagonals::new();
    for slot in 0..slots {
        let twiddle =
            Complex64::cis(PI * (exponents[slot % half] % (8 * half)) as f64 / (4 * half) as f64);
        let (own, other, offset) = match (slot & half == 0, inverse) {
            (true, false) => (one, twiddle, half),
            (false, false) => (-twiddle, one, slots - half),
            (true, true) => (one / 2.0, one / 2.0, half),
            (false, true) => (-twiddle.conj() / 2.0, twiddle.conj() / 2.0, slots - half),
        };
        for (offset, entry) in [(0, own), (offset, other)] {
            diagonals
                .entry(offset)
                .or_insert_with(|| vec![Complex64::ZERO; slots])[slot] = entry;
        }
    }
    diagonals
}

fn compose(first: &Diagonals, then: &Diagonals) -> Diagonals {
    let mut product = Diagonals::new();
    for (outer_offset, outer) in then {
        for (inner_offset, inner) in first {
            let slots = outer.len();
            let sum = product
                .entry((outer_offset + inner_offset) % slots)
                .or_insert_with(|| vec![Complex64::ZERO; slots]);
            (0..slots)
                .for_each(|slot| sum[slot] += outer[slot] * inner[(slot + outer_offset) % slots]);
        }
    }
    product
}
