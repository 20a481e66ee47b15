//! The ring, its primes and the encoding of its slots.

use std::fmt;
use std::sync::{Arc, OnceLock};

use cipherblas_base::{Entropy, Error, Keystream, Result, Seed};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{self, Basis, Coefficients, Poly, Rns, Values, limb_bytes};
use cipherblas_ring::sample::Sampler;

use super::digits::Digits;
use crate::embedding::Embedding;
use crate::numbers::Numbers;
use crate::slots::Params;

/// A plain element of the ring.
pub type Plaintext = Poly<Values>;

/// What the slots of a ring of degree N hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    /// N real numbers.
    Real,
    /// N/2 complex numbers. A list of them has each real part before its imaginary one.
    Complex,
}

impl Slots {
    /// The real numbers in one slot.
    pub fn coordinates(self) -> usize {
        match self {
            Self::Real => 1,
            Self::Complex => 2,
        }
    }

    /// Their number in a ring of this `degree`.
    pub fn count(self, degree: usize) -> usize {
        degree / self.coordinates()
    }
}

/// Clones share their tables.
#[derive(Clone)]
pub struct Ring(Arc<Tables>);

struct Tables {
    params: Params,
    slots: Slots,
    rns: Rns,
    /// That of each subring, by the logarithm of its number of slots.
    embeddings: Vec<OnceLock<Embedding>>,
}

impl Ring {
    /// # Errors
    ///
    /// It refuses a prime that is not 1 modulo four times the number of slots.
    pub fn new(params: Params, slots: Slots) -> Result<Self> {
        let degree = params.degree();
        let order = 4 * slots.count(degree) as u64;
        let suits = |value: u64| Modulus::prime(value).filter(|_| value % order == 1);
        let primes = [params.chain(), params.special()]
            .concat()
            .into_iter()
            .map(suits)
            .collect::<Option<_>>();
        let primes = primes.ok_or_else(|| {
            Error::Invalid(format!("this ring needs primes that are 1 modulo {order}"))
        })?;
        Ok(Self(Arc::new(Tables {
            params,
            slots,
            rns: match slots {
                Slots::Real => Rns::conjugate_invariant(degree, primes),
                Slots::Complex => Rns::new(degree, primes),
            },
            embeddings: (0..=degree.ilog2()).map(|_| OnceLock::new()).collect(),
        })))
    }

    /// The most primes, with the special ones.
    pub const MOST_PRIMES: usize = crate::slots::MOST_PRIMES;

    /// The largest different primes of these `widths` for a ring with this many `slots`, or of wider ones where those run
    /// out. None of them is `taken`. The list ends where none is left.
    pub fn primes(slots: usize, widths: &[u32], taken: &[u64]) -> Vec<u64> {
        let of_width = |bits| {
            rns::primes(2 * slots, bits)
                .map(Modulus::value)
                .filter(|prime| !taken.contains(prime))
        };
        let mut of_widths = Vec::from_iter((0..=Modulus::MOST_BITS).map(of_width));
        let next = |&bits: &u32| {
            of_widths
                .iter_mut()
                .skip(bits as usize)
                .find_map(Iterator::next)
        };
        widths.iter().map_while(next).collect()
    }

    /// The degree and the primes.
    pub fn params(&self) -> &Params {
        &self.0.params
    }

    /// N.
    pub fn degree(&self) -> usize {
        self.0.params.degree()
    }

    pub(super) fn rns(&self) -> &Rns {
        &self.0.rns
    }

    /// What its slots hold.
    pub fn slots(&self) -> Slots {
        self.0.slots
    }

    /// The primes of the chain.
    pub fn limbs(&self) -> usize {
        self.0.params.top_level() + 1
    }

    /// The first `count` special primes.
    pub(super) fn special(&self, count: usize) -> Basis {
        Basis::of(self.limbs()..self.limbs() + count)
    }

    /// Those of a key for this many `limbs`.
    pub(super) fn digits(&self, limbs: usize) -> Digits {
        let sizes = |primes: &[u64]| Vec::from_iter(primes.iter().map(|&prime| prime as f64));
        Digits::new(
            &sizes(&self.params().chain()[..limbs]),
            &sizes(&self.params().special()),
        )
    }

    /// The size of a stored polynomial with these primes.
    pub(super) fn poly_bytes(&self, basis: Basis) -> usize {
        basis
            .iter()
            .map(|index| limb_bytes(self.degree(), self.rns().prime(index)))
            .sum()
    }

    fn embedding(&self, slots: usize) -> &Embedding {
        self.0.embeddings[slots.ilog2() as usize].get_or_init(|| Embedding::new(slots))
    }

    /// The coefficients of the element that has these `slots`, in the ring with that many.
    pub(super) fn encode(&self, slots: &[f64]) -> Numbers {
        if self.slots() == Slots::Complex {
            return self.embedding(slots.len() / 2).to_coefficients(slots);
        }
        // The complex ring of twice the degree has these slots, with no imaginary parts.
        let coordinates = Numbers::new(slots.iter().flat_map(|&slot| [slot, 0.0]).collect());
        let mut coefficients = self.embedding(slots.len()).to_coefficients(&coordinates);
        coefficients.truncate(slots.len());
        coefficients
    }

    /// Reverses [`encode`](Self::encode) in the real ring.
    pub(super) fn decode(&self, coefficients: &[f64]) -> Numbers {
        // X^-j is -X^(2N - j).
        let mirrored = coefficients[1..]
            .iter()
            .rev()
            .map(|coefficient| -coefficient);
        let all = Numbers::new(
            coefficients
                .iter()
                .copied()
                .chain([0.0])
                .chain(mirrored)
                .collect(),
        );
        let coordinates = self.embedding(coefficients.len()).to_coordinates(&all);
        Numbers::new(coordinates.iter().step_by(2).copied().collect())
    }

    /// The polynomial with these whole `coefficients`.
    pub(super) fn of_integers(&self, basis: Basis, coefficients: &[f64]) -> Poly<Coefficients> {
        Poly::from_integers(self.rns(), basis, coefficients, integer_bits(coefficients))
    }

    pub(super) fn ternary(&self, basis: Basis, coefficients: &[i8]) -> Poly<Values> {
        let floats = Numbers::new(coefficients.iter().map(|&value| value.into()).collect());
        Poly::from_integers(self.rns(), basis, &floats, u8::BITS)
            .with_secrecy(true)
            .into_values()
    }

    pub(super) fn error(&self, basis: Basis, entropy: &mut Entropy) -> Poly<Coefficients> {
        let errors =
            Sampler::new(self.degree()).errors(&mut Keystream::for_noise(&entropy.seed(), 0));
        Poly::from_integers(self.rns(), basis, &errors, u8::BITS).with_secrecy(true)
    }

    pub(super) fn mask(&self, basis: Basis, seed: &Seed, index: usize) -> Poly<Coefficients> {
        Poly::uniform(self.rns(), basis, &mut Keystream::new(seed, index as u64))
    }
}

/// The bits of the largest of some public `integers`.
pub(super) fn integer_bits(integers: &[f64]) -> u32 {
    bits_of(
        integers
            .iter()
            .fold(1.0, |most, integer| integer.abs().max(most)),
    )
}

/// The least b for which 2^b is above a `magnitude` of at least 1.
pub(super) fn bits_of(magnitude: f64) -> u32 {
    (magnitude.max(1.0).to_bits() >> 52) as u32 - 1022
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.params().fmt(f)
    }
}
