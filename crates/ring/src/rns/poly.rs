//! Polynomials, and the operations that treat each limb on its own.

use std::io;
use std::marker::PhantomData;

use cipherblas_base::parallel;
use cipherblas_kernels::{ArrayReader, ArrayWriter, Isa, Modulus, Ntt, Start};
use zeroize::Zeroize;

use super::pool::Buffer;
use super::{Basis, Rns};

/// The form in which a limb holds coefficients.
#[derive(Debug)]
pub enum Coefficients {}

/// The form in which a limb holds its number-theoretic transform.
#[derive(Debug)]
pub enum Values {}

/// A polynomial in the form `F`. Its memory comes from its ring's pool and goes back there.
#[derive(Debug)]
pub struct Poly<F> {
    pub(super) ring: Rns,
    basis: Basis,
    pub(super) buffer: Buffer,
    secret: bool,
    form: PhantomData<F>,
}

impl<F> Poly<F> {
    /// Room for a polynomial. The caller overwrites every limb.
    pub(super) fn unset(ring: &Rns, basis: Basis) -> Self {
        let buffer = ring.0.pool.take(basis.len() * ring.degree());
        Self {
            ring: ring.clone(),
            basis,
            buffer,
            secret: false,
            form: PhantomData,
        }
    }

    /// Room for something that is computed from this polynomial, and is as secret.
    pub(super) fn derived<G>(&self, basis: Basis) -> Poly<G> {
        let mut poly = Poly::unset(&self.ring, basis);
        poly.secret = self.secret;
        poly
    }

    pub(super) fn into_form<G>(mut self) -> Poly<G> {
        let ring = self.ring.clone();
        let buffer = std::mem::take(&mut self.buffer);
        Poly {
            ring,
            basis: self.basis,
            buffer,
            secret: self.secret,
            form: PhantomData,
        }
    }

    /// Zero.
    pub fn zero(ring: &Rns, basis: Basis) -> Self {
        let mut poly = Self::unset(ring, basis);
        poly.buffer.fill(0.0);
        poly
    }

    /// Writes a public polynomial to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.array(&self.buffer)
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(ring: &Rns, basis: Basis, reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            ring: ring.clone(),
            basis,
            buffer: Buffer::restore(reader)?,
            secret: false,
            form: PhantomData,
        })
    }

    /// Says whether this polynomial, and every copy or conversion of it, is wiped on drop.
    #[must_use]
    pub fn with_secrecy(mut self, secret: bool) -> Self {
        self.secret = secret;
        self
    }

    /// The primes that it has limbs for.
    pub fn basis(&self) -> Basis {
        self.basis
    }

    pub(super) fn isa(&self) -> Isa {
        self.ring.0.isa
    }

    /// The residues modulo this prime.
    pub fn limb(&self, index: usize) -> &[f64] {
        assert!(self.basis.contains(index));
        let degree = self.ring.degree();
        &self.buffer[self.basis.below(index).len() * degree..][..degree]
    }

    /// Each limb, with its prime's number and its prime.
    pub fn limbs_mut(&mut self) -> impl Iterator<Item = (usize, Modulus, &mut [f64])> {
        let ring = &self.ring;
        let limbs = self.buffer.chunks_exact_mut(self.ring.degree());
        self.basis
            .iter()
            .zip(limbs)
            .map(|(index, limb)| (index, ring.prime(index), limb))
    }

    /// A copy of some of the limbs.
    pub fn restricted(&self, basis: Basis) -> Self {
        self.in_ring(&self.ring, basis)
    }

    /// A copy of some of the limbs, in another `ring` that has the same primes under their numbers.
    pub fn in_ring(&self, ring: &Rns, basis: Basis) -> Self {
        let mut copy = Self::unset(ring, basis).with_secrecy(self.secret);
        copy.limbs_mut()
            .for_each(|(index, _, limb)| limb.copy_from_slice(self.limb(index)));
        copy
    }

    /// Multiplies by an integer, which `factor` gives modulo each prime.
    pub fn scale(&mut self, factor: impl Fn(Modulus) -> u64) {
        let isa = self.isa();
        self.limbs_mut()
            .for_each(|(_, prime, limb)| isa.combine(prime, factor(prime), [], limb));
    }

    /// Runs a `task` on each of the [limbs](Self::limbs_mut). In a large ring it does so on the current rayon pool.
    pub fn for_each_limb(&mut self, task: impl Fn(usize, Modulus, &mut [f64]) + Sync) {
        let is_threaded = self.ring.has_long_limbs();
        let run = |(index, prime, limb)| task(index, prime, limb);
        if is_threaded {
            parallel::for_each(self.limbs_mut(), run);
        } else {
            self.limbs_mut().for_each(run);
        }
    }
}

impl<F: Sync> Poly<F> {
    /// Adds `sign` (1 or -1) times `other`.
    pub fn add(&mut self, sign: f64, other: &Self) {
        let isa = self.isa();
        self.for_each_limb(|index, prime, limb| {
            isa.add_residues(prime, sign, other.limb(index), limb)
        });
    }

    /// Adds `other` to those limbs that it has, and leaves the rest.
    pub fn add_to_limbs(&mut self, other: &Self) {
        let isa = self.isa();
        self.for_each_limb(|index, prime, limb| {
            if other.basis.contains(index) {
                isa.add_residues(prime, 1.0, other.limb(index), limb);
            }
        });
    }

    /// The product with the primes in `by`, which has limbs for those too.
    pub fn multiplied_by_primes(&self, by: Basis) -> Self {
        let mut product = self.derived(self.basis | by);
        product.for_each_limb(|index, prime, limb| {
            let term =
                (!by.contains(index)).then(|| (self.limb(index), self.ring.product(by, prime)));
            self.isa().combine(prime, 0, term, limb);
        });
        product
    }
}

impl<F> Clone for Poly<F> {
    fn clone(&self) -> Self {
        self.restricted(self.basis)
    }
}

impl<F> Drop for Poly<F> {
    fn drop(&mut self) {
        if self.secret {
            self.buffer.iter_mut().zeroize();
        }
        self.ring.0.pool.give_back(std::mem::take(&mut self.buffer));
    }
}

impl Poly<Coefficients> {
    /// The polynomial with these integer coefficients, of magnitude below 2^`bits`.
    pub fn from_integers(ring: &Rns, basis: Basis, integers: &[f64], bits: u32) -> Self {
        let mut poly = Self::unset(ring, basis);
        for (_, prime, limb) in poly.limbs_mut() {
            ring.0.isa.reduce(prime, integers, bits, limb);
        }
        poly
    }

    /// Transforms in place.
    pub fn into_values(mut self) -> Poly<Values> {
        let ring = self.ring.clone();
        self.for_each_limb(|index, _, limb| ring.ntt(index).forward(ring.0.isa, limb));
        self.into_form()
    }
}

impl Poly<Values> {
    /// The constant 1.
    pub fn one(ring: &Rns, basis: Basis) -> Self {
        let mut poly = Self::unset(ring, basis);
        poly.buffer.fill(1.0);
        poly
    }

    /// Transforms back in place.
    pub fn into_coefficients(mut self) -> Poly<Coefficients> {
        let ring = self.ring.clone();
        self.for_each_limb(|index, _, limb| ring.ntt(index).inverse(ring.0.isa, limb));
        self.into_form()
    }

    /// `start`, or else zero, plus the product of each pair.
    pub fn sum_of_products<'a>(
        ring: &Rns,
        basis: Basis,
        start: Option<&Self>,
        pairs: impl IntoIterator<Item = [&'a Self; 2], IntoIter: Clone + Sync>,
    ) -> Self {
        let mut sum = Self::unset(ring, basis);
        let pairs = pairs.into_iter();
        sum.for_each_limb(|index, prime, limb| {
            let start = start.map_or(Start::Zero, |start| Start::From(start.limb(index)));
            let limbs = pairs
                .clone()
                .map(|pair| pair.map(|factor| factor.limb(index)));
            ring.0.isa.sum_products(prime, start, limbs, limb);
        });
        sum
    }

    /// The product, over this polynomial's basis.
    pub fn times(&self, other: &Self) -> Self {
        Self::sum_of_products(&self.ring, self.basis, None, [[self, other]])
            .with_secrecy(self.secret || other.secret)
    }

    /// The image under an automorphism.
    pub fn permuted(&self, permutation: &Permutation) -> Self {
        let mut image = self.derived(self.basis);
        image.for_each_limb(|index, _, limb| permutation.apply(self.limb(index), limb));
        image
    }
}

/// The automorphism X → X^t, as it moves a polynomial's values.
pub struct Permutation(Vec<u16>);

impl Permutation {
    /// `exponent` is the odd number t, and the degree is at most 2^16.
    pub fn new(degree: usize, exponent: usize) -> Self {
        let mut sources = vec![0; degree];
        for root in (1..2 * degree).step_by(2) {
            let image = root.wrapping_mul(exponent) & (2 * degree - 1);
            sources[Ntt::position(degree, root)] = Ntt::position(degree, image) as u16;
        }
        Self(sources)
    }

    /// The map in the [conjugate-invariant ring](Ntt::conjugate_invariant), for an `exponent` that is 1 modulo 4.
    pub fn conjugate_invariant(degree: usize, exponent: usize) -> Self {
        let position = |root: usize| Ntt::position(degree, root.div_ceil(2));
        let mut sources = vec![0; degree];
        for root in (1..4 * degree).step_by(4) {
            sources[position(root)] =
                position(root.wrapping_mul(exponent) & (4 * degree - 1)) as u16;
        }
        Self(sources)
    }

    /// Sets one `limb` to the image of a `source`.
    pub(super) fn apply(&self, source: &[f64], limb: &mut [f64]) {
        // The mask changes no index. It lets the compiler drop the bounds check.
        let last = source.len().checked_sub(1).expect("a limb is not empty");
        for (value, &from) in limb.iter_mut().zip(&self.0) {
            *value = source[usize::from(from) & last];
        }
    }
}

impl std::fmt::Debug for Permutation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Permutation(..)")
    }
}
