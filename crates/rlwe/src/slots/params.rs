use std::ops::Range;

use cipherblas_base::{Error, Result, Security};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{self, limb_bytes};

use crate::security;

/// The most primes in a chain, with its special ones.
pub(crate) const MOST_PRIMES: usize = 60;

/// A ring degree N, a chain of primes whose product is the modulus Q, and special primes whose
/// product is P.
///
/// A ciphertext at level ℓ uses the first ℓ + 1 primes of the chain. Key switching cuts it into
/// digits of as many primes as there are special ones, and adds little noise if P is at least as
/// large as each digit. Without special primes there is no key switching.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Params {
    degree: usize,
    /// The chain, then the special primes.
    pub(super) primes: Vec<Modulus>,
    chain_len: usize,
    security: Option<Security>,
}

impl Params {
    /// Takes the largest suitable primes of these widths, which end at 50 bits, and checks their
    /// product against the security table.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the ring has too few primes of a width, or the primes are too many or
    /// too large for `security`.
    pub fn new(degree: usize, chain: &[u32], special: &[u32], security: Security) -> Result<Self> {
        Self::insecure(degree, chain, special)?.secured(security)
    }

    /// Takes the largest suitable primes of these widths with no check of security, for degrees
    /// from 16 up. It is for tests.
    pub fn insecure(degree: usize, chain: &[u32], special: &[u32]) -> Result<Self> {
        check_sizes(degree, chain.len(), special.len())?;
        let mut primes = Vec::new();
        // The special primes choose first, so that they are the largest of their width.
        for &bits in special.iter().chain(chain) {
            let unused = rns::primes(degree, bits).find(|prime| !primes.contains(prime));
            primes.push(unused.ok_or_else(|| {
                Error::Invalid(format!(
                    "ring degree {degree} has too few primes of {bits} bits; widths end at 50 bits"
                ))
            })?);
        }
        primes.rotate_left(special.len());
        Ok(Self {
            degree,
            primes,
            chain_len: chain.len(),
            security: None,
        })
    }

    /// Takes these primes. They are distinct, below 2^50, and 1 modulo twice the degree.
    pub fn with_primes(
        degree: usize,
        chain: &[u64],
        special: &[u64],
        security: Security,
    ) -> Result<Self> {
        Self::insecure_with_primes(degree, chain, special)?.secured(security)
    }

    /// Takes these primes with no check of security.
    #[doc(hidden)]
    pub fn insecure_with_primes(degree: usize, chain: &[u64], special: &[u64]) -> Result<Self> {
        check_sizes(degree, chain.len(), special.len())?;
        let mut primes = Vec::new();
        for &value in chain.iter().chain(special) {
            let suits =
                |prime: &Modulus| value % (2 * degree as u64) == 1 && !primes.contains(prime);
            primes.push(Modulus::prime(value).filter(suits).ok_or_else(|| {
                Error::Invalid(format!(
                    "{value} is given twice, or is not a prime below 2^50 that is 1 modulo {}",
                    2 * degree
                ))
            })?);
        }
        Ok(Self {
            degree,
            primes,
            chain_len: chain.len(),
            security: None,
        })
    }

    fn secured(self, required: Security) -> Result<Self> {
        let level = security::level(self.degree, self.log_q(), required, Self::largest)?;
        Ok(Self {
            security: Some(level),
            ..self
        })
    }

    /// Each ring degree that can reach `security`, with the most bits in all its primes.
    pub fn largest(security: Security) -> impl Iterator<Item = (usize, u32)> {
        security::largest(security)
    }

    /// The ring degree N.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The primes of Q, from the one that is dropped last.
    pub fn chain(&self) -> Vec<u64> {
        self.primes[..self.chain_len]
            .iter()
            .map(|prime| prime.value())
            .collect()
    }

    /// The primes of P.
    pub fn special(&self) -> Vec<u64> {
        self.primes[self.chain_len..]
            .iter()
            .map(|prime| prime.value())
            .collect()
    }

    /// The level of a fresh ciphertext.
    pub fn top_level(&self) -> usize {
        self.chain_len - 1
    }

    /// The bits of all primes, the special ones included.
    pub fn log_q(&self) -> u32 {
        self.primes.iter().map(|prime| prime.bits()).sum()
    }

    /// The highest level that these parameters reach, or `None` if they were made as insecure.
    pub fn security(&self) -> Option<Security> {
        self.security
    }

    /// The primes of the chain up to `level`, with as many special ones as a digit of those can use.
    pub(super) fn up_to_level(&self, level: usize) -> Result<Self> {
        self.check_level(level)?;
        let chain = &self.primes[..=level];
        let special = self.primes[self.special_range()].iter().take(chain.len());
        Ok(Self {
            primes: chain.iter().chain(special).copied().collect(),
            chain_len: chain.len(),
            ..*self
        })
    }

    pub(super) fn special_range(&self) -> Range<usize> {
        self.chain_len..self.primes.len()
    }

    /// The primes of each digit at this level.
    pub(super) fn digits(&self, level: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let width = self.special_range().len().max(1);
        (0..=level)
            .step_by(width)
            .map(move |first| first..(first + width).min(level + 1))
    }

    /// The product of these primes. It may be infinite.
    pub(super) fn product(&self, primes: Range<usize>) -> f64 {
        self.primes[primes]
            .iter()
            .map(|prime| prime.value() as f64)
            .product()
    }

    /// The size of a stored polynomial with the first `limbs` primes.
    pub(super) fn poly_bytes(&self, limbs: usize) -> usize {
        self.primes[..limbs]
            .iter()
            .map(|&prime| limb_bytes(self.degree, prime))
            .sum()
    }

    pub(super) fn check_level(&self, level: usize) -> Result<()> {
        if level > self.top_level() {
            return Err(Error::Invalid(format!(
                "there is no level {level}; the top level is {}",
                self.top_level()
            )));
        }
        Ok(())
    }
}

pub(super) fn check_degree(degree: usize) -> Result<()> {
    if degree.is_power_of_two() && (16..=65536).contains(&degree) {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "a ring degree is a power of two from 16 to 65536, and {degree} is not"
        )))
    }
}

fn check_sizes(degree: usize, chain: usize, special: usize) -> Result<()> {
    if chain == 0 || chain + special > MOST_PRIMES {
        return Err(Error::Invalid(format!(
            "parameters have a chain of at least one prime, and at most {MOST_PRIMES} primes in all"
        )));
    }
    check_degree(degree)
}
