//! A ciphertext, what is known of it, and the checks on two that meet.

use std::fmt;

use cipherblas_base::{Error, Fingerprint, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};

use super::facts::{Facts, Mapping, Stage};
use super::{Engine, Layout};

/// Two or three polynomials c, whose phase c0 + c1·s + c2·s² holds a plaintext.
///
/// It knows a [bound](Self::bound) on its values, one on [their error](Self::error_bound), and its [`Layout`]. An
/// operation whose result could overflow, drown in noise or mix layouts is refused, with the remedy. Operands are
/// brought to one level and scale where they differ.
///
/// An [unchecked](Self::unchecked) ciphertext knows none of that, and nothing is adjusted for it.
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
    pub(super) facts: Option<Facts>,
}

impl Ciphertext {
    /// The number of primes above the lowest. A rescaling or a modulus switch uses some up.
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

    /// The largest magnitude that an entry can have. It follows from the declared limits, and not from the data. It is
    /// infinite for an unchecked ciphertext.
    pub fn bound(&self) -> f64 {
        self.facts
            .as_ref()
            .map_or(f64::INFINITY, |facts| facts.bound)
    }

    /// The largest error in any entry that [`decrypt`](super::SecretKey::decrypt) gives, except with probability
    /// 2^-40. It is 0 under BFV, and infinite for an unchecked ciphertext.
    pub fn error_bound(&self) -> f64 {
        self.facts.as_ref().map_or(f64::INFINITY, |facts| {
            self.stage().decryption(facts, true).error
        })
    }

    /// The largest error in any entry that [`decrypt_private`](super::SecretKey::decrypt_private) gives.
    pub fn private_error_bound(&self) -> f64 {
        self.facts.as_ref().map_or(f64::INFINITY, |facts| {
            self.stage().decryption(facts, false).error
        })
    }

    /// How often the values times the scale can still double under CKKS, or the noise under BFV. It is 0 for an
    /// unchecked ciphertext.
    pub fn bits_left(&self) -> f64 {
        self.facts
            .as_ref()
            .map_or(0.0, |facts| self.stage().bits_left(facts))
    }

    /// Where its entries lie, unless it is unchecked.
    pub fn layout(&self) -> Option<&Layout> {
        self.facts.as_ref().map(|facts| &facts.layout)
    }

    /// This ciphertext for a result that may err by up to `tolerance`. See [`Engine::with_tolerance`].
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self {
            engine: self.engine.with_tolerance(tolerance)?,
            ..self
        })
    }

    /// Forgets all that is known of its values. Operations on it then check only keys, levels and scales, and only
    /// [`decrypt_unchecked`](super::SecretKey::decrypt_unchecked) takes their results.
    #[must_use]
    pub fn unchecked(self) -> Self {
        Self {
            facts: None,
            ..self
        }
    }

    /// Takes your word that this ciphertext has plain slots up to `limit` in magnitude.
    ///
    /// `error` is what it has beyond the noise of a fresh one. Under CKKS that is the largest error of a slot, and under
    /// BFV what [`measure_noise`](super::SecretKey::measure_noise) gives.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if such values would not decrypt rightly.
    pub fn with_facts_unchecked(self, limit: f64, error: f64) -> Result<Self> {
        if !(limit >= 0.0 && error >= 0.0) {
            return Err(Error::Invalid(
                "a limit and an error are not negative".into(),
            ));
        }
        let stage = self.stage();
        let model = stage.model;
        let mut facts = stage.noisier(
            &stage.rounded(&Facts::new(limit, Layout::Slots)),
            model.public_encryption(),
        );
        facts.deviation += error
            * if self.engine.plain().is_some() {
                model.degree().sqrt()
            } else {
                1.0
            };
        facts.is_computed = error > 0.0;
        Ok(Self {
            facts: Some(stage.admit(facts)?),
            ..self
        })
    }

    pub(super) fn stage(&self) -> Stage {
        self.engine.stage(self.level(), self.scale)
    }

    /// Its facts, for an operation. `None` means that it is unchecked.
    pub(super) fn operand(&self) -> Result<Option<&Facts>> {
        self.facts.iter().try_for_each(Facts::check_is_operand)?;
        Ok(self.facts.as_ref())
    }

    /// Its facts, for what no unchecked ciphertext may do. `raw` is the call that takes one.
    pub(super) fn known(&self, raw: &str) -> Result<&Facts> {
        self.facts.as_ref().ok_or_else(|| {
            Error::Invalid(format!(
                "this ciphertext is unchecked, so nothing is known of its values; call `{raw}`, or state them with `with_facts_unchecked`"
            ))
        })
    }

    /// Gives the result of an operation the facts that `rule` derives at its level and scale, unless they are
    /// refused. `from` has those of the operands, or is `None` if one is unchecked.
    pub(super) fn derived<T>(
        mut self,
        from: Option<T>,
        rule: impl FnOnce(&Stage, T) -> Result<Facts>,
    ) -> Result<Self> {
        let Some(from) = from else {
            return Ok(self.unchecked());
        };
        let stage = self.stage();
        self.facts = Some(stage.admit(Facts {
            is_computed: true,
            ..rule(&stage, from)?
        })?);
        Ok(self)
    }

    /// The facts of the outputs of a linear map on these `inputs`, which are at one level and scale.
    #[doc(hidden)]
    pub fn mapped_facts(inputs: &[&Self], map: &Mapping) -> Result<Option<Facts>> {
        let Some(common) = Facts::of_all(inputs.iter().map(|input| input.facts.as_ref()))? else {
            return Ok(None);
        };
        let stage = inputs[0]
            .engine
            .stage(inputs[0].level(), inputs[0].scale * map.scale);
        stage
            .admit(Facts {
                is_computed: true,
                ..stage.mapped(&common, map)?
            })
            .map(Some)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_facts(self, facts: Option<Facts>) -> Self {
        Self { facts, ..self }
    }

    /// Says that its entries lie in this `layout`, and stay within `bound`.
    #[doc(hidden)]
    #[must_use]
    pub fn restated(mut self, layout: Layout, bound: f64) -> Self {
        self.facts = self.facts.map(|facts| Facts {
            layout,
            bound,
            ..facts
        });
        self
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
            facts: None,
        }
    }

    /// Names another key as the one that decrypts it. The polynomials stay as they are.
    #[doc(hidden)]
    #[must_use]
    pub fn with_key(self, key: Fingerprint) -> Self {
        Self { key, ..self }
    }

    /// Moves its polynomials to another engine that has their ring, and drops its facts.
    #[doc(hidden)]
    #[must_use]
    pub fn with_engine(self, engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            facts: None,
            ..self
        }
    }

    /// The deviation of its noise under BFV, for a circuit that follows the noise itself.
    #[doc(hidden)]
    pub fn exact_noise(&self) -> Result<f64> {
        let facts = self.operand()?.ok_or_else(|| {
            Error::Invalid(
                "this ciphertext is unchecked, so nothing is known of its noise; encrypt it under a checked engine".into(),
            )
        })?;
        Ok(facts.exact_noise(&self.stage().model))
    }

    /// Gives the result of such a circuit its facts, unless they are refused. Its engine must check.
    #[doc(hidden)]
    pub fn with_exact_facts(self, layout: Layout, bound: f64, deviation: f64) -> Result<Self> {
        self.derived(Some(Facts::new(bound, layout)), |stage, facts| {
            Ok(stage.noisier(&facts, deviation))
        })
    }

    /// Adds to the phase. The mask stays, and so does its seed.
    #[doc(hidden)]
    #[must_use]
    pub fn plus_phase(mut self, phase: &Poly<Values>) -> Self {
        self.pair[0].add(1.0, phase);
        self.unchecked()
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
            "the summands have the scales {one:e} and {other:e}; encode a plaintext at the other's scale with `encode_at`, or rescale"
        )))
    }
}

impl fmt::Debug for Ciphertext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ciphertext")
            .field("key", &self.key)
            .field("level", &self.level())
            .field("scale", &self.scale)
            .field("facts", &self.facts)
            .finish_non_exhaustive()
    }
}
