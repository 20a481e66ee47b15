//! The tables that the polynomials of one ring share, and the search for its primes.

use std::sync::{Arc, OnceLock};

use cipherblas_base::parallel;
use cipherblas_kernels::{Isa, Modulus, Ntt};

use super::Basis;
use super::pool::Pool;

/// The tables for one ring degree and list of primes. Clones share them.
#[derive(Clone, Debug)]
pub struct Rns(pub(super) Arc<Tables>);

#[derive(Debug)]
pub(super) struct Tables {
    degree: usize,
    is_conjugate_invariant: bool,
    pub(super) isa: Isa,
    primes: Vec<Modulus>,
    transforms: Vec<OnceLock<Ntt>>,
    /// Entry (i, j) is the inverse of prime j modulo prime i.
    inverses: Vec<Vec<u64>>,
    pub(super) pool: Pool,
}

impl Rns {
    /// The primes are distinct, at most 128, and 1 modulo twice the degree.
    pub fn new(degree: usize, primes: Vec<Modulus>) -> Self {
        Self::of_kind(degree, primes, false)
    }

    /// The [conjugate-invariant ring](Ntt::conjugate_invariant), whose primes are 1 modulo four times the degree.
    pub fn conjugate_invariant(degree: usize, primes: Vec<Modulus>) -> Self {
        Self::of_kind(degree, primes, true)
    }

    fn of_kind(degree: usize, primes: Vec<Modulus>, is_conjugate_invariant: bool) -> Self {
        let inverses = |prime: &Modulus| {
            primes
                .iter()
                .map(|other| prime.invert(other.value()))
                .collect()
        };
        Self(Arc::new(Tables {
            degree,
            is_conjugate_invariant,
            isa: Isa::best(),
            transforms: primes.iter().map(|_| OnceLock::new()).collect(),
            inverses: primes.iter().map(inverses).collect(),
            pool: Pool::new(degree * primes.len()),
            primes,
        }))
    }

    /// N.
    pub fn degree(&self) -> usize {
        self.0.degree
    }

    /// Whether one limb takes long enough to be a task for another thread.
    pub(super) fn has_long_limbs(&self) -> bool {
        self.degree() >= 1 << 15
    }

    /// Runs a `task` on a few of some `limbs` at a time. In a large ring it does so on the current rayon pool.
    ///
    /// A conversion reads all its digits for each group, and a longer group would leave the cache before it is transformed.
    pub(super) fn for_each_group<T: Send>(
        &self,
        limbs: impl IntoIterator<Item = T>,
        task: impl Fn(&mut [T]) + Sync,
    ) {
        const MOST_LIMBS: usize = 6;
        let mut limbs = Vec::from_iter(limbs);
        if self.has_long_limbs() {
            let len = limbs
                .len()
                .div_ceil(parallel::threads())
                .clamp(1, MOST_LIMBS);
            parallel::for_each(limbs.chunks_mut(len), task);
        } else {
            limbs.chunks_mut(MOST_LIMBS).for_each(task);
        }
    }

    /// The prime with this number.
    pub fn prime(&self, index: usize) -> Modulus {
        self.0.primes[index]
    }

    /// The product of the primes in `basis`, modulo `modulus`.
    pub fn product(&self, basis: Basis, modulus: Modulus) -> u64 {
        basis.iter().fold(1, |product, index| {
            modulus.mul(product, self.prime(index).value())
        })
    }

    /// The inverse of the product of the primes in `basis`, modulo a prime of the ring outside it.
    pub(super) fn inverse_product(&self, basis: Basis, index: usize) -> u64 {
        let prime = self.prime(index);
        let inverses = &self.0.inverses[index];
        basis
            .iter()
            .fold(1, |product, other| prime.mul(product, inverses[other]))
    }

    pub(super) fn ntt(&self, index: usize) -> &Ntt {
        self.0.transforms[index].get_or_init(|| self.transform(self.degree(), index))
    }

    /// New tables for the subring of this `degree`, modulo one prime.
    pub(super) fn transform(&self, degree: usize, index: usize) -> Ntt {
        if self.0.is_conjugate_invariant {
            Ntt::conjugate_invariant(degree, self.prime(index))
        } else {
            Ntt::new(degree, self.prime(index))
        }
    }
}

/// The primes of `bits` bits that are 1 modulo twice `degree`, from the largest down.
pub fn primes(degree: usize, bits: u32) -> impl Iterator<Item = Modulus> {
    let step = 2 * degree as u64;
    let multiples = match bits {
        1..=Modulus::MOST_BITS => (1u64 << (bits - 1)).div_ceil(step)..(1 << bits) / step,
        _ => 0..0,
    };
    multiples
        .rev()
        .filter_map(move |multiple| Modulus::prime(multiple * step + 1))
}
