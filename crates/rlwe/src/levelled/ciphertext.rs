//! Ciphertexts, and their sums and products.

use cipherblas_kernels::Isa;
use cipherblas_ring::rns::{Basis, Coefficients, Pair, Poly, Rns, Values, residue};

use super::ring::Ring;

/// The coefficients of the phase, as a polynomial in the secret. A product has three until it is relinearised.
#[derive(Clone, Debug)]
pub struct Ciphertext(pub(super) Vec<Poly<Values>>);

/// A sum of products of ciphertexts, of ciphertexts and of a constant. All its numbers are whole.
#[derive(Debug, Default)]
pub struct Combination<'a> {
    /// The factors have two parts.
    pub products: Vec<[&'a Ciphertext; 2]>,
    /// What each of the products is multiplied by.
    pub multiplier: f64,
    /// Each with its multiplier.
    pub terms: Vec<(&'a Ciphertext, f64)>,
    /// It goes into every slot.
    pub constant: f64,
}

impl Ciphertext {
    /// The primes that it has left.
    pub fn limbs(&self) -> usize {
        self.0[0].basis().len()
    }

    /// Whether it has only two parts.
    pub fn is_linear(&self) -> bool {
        self.0.len() == 2
    }

    /// Adds one that has at least its limbs.
    pub fn add(&mut self, other: &Self) {
        let basis = self.0[0].basis();
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| own.add(1.0, other));
        self.0.extend(
            other
                .0
                .iter()
                .skip(self.0.len())
                .map(|part| part.restricted(basis)),
        );
    }

    /// Adds a [plaintext](Ring::plaintext).
    pub fn add_plain(&mut self, plain: &Poly<Values>) {
        self.0[0].add(1.0, plain);
    }

    /// Adds a whole number to every slot.
    pub fn add_constant(&mut self, ring: &Ring, constant: f64) {
        let ones = vec![1.0; ring.degree()];
        for (_, prime, limb) in self.0[0].limbs_mut() {
            Isa::best().combine(prime, 1, [(&ones[..], residue(prime, constant))], limb);
        }
    }

    /// Its product with a [plaintext](Ring::plaintext) that has at least its limbs.
    #[must_use]
    pub fn times_plain(&self, plain: &Poly<Values>) -> Self {
        Self(self.0.iter().map(|part| part.times(plain)).collect())
    }

    /// A linear one as a pair of another `ring`, whose lowest primes are those that it has left.
    pub fn to_pair(&self, ring: &Rns) -> Pair {
        [0, 1].map(|part| self.0[part].in_ring(ring, self.0[part].basis()))
    }

    /// It, with only its first `limbs` primes.
    #[must_use]
    pub fn restricted(&self, limbs: usize) -> Self {
        Self(
            self.0
                .iter()
                .map(|part| part.restricted(Basis::of(0..limbs)))
                .collect(),
        )
    }

    /// It, divided by its last `drops` primes. It must be [linear](Self::is_linear), or the noise would be far larger.
    #[must_use]
    pub fn rescaled(self, drops: usize) -> Self {
        if drops == 0 {
            return self;
        }
        let last = Basis::of(self.limbs() - drops..self.limbs());
        Self(
            self.0
                .iter()
                .map(|part| part.divided_by_primes(last))
                .collect(),
        )
    }
}

impl Ring {
    /// Zero under the first `limbs` primes, with no mask and no noise.
    pub fn zero(&self, limbs: usize) -> Ciphertext {
        Ciphertext(vec![Poly::zero(self.rns(), Basis::of(0..limbs)); 2])
    }

    /// The first `limbs` of a `pair` of another ring, which has the same primes there.
    pub fn of_pair(&self, pair: &Pair, limbs: usize) -> Ciphertext {
        Ciphertext(
            pair.iter()
                .map(|part| part.in_ring(self.rns(), Basis::of(0..limbs)))
                .collect(),
        )
    }

    /// A `ciphertext` times a whole number, under its first `limbs` primes.
    pub fn lifted(&self, limbs: usize, ciphertext: &Ciphertext, lift: f64) -> Ciphertext {
        self.combine(
            limbs,
            &Combination {
                terms: vec![(ciphertext, lift)],
                ..Combination::default()
            },
        )
    }

    /// The value of a `combination` under the first `limbs` primes.
    pub fn combine(&self, limbs: usize, combination: &Combination) -> Ciphertext {
        let Combination {
            products,
            multiplier,
            terms,
            constant,
        } = combination;
        let basis = Basis::of(0..limbs);
        let of_terms = terms
            .iter()
            .map(|(term, _)| term.0.len())
            .max()
            .unwrap_or(2);
        let parts = if products.is_empty() { of_terms } else { 3 };
        let ones = (*constant != 0.0).then(|| vec![1.0; self.degree()]);
        let part = |power: usize| {
            let powers = (0..2).filter(move |left| (*left..left + 2).contains(&power));
            let pairs = products.iter().flat_map(|[one, other]| {
                powers
                    .clone()
                    .map(move |left| [&one.0[left], &other.0[power - left]])
            });
            let mut sum = Poly::sum_of_products(self.rns(), basis, None, pairs);
            sum.for_each_limb(|index, prime, limb| {
                let own = terms.iter().filter_map(|(term, by)| {
                    Some((term.0.get(power)?.limb(index), residue(prime, *by)))
                });
                let constant = ones
                    .as_deref()
                    .filter(|_| power == 0)
                    .map(|ones| (ones, residue(prime, *constant)));
                Isa::best().combine(
                    prime,
                    residue(prime, *multiplier),
                    own.chain(constant),
                    limb,
                );
            });
            sum
        };
        Ciphertext((0..parts).map(part).collect())
    }

    /// The element whose slots repeat those of this `period`, rounded to the nearest. A period has a power of two of numbers.
    pub fn plaintext(&self, limbs: usize, period: &[f64]) -> Poly<Values> {
        self.periodic(Basis::of(0..limbs), period).into_values()
    }

    pub(super) fn periodic(&self, basis: Basis, period: &[f64]) -> Poly<Coefficients> {
        let mut coefficients = vec![0.0; self.degree()];
        let places = coefficients
            .iter_mut()
            .step_by(self.degree() / period.len());
        places
            .zip(self.encode(period).iter())
            .for_each(|(place, value)| *place = value.round());
        self.of_integers(basis, &coefficients)
    }
}
