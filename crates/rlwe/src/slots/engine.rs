use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{self, Basis, Rns};

use super::hypercube::plain_prime;
use super::{Hypercube, Params, SlotField};

/// CKKS or BFV under one set of parameters, with its tables. Clones share them.
///
/// Keys, plaintexts and ciphertexts remember their engine. Those of engines with different
/// parameters do not mix.
#[derive(Clone)]
pub struct Engine(Arc<Tables>);

struct Tables {
    params: Params,
    plain: Option<Modulus>,
    scale: f64,
    cube: Hypercube,
    field: SlotField,
    /// The primes of `params`, then those that hold BFV's products over the integers.
    ring: Rns,
}

impl Engine {
    /// Approximate complex or real slots. By default, a value is multiplied by `scale`.
    pub fn ckks(params: Params, scale: f64) -> Result<Self> {
        check_scale(scale)?;
        let cube = Hypercube::ckks(params.degree())?;
        Ok(Self::new(params, cube, None, scale))
    }

    /// Exact slots in GF(p^d), for an odd prime p below 2^50. If p is 1 modulo 2N, they are N
    /// integers modulo p.
    pub fn bfv(params: Params, plain_modulus: u64) -> Result<Self> {
        let cube = Hypercube::bfv(params.degree(), plain_modulus)?;
        let plain = plain_prime(plain_modulus)?;
        if params.primes.contains(&plain)
            || plain_modulus as f64 >= params.product(0..params.top_level() + 1)
        {
            return Err(Error::Invalid(format!(
                "the plaintext modulus {plain_modulus} must be below the ciphertext modulus, and not one of its primes"
            )));
        }
        Ok(Self::new(params, cube, Some(plain), 1.0))
    }

    fn new(params: Params, cube: Hypercube, plain: Option<Modulus>, scale: f64) -> Self {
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
        Self(Arc::new(Tables {
            params,
            plain,
            scale,
            cube,
            field,
            ring,
        }))
    }

    /// The ring degree and the primes.
    pub fn params(&self) -> &Params {
        &self.0.params
    }

    /// How the slots are arranged.
    pub fn hypercube(&self) -> Hypercube {
        self.0.cube
    }

    /// p under BFV, and `None` under CKKS.
    pub fn plain_modulus(&self) -> Option<u64> {
        self.0.plain.map(Modulus::value)
    }

    /// The default scale. Under BFV every scale is 1.
    pub fn scale(&self) -> f64 {
        self.0.scale
    }

    /// The scale for a plain factor, such that rescaling a product at `level` undoes it.
    pub fn factor_scale(&self, level: usize) -> Result<f64> {
        self.params().check_level(level)?;
        Ok(if self.0.plain.is_some() {
            1.0
        } else {
            self.params().product(level..level + 1)
        })
    }

    #[doc(hidden)]
    pub fn field(&self) -> &SlotField {
        &self.0.field
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &Rns {
        &self.0.ring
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
            .0
            .plain
            .map_or(0, |plain| auxiliary_count(params, plain, level, terms));
        Basis::of(first..first + count)
    }

    pub(super) fn plain(&self) -> Option<Modulus> {
        self.0.plain
    }

    /// Refuses `what` if it belongs to an engine with other parameters.
    #[doc(hidden)]
    pub fn check_same(&self, other: &Self, what: &str) -> Result<()> {
        if self.0.plain != other.0.plain
            || self.params().primes != other.params().primes
            || self.0.cube != other.0.cube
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
        match self.0.plain {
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
            .finish_non_exhaustive()
    }
}
