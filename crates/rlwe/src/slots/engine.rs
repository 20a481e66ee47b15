use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{self, Basis, Rns};

use super::facts::{Rules, Stage};
use super::hypercube::plain_prime;
use super::{Hypercube, Layout, Params, SlotField};
use crate::model::Model;
use crate::usefulness::coarse;

/// The default limit leaves room for a sum of this many products of two values.
const DEFAULT_TERMS: f64 = 16.0;

/// The default limit on reals ends here. Under a larger one, a scale that is far too small would seem to serve.
const MOST_DEFAULT_REAL: f64 = 1024.0;

/// The noise of BFV is about as large as its modulus, and is estimated in an `f64`.
pub(super) const MOST_EXACT_BITS: u32 = 1000;

/// CKKS or BFV under one set of parameters, with its tables. Clones share them.
///
/// Keys, plaintexts and ciphertexts remember their engine. Those of engines with different
/// parameters do not mix.
///
/// An engine has a [limit](Self::with_limit) on what it encodes. From that, each ciphertext knows a bound on its
/// values and on its error, and an operation that could give a wrong number is refused.
#[derive(Clone)]
pub struct Engine {
    tables: Arc<Tables>,
    pub(super) rules: Rules,
    /// Whether what it encodes carries facts.
    pub(super) checks: bool,
}

struct Tables {
    params: Params,
    plain: Option<Modulus>,
    scale: f64,
    /// The primes that one rescaling divides by.
    step: usize,
    /// That of each level.
    models: Vec<Model>,
    cube: Hypercube,
    field: SlotField,
    /// The primes of `params`, then those that hold BFV's products over the integers.
    ring: Rns,
}

impl Engine {
    /// Approximate complex or real slots, under parameters of your own. By default, a value is multiplied by `scale`.
    ///
    /// The limit is the largest power of two for which a sum of 16 products fits the lowest level, from 1 to 1024.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if even a fresh ciphertext could be wrong, or if no key switch could succeed.
    pub fn ckks(params: Params, scale: f64) -> Result<Self> {
        Self::ckks_unchecked(params, scale)?.checked()
    }

    /// Exact slots in GF(p^d), for an odd prime p below 2^50, under parameters of your own.
    ///
    /// If p is 1 modulo 2N, the slots are N integers. The limit is then the largest power of two for which a sum of 16
    /// products stays below p/2. Any other p gives [wrapping](Self::wrapping) slots.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if even a fresh ciphertext could be wrong, or if no key switch could succeed.
    pub fn bfv(params: Params, plain_modulus: u64) -> Result<Self> {
        Self::bfv_unchecked(params, plain_modulus)?.checked()
    }

    /// CKKS whose ciphertexts carry no facts. Their values may overflow or drown unnoticed, and only
    /// [`decrypt_unchecked`](super::SecretKey::decrypt_unchecked) takes them.
    pub fn ckks_unchecked(params: Params, scale: f64) -> Result<Self> {
        Self::ckks_in_steps(params, scale, 1)
    }

    /// Unchecked CKKS in which a rescaling divides by `step` primes.
    pub(super) fn ckks_in_steps(params: Params, scale: f64, step: usize) -> Result<Self> {
        check_scale(scale)?;
        if !(1..=params.top_level() + 1).contains(&step) {
            return Err(Error::Invalid(
                "a rescaling takes more primes than there are".into(),
            ));
        }
        let cube = Hypercube::ckks(params.degree())?;
        Ok(Self::of_tables(params, cube, None, scale, step))
    }

    /// BFV whose ciphertexts carry no facts. Their noise may ruin them unnoticed, and only
    /// [`decrypt_unchecked`](super::SecretKey::decrypt_unchecked) takes them.
    pub fn bfv_unchecked(params: Params, plain_modulus: u64) -> Result<Self> {
        let cube = Hypercube::bfv(params.degree(), plain_modulus)?;
        let plain = plain_prime(plain_modulus)?;
        if params.primes.contains(&plain)
            || plain_modulus as f64 >= params.product(0..params.top_level() + 1)
        {
            return Err(Error::Invalid(format!(
                "the plaintext modulus {plain_modulus} must be below the ciphertext modulus, and not one of its primes"
            )));
        }
        Ok(Self::of_tables(params, cube, Some(plain), 1.0, 1))
    }

    fn of_tables(
        params: Params,
        cube: Hypercube,
        plain: Option<Modulus>,
        scale: f64,
        step: usize,
    ) -> Self {
        let degree = params.degree();
        let mut primes = params.primes.clone();
        if let Some(plain) = plain {
            let count = auxiliary_count(&params, plain, params.top_level(), usize::MAX);
            let unused = |prime: &Modulus| !params.primes.contains(prime);
            primes.extend(
                rns::primes(degree, Modulus::MOST_BITS)
                    .filter(unused)
                    .take(count),
            );
        }
        let field = SlotField::new(cube, plain);
        let ring = Rns::new(degree, primes);
        let models =
            Vec::from_iter((0..=params.top_level()).map(|level| Model::new(&params, level)));

        let lowest = models
            .iter()
            .map(|model| model.modulus() / scale)
            .find(|&room| room > 4.0);
        let capacity = plain.map_or(lowest.unwrap_or(0.0), |plain| plain.value() as f64) / 2.0;
        let limit = coarse((capacity / DEFAULT_TERMS).sqrt().next_up()) / 2.0;
        let rules = Rules {
            limit: limit.clamp(
                1.0,
                if plain.is_some() {
                    limit.max(1.0)
                } else {
                    MOST_DEFAULT_REAL
                },
            ),
            wraps: false,
            tolerance: None,
        };
        let tables = Tables {
            params,
            plain,
            scale,
            step,
            models,
            cube,
            field,
            ring,
        };
        Self {
            tables: Arc::new(tables),
            rules,
            checks: false,
        }
    }

    /// This engine with its checks, unless nothing could pass them.
    fn checked(mut self) -> Result<Self> {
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

    /// The primes that one rescaling divides by. It is 1 unless the scale is wider than a prime.
    pub fn primes_per_rescaling(&self) -> usize {
        self.tables.step
    }

    pub(super) fn stage(&self, level: usize, scale: f64) -> Stage {
        Stage {
            model: self.tables.models[level],
            plain_modulus: self.plain_modulus(),
            scale,
            rules: self.rules,
        }
    }

    /// The deviations at this level.
    #[doc(hidden)]
    pub fn model(&self, level: usize) -> &Model {
        &self.tables.models[level]
    }

    /// The ring degree and the primes.
    pub fn params(&self) -> &Params {
        &self.tables.params
    }

    /// How the slots are arranged.
    pub fn hypercube(&self) -> Hypercube {
        self.tables.cube
    }

    /// p under BFV, and `None` under CKKS.
    pub fn plain_modulus(&self) -> Option<u64> {
        self.tables.plain.map(Modulus::value)
    }

    /// The default scale. Under BFV every scale is 1.
    pub fn scale(&self) -> f64 {
        self.tables.scale
    }

    /// The scale for a plain factor, such that rescaling a product at `level` undoes it.
    pub fn factor_scale(&self, level: usize) -> Result<f64> {
        self.params().check_level(level)?;
        Ok(if self.tables.plain.is_some() {
            1.0
        } else {
            self.params()
                .product((level + 1).saturating_sub(self.tables.step)..level + 1)
        })
    }

    #[doc(hidden)]
    pub fn field(&self) -> &SlotField {
        &self.tables.field
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &Rns {
        &self.tables.ring
    }

    /// The primes of Q at this level.
    #[doc(hidden)]
    pub fn basis(&self, level: usize) -> Basis {
        Basis::of(0..level + 1)
    }

    /// The primes of P.
    #[doc(hidden)]
    pub fn special(&self) -> Basis {
        Basis::of(self.params().special_range())
    }

    /// The primes that BFV needs beside Q for a sum of `terms` products. CKKS needs none.
    pub(super) fn auxiliary(&self, level: usize, terms: usize) -> Basis {
        let params = self.params();
        let first = self.params().primes.len();
        let count = self
            .tables
            .plain
            .map_or(0, |plain| auxiliary_count(params, plain, level, terms));
        Basis::of(first..first + count)
    }

    pub(super) fn plain(&self) -> Option<Modulus> {
        self.tables.plain
    }

    /// Refuses `what` if it belongs to an engine with other parameters.
    #[doc(hidden)]
    pub fn check_same(&self, other: &Self, what: &str) -> Result<()> {
        if self.tables.plain != other.tables.plain
            || self.params().primes != other.params().primes
            || self.tables.cube != other.tables.cube
            || self.special() != other.special()
        {
            return Err(Error::Mismatch(format!(
                "{what} belongs to another scheme or other parameters"
            )));
        }
        Ok(())
    }

    /// Refuses a scale that this scheme cannot have.
    pub(super) fn check_scale(&self, scale: f64) -> Result<()> {
        match self.tables.plain {
            Some(_) if scale != 1.0 => Err(Error::Invalid("under BFV every scale is 1".into())),
            _ => check_scale(scale),
        }
    }
}

/// The coefficients of each product, times p/Q, are below p·N·Q/2.
fn auxiliary_count(params: &Params, plain: Modulus, level: usize, terms: usize) -> usize {
    let chain_bits: u32 = params.primes[..=level]
        .iter()
        .map(|prime| prime.bits())
        .sum();
    let term_bits = usize::BITS - terms.leading_zeros();
    let bits = chain_bits + plain.bits() + params.degree().ilog2() + term_bits;
    bits.div_ceil(Modulus::MOST_BITS - 1) as usize
}

fn check_scale(scale: f64) -> Result<()> {
    if scale.is_normal() && scale > 0.0 {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "a scale is a positive number, and {scale:?} is not"
        )))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("params", self.params())
            .field("plain_modulus", &self.plain_modulus())
            .field("limit", &self.limit())
            .finish_non_exhaustive()
    }
}
