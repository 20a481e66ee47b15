//! An engine: its scheme, its parameters and its tables.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{self, Basis, Rns};

use super::facts::{Rules, Stage};
use super::prime_power::PrimePower;
use super::{Hypercube, Params, SlotField};
use crate::model::Model;
use crate::usefulness::coarse;

/// The default limit leaves room for a sum of this many products of two values.
const DEFAULT_TERMS: f64 = 16.0;

/// The default limit on reals ends here. Under a larger one, a scale that is far too small would seem to serve.
const MOST_DEFAULT_REAL: f64 = 1024.0;

/// CKKS or BFV under one set of parameters, with its tables. Clones share them.
///
/// Keys, plaintexts and ciphertexts remember their engine. Those of engines with different
/// parameters do not mix.
///
/// An engine has a [limit](Self::with_limit) on what it encodes. From that, each ciphertext knows a bound on its
/// values and on its error, and an operation that could give a wrong number is refused.
#[derive(Clone)]
pub struct Engine {
    pub(super) tables: Arc<Tables>,
    pub(super) rules: Rules,
    /// Whether what it encodes carries facts.
    pub(super) checks: bool,
}

pub(super) struct Tables {
    params: Params,
    plain: Option<PrimePower>,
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

    /// Exact slots under parameters of your own. The plaintext modulus is below 2^50, and is an odd prime p or a power
    /// p^r. Each slot lies in GF(p^d), or in its lift modulo p^r.
    ///
    /// If p is 1 modulo 2N, the slots are N integers. The limit is then the largest power of two for which a sum of 16
    /// products stays below p^r/2. Any other p gives [wrapping](Self::wrapping) slots.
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
        let ring = Rns::new(params.degree(), params.primes.clone());
        Ok(Self::of_tables(params, ring, cube, None, scale, step))
    }

    /// BFV whose ciphertexts carry no facts. Their noise may ruin them unnoticed, and only
    /// [`decrypt_unchecked`](super::SecretKey::decrypt_unchecked) takes them.
    pub fn bfv_unchecked(params: Params, plain_modulus: u64) -> Result<Self> {
        let ring = exact_ring(&params);
        Self::bfv_in_ring(params, ring, plain_modulus)
    }

    fn bfv_in_ring(params: Params, ring: Rns, plain_modulus: u64) -> Result<Self> {
        let plain = PrimePower::new(plain_modulus)?;
        let cube = Hypercube::bfv(params.degree(), plain.prime.value())?;
        if params.primes.contains(&plain.prime)
            || plain_modulus as f64 >= params.product(0..params.top_level() + 1)
        {
            return Err(Error::Invalid(format!(
                "the plaintext modulus {plain_modulus} must be below the ciphertext modulus, and share no prime with it"
            )));
        }
        Ok(Self::of_tables(params, ring, cube, Some(plain), 1.0, 1))
    }

    /// Unchecked BFV modulo another power of p. It shares its ring and its evaluation keys with this engine.
    #[doc(hidden)]
    pub fn with_plain_exponent(&self, exponent: u32) -> Result<Self> {
        let plain = self
            .tables
            .plain
            .ok_or_else(|| Error::Invalid("only BFV has a plaintext modulus".into()))?;
        let power = plain.prime.raised_to(exponent).ok_or_else(|| {
            Error::Limit(format!(
                "the plaintext modulus {}^{exponent} does not lie between 3 and 2^50",
                plain.prime.value()
            ))
        })?;
        Self::bfv_in_ring(self.params().clone(), self.ring().clone(), power.value())
    }

    /// This engine with only the primes of `level` and below, and no more special primes than those. Its keys are
    /// smaller, for work that follows a modulus switch.
    ///
    /// [`SecretKey::for_engine`](super::SecretKey::for_engine) and
    /// [`Ciphertext::switch_to_engine`](super::Ciphertext::switch_to_engine) move to it.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if there is no such level, and [`Error::Limit`] if even a fresh ciphertext could be wrong
    /// there.
    pub fn up_to_level(&self, level: usize) -> Result<Self> {
        let params = self.params().up_to_level(level)?;
        let short = match self.plain_modulus() {
            Some(plain_modulus) => Self::bfv_unchecked(params, plain_modulus)?,
            None => Self::ckks_in_steps(params, self.scale(), self.tables.step)?,
        };
        if self.checks {
            short.with_rules(self.rules)
        } else {
            Ok(short)
        }
    }

    fn of_tables(
        params: Params,
        ring: Rns,
        cube: Hypercube,
        plain: Option<PrimePower>,
        scale: f64,
        step: usize,
    ) -> Self {
        let field = SlotField::new(cube, plain);
        let models =
            Vec::from_iter((0..=params.top_level()).map(|level| Model::new(&params, level)));

        let lowest = models
            .iter()
            .map(|model| model.modulus() / scale)
            .find(|&room| room > 4.0);
        let capacity =
            plain.map_or(lowest.unwrap_or(0.0), |plain| plain.modulus.value() as f64) / 2.0;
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

    /// The primes that one rescaling divides by. It is 1 unless the scale is wider than a prime.
    #[doc(hidden)]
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

    /// p or p^r under BFV, and `None` under CKKS.
    pub fn plain_modulus(&self) -> Option<u64> {
        self.plain().map(Modulus::value)
    }

    /// The prime p of the plaintext modulus p^r under BFV, and `None` under CKKS.
    #[doc(hidden)]
    pub fn plain_prime(&self) -> Option<u64> {
        self.tables.plain.map(|plain| plain.prime.value())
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
        let count = self.plain().map_or(0, |plain| {
            auxiliary_count(params, plain.bits(), level, terms)
        });
        Basis::of(first..first + count)
    }

    pub(super) fn plain(&self) -> Option<Modulus> {
        self.tables.plain.map(|plain| plain.modulus)
    }

    /// Refuses `what` if it belongs to an engine with other parameters.
    #[doc(hidden)]
    pub fn check_same(&self, other: &Self, what: &str) -> Result<()> {
        if self.tables.plain != other.tables.plain {
            return Err(other_parameters(what));
        }
        self.check_same_ring(other, what)
    }

    /// Refuses `what` if its engine differs from this one in more than the exponent of the plaintext modulus.
    pub(super) fn check_same_ring(&self, other: &Self, what: &str) -> Result<()> {
        if self.plain_prime() != other.plain_prime()
            || self.params().primes != other.params().primes
            || self.tables.cube != other.tables.cube
            || self.special() != other.special()
        {
            return Err(other_parameters(what));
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

fn other_parameters(what: &str) -> Error {
    Error::Mismatch(format!(
        "{what} belongs to another scheme or other parameters"
    ))
}

/// The ring of `params`, with enough further primes for BFV's products under any plaintext modulus.
fn exact_ring(params: &Params) -> Rns {
    let count = auxiliary_count(params, Modulus::MOST_BITS, params.top_level(), usize::MAX);
    let unused = |prime: &Modulus| !params.primes.contains(prime);
    let auxiliary = rns::primes(params.degree(), Modulus::MOST_BITS).filter(unused);
    let primes = params.primes.iter().copied().chain(auxiliary.take(count));
    Rns::new(params.degree(), primes.collect())
}

/// The coefficients of each product, times p/Q, are below p·N·Q/2.
fn auxiliary_count(params: &Params, plain_bits: u32, level: usize, terms: usize) -> usize {
    let chain_bits: u32 = params.primes[..=level]
        .iter()
        .map(|prime| prime.bits())
        .sum();
    let term_bits = usize::BITS - terms.leading_zeros();
    let bits = chain_bits + plain_bits + params.degree().ilog2() + term_bits;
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
