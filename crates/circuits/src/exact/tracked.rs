//! A ciphertext inside a circuit, beside the estimate of its noise.

use std::borrow::Cow;

use cipherblas_base::Result;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys};

use super::arithmetic::Arithmetic;
use super::noise::Noise;

/// The estimate decides when a prime is dropped, so the ciphertext is always at the level that was planned.
#[derive(Clone)]
pub(super) struct Tracked<'a> {
    /// It is unchecked, since the circuit as a whole has been checked.
    pub(super) ciphertext: Ciphertext,
    pub(super) noise: Noise,
    pub(super) keys: &'a EvaluationKeys,
}

impl Tracked<'_> {
    fn with(&self, ciphertext: Ciphertext, noise: Noise) -> Self {
        Self {
            ciphertext,
            noise,
            keys: self.keys,
        }
    }

    fn at_level(&self, level: usize) -> Result<Cow<'_, Ciphertext>> {
        if level >= self.level() {
            return Ok(Cow::Borrowed(&self.ciphertext));
        }
        self.ciphertext.switch_to_level(level).map(Cow::Owned)
    }
}

impl Arithmetic for Tracked<'_> {
    fn level(&self) -> usize {
        self.noise.level
    }

    fn lowered(&self, level: usize) -> Result<Self> {
        let lower = self.at_level(level)?.into_owned();
        Ok(self.with(lower, self.noise.at_level(level)))
    }

    fn add(&self, other: &Self) -> Result<Self> {
        let left = self.at_level(other.level())?;
        let right = other.at_level(self.level())?;
        Ok(self.with(left.add(&right)?, self.noise.add(&other.noise)?))
    }

    fn multiply(&self, other: &Self) -> Result<Self> {
        let left = self.at_level(other.level())?;
        let right = other.at_level(self.level())?;
        let noise = self.noise.multiply(&other.noise)?;
        let product = left.multiply(&right)?.relinearise(self.keys)?;
        Ok(self.with(product.switch_to_level(noise.level)?, noise))
    }

    fn times(&self, factor: f64) -> Self {
        let product = self.ciphertext.times_integer(factor);
        self.with(product, self.noise.times(factor))
    }

    fn divided(self, engine: &Engine) -> Self {
        Self {
            ciphertext: self.ciphertext.with_engine(engine),
            noise: self.noise.divided(engine),
            keys: self.keys,
        }
    }
}
