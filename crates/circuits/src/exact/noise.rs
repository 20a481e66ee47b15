//! What each step of a bootstrap does to the noise, under the model of `cipherblas_rlwe::slots::noise`.

use cipherblas_base::Result;
use cipherblas_rlwe::slots::noise::{Model, in_squares};
use cipherblas_rlwe::slots::{Ciphertext, Engine};

use super::arithmetic::Arithmetic;

/// All that decides whether an exact ciphertext decrypts rightly.
#[derive(Clone, Debug)]
pub(super) struct Noise {
    /// It gives the plaintext modulus.
    pub(super) engine: Engine,
    pub(super) level: usize,
    /// A bound on the root mean square of the noise at each complex root.
    pub(super) deviation: f64,
}

impl Noise {
    /// That of a checked ciphertext.
    pub(super) fn of(ciphertext: &Ciphertext) -> Result<Self> {
        Ok(Self {
            engine: ciphertext.engine().clone(),
            level: ciphertext.level(),
            deviation: ciphertext.exact_noise()?,
        })
    }

    pub(super) fn model(&self) -> &Model {
        self.engine.model(self.level)
    }

    fn plain_modulus(&self) -> u64 {
        self.engine.plain_modulus().expect("the engine is exact")
    }

    pub(super) fn with_deviation(&self, deviation: f64) -> Self {
        Self {
            deviation,
            ..self.clone()
        }
    }

    /// A bound on each coefficient, as a share of the modulus.
    pub(super) fn share(&self) -> f64 {
        self.model().coefficient_bound(self.deviation) / self.model().modulus()
    }

    /// Whether each coefficient stays within half a step between two plaintexts. One that is not a number does not.
    pub(super) fn decrypts(&self) -> bool {
        self.share() * (self.plain_modulus() as f64) < 0.5
    }

    /// After a modulus switch to `level`, if that is below its own.
    pub(super) fn at_level(&self, level: usize) -> Self {
        if level >= self.level {
            return self.clone();
        }
        let lower = self.engine.model(level);
        let divisor = self.model().modulus() / lower.modulus();
        Self {
            engine: self.engine.clone(),
            level,
            deviation: in_squares([self.deviation / divisor, lower.rounding()]),
        }
    }

    /// After dropping the primes that it has used up.
    pub(super) fn trimmed(&self) -> Self {
        self.at_level(self.engine.trimmed_level(self.level, self.deviation))
    }

    /// After a sum of this many products with any plaintexts.
    pub(super) fn after_plain_products(&self, terms: usize) -> Self {
        let product = self
            .model()
            .bfv_plain_peak(self.deviation, self.plain_modulus());
        self.with_deviation(terms as f64 * product)
    }

    /// After a linear map of at most this many terms, however its key switches are arranged. No term passes more
    /// switches before its product than there are terms, and the noises of those add in squares. At most two switches
    /// for each term and one division follow the products.
    pub(super) fn after_map(&self, terms: usize) -> Self {
        let switch = self.model().key_switch();
        let rotated = self.with_deviation(self.deviation + (terms as f64).sqrt() * switch);
        let sum = rotated.after_plain_products(terms);
        self.with_deviation(sum.deviation + (2 * terms + 1) as f64 * switch)
    }

    /// After a trace. Each method sums d images of this noise, and at most d - 1 of a key switch's.
    pub(super) fn after_trace(&self) -> Self {
        let images = self.engine.hypercube().coordinates() as f64;
        self.with_deviation(images * (self.deviation + self.model().key_switch()))
    }

    /// After a product and its relinearisation, before any prime is dropped.
    pub(super) fn after_product(&self, other: &Self) -> Self {
        let left = self.at_level(other.level);
        let right = other.at_level(self.level);
        let model = left.model();
        let product = model.bfv_product(left.deviation, right.deviation, self.plain_modulus());
        left.with_deviation(product + model.key_switch())
    }
}

impl Arithmetic for Noise {
    fn level(&self) -> usize {
        self.level
    }

    fn lowered(&self, level: usize) -> Result<Self> {
        Ok(self.at_level(level))
    }

    fn add(&self, other: &Self) -> Result<Self> {
        let left = self.at_level(other.level);
        let right = other.at_level(self.level);
        Ok(left.with_deviation(left.deviation + right.deviation))
    }

    fn multiply(&self, other: &Self) -> Result<Self> {
        Ok(self.after_product(other).trimmed())
    }

    fn times(&self, factor: f64) -> Self {
        self.with_deviation(self.deviation * factor.abs())
    }

    fn divided(self, engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            ..self
        }
    }
}
