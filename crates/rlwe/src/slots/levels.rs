//! The way of a ciphertext down the levels.

use std::borrow::Cow;

use cipherblas_base::{Error, Result};
use cipherblas_ring::rns::Basis;

use super::ciphertext::check_scales;
use super::{Ciphertext, Engine};

/// A trimmed noise stays this many times as large as what a key switch adds, which is at least a rounding. The
/// rounding of the division adds in squares, and so costs log2(1 + 1/16)/2 < 0.05 bits.
const TRIM_MARGIN: f64 = 4.0;

impl Engine {
    /// The lowest level at which an exact noise with this deviation at `level` still hides what later steps add.
    #[doc(hidden)]
    pub fn trimmed_level(&self, level: usize, deviation: f64) -> usize {
        let hides = |&lower: &usize| {
            let model = self.model(lower);
            let added = if self.special().is_empty() {
                model.rounding()
            } else {
                model.key_switch()
            };
            deviation / self.params().product(lower + 1..level + 1) >= TRIM_MARGIN * added
        };
        (0..level).find(hides).unwrap_or(level)
    }
}

impl Ciphertext {
    /// Divides by the last prime, and so goes down a level. Under CKKS that divides the scale too, which undoes what a
    /// product did to it. A scale that is wider than a prime takes several primes.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if no level is left, or if the values would not fit or would drown, as those of a fresh
    /// ciphertext do under CKKS.
    pub fn rescale(&self) -> Result<Self> {
        let level = self.lower_level("rescale", self.engine.primes_per_rescaling())?;
        let scale = self.scale / self.engine.factor_scale(self.level())?;
        self.engine.check_scale(scale)?;
        self.divided(level, scale)
    }

    /// The quotient by the primes above `level`, which has this `scale`.
    fn divided(&self, level: usize, scale: f64) -> Result<Self> {
        let primes = level + 1..self.level() + 1;
        let quotient = self.map(|part| part.divided_by_primes(Basis::of(primes.clone())));
        let divisor = self.engine.params().product(primes);
        Self { scale, ..quotient }.derived(self.operand()?, |stage, facts| {
            Ok(stage.divided(facts, divisor))
        })
    }

    /// Goes down a level, and keeps the scale.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] at level 0, or if the level below cannot hold the values.
    pub fn switch_modulus(&self) -> Result<Self> {
        let level = self.lower_level("switch the modulus", 1)?;
        if self.engine.plain().is_some() {
            return self.rescale();
        }
        self.check_room(self.scale, level)?;
        let lower = self.map(|part| part.restricted(self.engine.basis(level)));
        lower.derived(self.operand()?, |_, facts| Ok(facts.clone()))
    }

    /// Goes down to `level`, and keeps the scale. Under BFV that is one division, which shrinks the noise with the
    /// modulus. Later products and key switches work on the remaining primes only.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a level above its own, and [`Error::Limit`] if that level cannot hold the values.
    pub fn switch_to_level(&self, level: usize) -> Result<Self> {
        let own = self.level();
        if level > own {
            return Err(Error::Invalid(format!(
                "a modulus switch only goes down, and level {level} is above the ciphertext's level {own}"
            )));
        }
        if level == own || self.engine.plain().is_none() {
            return self.at_level(level).map(Cow::into_owned);
        }
        self.check_room(self.scale, level)?;
        self.divided(level, self.scale)
    }

    /// Drops the primes that the noise of an exact ciphertext has used up. That makes later work quicker, and costs
    /// under a tenth of one of its [bits left](Self::bits_left).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, and for an unchecked ciphertext.
    pub fn trim(&self) -> Result<Self> {
        if self.engine.plain().is_none() {
            return Err(Error::Invalid(
                "only exact ciphertexts are trimmed; under CKKS, call `rescale`".into(),
            ));
        }
        let deviation = self.known("switch_to_level")?.deviation;
        self.switch_to_level(self.engine.trimmed_level(self.level(), deviation))
    }

    fn lower_level(&self, purpose: &str, primes: usize) -> Result<usize> {
        let own = self.level();
        let level = own.checked_sub(primes).ok_or_else(|| {
            Error::Limit(format!(
                "no level is left to {purpose}: the ciphertext is at level {own}; add a prime to the chain, or raise the depth in `Needs`"
            ))
        })?;
        self.check_room(0.0, level)?;
        Ok(level)
    }

    /// This ciphertext at `level`, or at its own if that is lower.
    #[doc(hidden)]
    pub fn at_level(&self, level: usize) -> Result<Cow<'_, Self>> {
        let mut lowered = Cow::Borrowed(self);
        while lowered.level() > level {
            lowered = Cow::Owned(lowered.switch_modulus()?);
        }
        Ok(lowered)
    }

    /// These values at a scale that is `ratio` times as large. They are multiplied by the nearest integer, and what
    /// that lacks becomes an error.
    fn raised(&self, ratio: f64) -> Result<Self> {
        self.engine.check_scale(self.scale * ratio)?;
        let factor = ratio.round();
        let raised = Self {
            scale: self.scale * ratio,
            ..self.times_integer(factor)
        };
        let share = (factor / ratio - 1.0).abs() + f64::EPSILON;
        raised.derived(self.operand()?, |stage, facts| {
            Ok(facts.distorted(&stage.model, share))
        })
    }

    /// These values at a `level` that is not above their own, and at this `scale`.
    fn brought_to(&self, level: usize, scale: f64) -> Result<Cow<'_, Self>> {
        if check_scales(self.scale, scale).is_ok() {
            return self.at_level(level);
        }
        let above = level + self.engine.primes_per_rescaling();
        if self.level() < above {
            return self
                .at_level(level)?
                .raised(scale / self.scale)
                .map(Cow::Owned);
        }
        // A level that is dropped anyway lets the factor be large, so its rounding is small.
        let ratio = scale / self.scale * self.engine.factor_scale(above)?;
        let rescaled = self.at_level(above)?.raised(ratio)?.rescale()?;
        Ok(Cow::Owned(Self { scale, ..rescaled }))
    }

    /// Two operands at one level, and at one scale too if they are `summands`. Unchecked ones stay as they are.
    pub(super) fn aligned<'a>(
        &'a self,
        other: &'a Self,
        are_summands: bool,
    ) -> Result<[Cow<'a, Self>; 2]> {
        self.check_under(&other.engine, other.key, "the other ciphertext")?;
        if self.facts.is_none() || other.facts.is_none() {
            return Ok([self, other].map(Cow::Borrowed));
        }
        let level = self.level().min(other.level());
        if !are_summands {
            return Ok([self.at_level(level)?, other.at_level(level)?]);
        }
        let lowest = [self, other].into_iter().filter(|own| own.level() == level);
        let scale = lowest.map(Self::scale).fold(0.0, f64::max);
        Ok([
            self.brought_to(level, scale)?,
            other.brought_to(level, scale)?,
        ])
    }
}
