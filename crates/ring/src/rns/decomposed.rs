//! The digits of a mask times the pairs of switching keys.
//!
//! The work goes a few limbs at a time. So each digit is extended to those in the cache, and is never whole in memory.

use cipherblas_kernels::Start;

use super::{Basis, MixedRadix, Pair, Permutation, Poly, Values};

/// A public mask, cut into digits.
#[derive(Debug)]
pub struct Decomposed<'a> {
    mask: &'a Poly<Values>,
    digits: Vec<Poly<MixedRadix>>,
    special: Basis,
}

/// The pairs of one key, and the automorphism that its sums then go through.
#[derive(Clone, Copy, Debug)]
pub struct KeyPairs<'a> {
    /// One for each digit.
    pub pairs: &'a [Pair],
    /// With none, the sums stay as they are.
    pub permutation: Option<&'a Permutation>,
}

impl<'a> Decomposed<'a> {
    /// Each digit is the least polynomial that equals the `mask` modulo its own primes. Products will have the mask's
    /// primes and the `special` ones.
    pub fn new(
        mask: &'a Poly<Values>,
        digits: impl Iterator<Item = Basis>,
        special: Basis,
    ) -> Self {
        let digits = digits.map(|primes| mask.digits(primes)).collect();
        Self {
            mask,
            digits,
            special,
        }
    }

    /// For each of the `keys`, Σ digit_k·pair_k plus the parts that are `staying`. A part that has no limbs for the special
    /// primes is multiplied by those first.
    pub fn products(&self, keys: &[KeyPairs], staying: &[Poly<Values>]) -> Vec<Pair> {
        let ring = &self.mask.ring;
        let basis = self.mask.basis() | self.special;
        let mut sums = Vec::from_iter(
            keys.iter()
                .map(|_| [0; 2].map(|_| Poly::unset(ring, basis))),
        );
        let mut tasks = Vec::from_iter(basis.iter().map(|index| (index, Vec::new())));
        for sum in sums.as_flattened_mut() {
            tasks
                .iter_mut()
                .zip(sum.limbs_mut())
                .for_each(|((_, limbs), (.., limb))| limbs.push(limb));
        }
        ring.for_each_group(tasks, |group| {
            let mut scratch = ring
                .0
                .pool
                .take(self.digits.len() * group.len() * ring.degree());
            for (digit, limbs) in self
                .digits
                .iter()
                .zip(scratch.chunks_exact_mut(group.len() * ring.degree()))
            {
                let limbs = group
                    .iter()
                    .map(|(index, _)| *index)
                    .zip(limbs.chunks_exact_mut(ring.degree()));
                digit.reduce_all(limbs.filter(|(index, _)| !digit.basis().contains(*index)));
            }
            let mut unpermuted = ring.0.pool.take(ring.degree());
            let len = group.len();
            for (place, (index, sums)) in group.iter_mut().enumerate() {
                let digits = self.transformed(
                    *index,
                    scratch
                        .chunks_exact_mut(ring.degree())
                        .skip(place)
                        .step_by(len),
                );
                for (key, sums) in keys.iter().zip(sums.chunks_exact_mut(2)) {
                    for (part, sum) in sums.iter_mut().enumerate() {
                        let factors = key.pairs.iter().map(|pair| pair[part].limb(*index));
                        let pairs = digits
                            .iter()
                            .zip(factors)
                            .map(|(&digit, factor)| [digit, factor]);
                        if let Some(permutation) = key.permutation {
                            self.set_sum(*index, pairs, staying.get(part), &mut unpermuted);
                            permutation.apply(&unpermuted, sum);
                        } else {
                            self.set_sum(*index, pairs, staying.get(part), sum);
                        }
                    }
                }
            }
            ring.0.pool.give_back(scratch);
            ring.0.pool.give_back(unpermuted);
        });
        sums
    }

    /// The values of each digit modulo one prime. Those that do not have that prime are in the `limbs`, as coefficients.
    fn transformed<'limb>(
        &'limb self,
        index: usize,
        limbs: impl Iterator<Item = &'limb mut [f64]>,
    ) -> Vec<&'limb [f64]> {
        let ring = &self.mask.ring;
        let values = |(digit, limb): (&Poly<MixedRadix>, &'limb mut [f64])| {
            if digit.basis().contains(index) {
                return self.mask.limb(index);
            }
            ring.ntt(index).forward(ring.0.isa, limb);
            &*limb
        };
        self.digits.iter().zip(limbs).map(values).collect()
    }

    /// Sets one `sum` modulo one prime, to the products of some `pairs` plus any part that is `staying`.
    fn set_sum<'limb>(
        &self,
        index: usize,
        pairs: impl Iterator<Item = [&'limb [f64]; 2]>,
        staying: Option<&Poly<Values>>,
        sum: &mut [f64],
    ) {
        let ring = &self.mask.ring;
        let prime = ring.prime(index);
        let start = match staying.filter(|own| own.basis().contains(index)) {
            Some(own) if (own.basis() & self.special).is_empty() => {
                let raised = [(own.limb(index), ring.product(self.special, prime))];
                ring.0.isa.combine(prime, 0, raised, sum);
                Start::Output
            }
            Some(own) => Start::From(own.limb(index)),
            None => Start::Zero,
        };
        ring.0.isa.sum_products(prime, start, pairs, sum);
    }
}
