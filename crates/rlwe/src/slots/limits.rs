//! The limit and the tolerance that an engine checks its values against.

use cipherblas_base::{Error, Result};

use super::engine::Engine;
use super::facts::Rules;
use super::layout::Layout;

/// The noise of BFV is about as large as its modulus, and is estimated in an `f64`.
pub(super) const MOST_EXACT_BITS: u32 = 1000;

impl Engine {
    /// This engine with its checks, unless nothing could pass them.
    pub(super) fn checked(mut self) -> Result<Self> {
        if self.plain().is_some() && self.hypercube().coordinates() > 1 {
            self = self.wrapping()?;
        }
        let rules = self.rules;
        self.with_rules(rules)
    }

    pub(super) fn with_rules(&self, rules: Rules) -> Result<Self> {
        for number in [rules.limit].into_iter().chain(rules.tolerance) {
            if !(number.is_normal() && number > 0.0) {
                return Err(Error::Invalid(format!(
                    "a limit or a tolerance is a positive number, and {number:?} is not"
                )));
            }
        }
        let is_exact = self.plain().is_some();
        if rules.wraps != (is_exact && (rules.wraps || self.hypercube().coordinates() > 1)) {
            return Err(Error::Invalid(
                "only BFV wraps around, and its slots in GF(p^d) with d above 1 always do".into(),
            ));
        }
        let engine = Self {
            rules,
            checks: true,
            ..self.clone()
        };
        let stage = engine.stage(self.params().top_level(), self.scale());
        if is_exact && stage.model.modulus_bits() > MOST_EXACT_BITS {
            return Err(Error::Limit(format!(
                "the noise of BFV is tracked only in a chain of up to {MOST_EXACT_BITS} bits; shorten it, or use `Engine::bfv_unchecked`"
            )));
        }
        let fresh = stage.noisier(
            &stage.encoded(Layout::Slots, 1),
            stage.model.secret_encryption(),
        );
        stage.admit(fresh)?;
        let switch = stage.model.coefficient_bound(stage.model.key_switch());
        let room = stage.model.modulus() / 2.0 / self.plain_modulus().unwrap_or(1) as f64;
        if !self.special().is_empty() && switch >= room {
            return Err(Error::Limit(format!(
                "too much noise: one key switch adds {switch:.1e}, and the modulus holds {room:.1e}; widen the special primes to those of the chain"
            )));
        }
        Ok(engine)
    }

    /// This engine for values up to `limit` in magnitude. It shares its tables and its keys with this one, so each
    /// plaintext can have a limit of its own. A lower limit leaves room for more operations.
    ///
    /// The limit is public, so do not take it from secret data.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if such values do not fit the modulus, or would drown in their noise.
    pub fn with_limit(&self, limit: f64) -> Result<Self> {
        self.with_rules(Rules {
            limit,
            wraps: false,
            ..self.rules
        })
    }

    /// This engine for results that may err by up to `tolerance`. Decrypting refuses any that could err by more.
    /// With no tolerance, it refuses an error over both 0.001 and 1% of the largest entry.
    pub fn with_tolerance(&self, tolerance: f64) -> Result<Self> {
        self.with_rules(Rules {
            tolerance: Some(tolerance),
            ..self.rules
        })
    }

    /// This engine for arithmetic modulo p, where wrapping around is meant. Only the noise is then checked.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS.
    pub fn wrapping(&self) -> Result<Self> {
        let limit = self.plain_modulus().map_or(1.0, |prime| (prime - 1) as f64);
        self.with_rules(Rules {
            limit,
            wraps: true,
            ..self.rules
        })
    }

    /// This engine for plaintexts and ciphertexts that carry no facts.
    #[must_use]
    pub fn unchecked(&self) -> Self {
        Self {
            checks: false,
            ..self.clone()
        }
    }

    /// This engine for plain values up to `limit` that are made for one operation. It stays unchecked if it is.
    #[doc(hidden)]
    #[must_use]
    pub fn for_constants(&self, limit: f64) -> Self {
        Self {
            rules: Rules {
                limit,
                ..self.rules
            },
            ..self.clone()
        }
    }

    /// The largest magnitude that it encodes, or `None` if it is unchecked.
    pub fn limit(&self) -> Option<f64> {
        self.checks.then_some(self.rules.limit)
    }
}
