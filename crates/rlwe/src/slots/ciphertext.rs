//! Ciphertexts, their sums, and their way down the levels.

use std::fmt;

use cipherblas_base::{Error, Fingerprint, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};

use super::{Engine, Plaintext};

/// Two or three polynomials c, whose phase c0 + c1·s + c2·s² holds a plaintext.
///
/// Operands must agree in key and level, and summands in scale too. Nothing is adjusted unasked.
#[derive(Clone)]
pub struct Ciphertext {
    pub(super) engine: Engine,
    pub(super) key: Fingerprint,
    pub(super) scale: f64,
    pub(super) pair: Pair,
    /// c2, which a product has until it is relinearised.
    pub(super) square: Option<Poly<Values>>,
    /// What c1 was expanded from, in a fresh ciphertext.
    pub(super) seed: Option<Seed>,
}

impl Ciphertext {
    /// The number of rescalings or modulus switches that are left.
    pub fn level(&self) -> usize {
        self.basis().len() - 1
    }

    /// The factor by which the slots are multiplied.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The fingerprint of the key that decrypts it.
    pub fn key(&self) -> Fingerprint {
        self.key
    }

    /// The engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The sum, slot by slot.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the two differ in parameters, key, level or scale.
    pub fn add(&self, other: &Self) -> Result<Self> {
        self.add_signed(1.0, other)
    }

    /// The difference, slot by slot.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.add_signed(-1.0, other)
    }

    /// The negative of every slot.
    #[must_use]
    pub fn negate(&self) -> Self {
        self.map(|part| {
            let mut negative = part.clone();
            negative.scale(|prime| prime.negate(1));
            negative
        })
    }

    /// The product with a whole number of any size. Its scale stays.
    #[doc(hidden)]
    #[must_use]
    pub fn times_integer(&self, factor: f64) -> Self {
        self.map(|part| {
            let mut product = part.clone();
            // The remainder of a float is exact.
            product.scale(|prime| factor.rem_euclid(prime.value() as f64) as u64);
            product
        })
    }

    fn add_signed(&self, sign: f64, other: &Self) -> Result<Self> {
        self.check_summand(other)?;
        let mut sum = self.map(Poly::clone);
        sum.pair
            .iter_mut()
            .zip(&other.pair)
            .for_each(|(sum, part)| sum.add(sign, part));
        if let Some(square) = &other.square {
            let zero = || Poly::zero(self.engine.ring(), self.basis());
            sum.square.get_or_insert_with(zero).add(sign, square);
        }
        Ok(sum)
    }

    /// The sum with a plaintext.
    pub fn add_plain(&self, plain: &Plaintext) -> Result<Self> {
        self.engine.check_same(&plain.engine, "the plaintext")?;
        check_scales(self.scale, plain.scale)?;
        let mut sum = self.map(Poly::clone);
        sum.pair[0].add(1.0, &plain.as_message(self.level())?.into_values());
        Ok(sum)
    }

    /// Divides by the last prime, and so goes down a level. Under CKKS that divides the scale too.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] at level 0, or if the level below cannot hold the plaintext modulus.
    pub fn rescale(&self) -> Result<Self> {
        let level = self.lower_level("rescale")? + 1;
        let quotient = self.map(|part| part.divided_by_primes(Basis::of(level..level + 1)));
        let scale = self.scale / self.engine.factor_scale(level)?;
        self.engine.check_scale(scale)?;
        Ok(Self { scale, ..quotient })
    }

    /// Goes down a level, and keeps the scale.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] at level 0, or if the level below cannot hold the scale or the plaintext
    /// modulus.
    pub fn switch_modulus(&self) -> Result<Self> {
        let level = self.lower_level("switch the modulus")?;
        if self.engine.plain().is_some() {
            return self.rescale();
        }
        self.check_room(self.scale, level)?;
        Ok(self.map(|part| part.restricted(self.engine.basis(level))))
    }

    fn lower_level(&self, purpose: &str) -> Result<usize> {
        let level = self.level().checked_sub(1).ok_or_else(|| {
            Error::Limit(format!(
                "no level is left to {purpose}: the ciphertext is at level 0; add a prime to the chain"
            ))
        })?;
        self.check_room(0.0, level)?;
        Ok(level)
    }

    /// Refuses a level whose modulus cannot hold 1 at this scale, or cannot hold p under BFV.
    pub(super) fn check_room(&self, scale: f64, level: usize) -> Result<()> {
        let needed = self
            .engine
            .plain_modulus()
            .map_or(scale, |plain| plain as f64);
        let modulus = self.engine.params().product(0..level + 1);
        if 2.0 * needed >= modulus {
            return Err(Error::Limit(format!(
                "out of levels: the result needs more than {:.0} bits, but the modulus at level {level} has {:.0}; \
                 rescale earlier, or add a prime to the chain",
                needed.log2(),
                modulus.log2()
            )));
        }
        Ok(())
    }

    pub(super) fn basis(&self) -> Basis {
        self.pair[0].basis()
    }

    pub(super) fn map(&self, each: impl Fn(&Poly<Values>) -> Poly<Values>) -> Self {
        Self {
            square: self.square.as_ref().map(&each),
            ..self.with_pair(self.pair.each_ref().map(&each), self.scale)
        }
    }

    /// Another ciphertext under the same key.
    #[doc(hidden)]
    pub fn with_pair(&self, pair: Pair, scale: f64) -> Self {
        Self {
            engine: self.engine.clone(),
            key: self.key,
            scale,
            pair,
            square: None,
            seed: None,
        }
    }

    /// Names another key as the one that decrypts it. The polynomials stay as they are.
    #[doc(hidden)]
    #[must_use]
    pub fn with_key(self, key: Fingerprint) -> Self {
        Self { key, ..self }
    }

    /// Adds to the phase. The mask stays, and so does its seed.
    #[doc(hidden)]
    #[must_use]
    pub fn plus_phase(mut self, phase: &Poly<Values>) -> Self {
        self.pair[0].add(1.0, phase);
        self
    }

    /// The product with the primes above its level, which brings it to the top. Its scale stays.
    #[doc(hidden)]
    pub fn times_upper_primes(&self) -> Result<Self> {
        let upper = self.engine.basis(self.engine.params().top_level()) - self.basis();
        Ok(self.with_pair(
            self.linear_pair()?
                .each_ref()
                .map(|part| part.multiplied_by_primes(upper)),
            self.scale,
        ))
    }

    /// Sets c2, which makes it a product that is still to be relinearised.
    #[doc(hidden)]
    #[must_use]
    pub fn with_square(self, square: Poly<Values>) -> Self {
        Self {
            square: Some(square),
            seed: None,
            ..self
        }
    }

    /// c0 and c1, of a ciphertext that has no c2.
    #[doc(hidden)]
    pub fn into_pair(self) -> Pair {
        self.pair
    }

    /// Refuses what cannot be added to this one.
    #[doc(hidden)]
    pub fn check_summand(&self, other: &Self) -> Result<()> {
        self.check_compatible(other)?;
        check_scales(self.scale, other.scale)
    }

    /// c0 and c1, unless there is a c2.
    #[doc(hidden)]
    pub fn linear_pair(&self) -> Result<&Pair> {
        match self.square {
            None => Ok(&self.pair),
            Some(_) => Err(Error::Invalid(
                "this ciphertext is a product; relinearise it first".into(),
            )),
        }
    }

    /// Refuses an operand of other parameters, another key or another level.
    #[doc(hidden)]
    pub fn check_compatible(&self, other: &Self) -> Result<()> {
        self.check_under(&other.engine, other.key, "the other ciphertext")?;
        let (own, others) = (self.level(), other.level());
        if own != others {
            return Err(Error::Mismatch(format!(
                "the operands are at levels {own} and {others}; switch the modulus of the higher one"
            )));
        }
        Ok(())
    }

    /// Refuses `what` if it has other parameters or another key.
    #[doc(hidden)]
    pub fn check_under(&self, engine: &Engine, key: Fingerprint, what: &str) -> Result<()> {
        self.engine.check_same(engine, what)?;
        if self.key != key {
            let own = self.key;
            return Err(Error::Mismatch(format!(
                "wrong key: the ciphertext is under key {own}, but {what} belongs to key {key}"
            )));
        }
        Ok(())
    }
}

/// Scales that were computed in different orders may differ in their last few bits.
pub(super) fn check_scales(one: f64, other: f64) -> Result<()> {
    if (one - other).abs() <= 4.0 * f64::EPSILON * one {
        Ok(())
    } else {
        Err(Error::Mismatch(format!(
            "the summands have the scales {one:e} and {other:e}; encode or rescale them to one scale"
        )))
    }
}

impl fmt::Debug for Ciphertext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ciphertext")
            .field("key", &self.key)
            .field("level", &self.level())
            .field("scale", &self.scale)
            .finish_non_exhaustive()
    }
}
