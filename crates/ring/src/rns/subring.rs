//! Matrices of constants that are polynomials in X^r. Each takes 1/r of a polynomial's memory.

use std::io;

use cipherblas_base::parallel;
use cipherblas_kernels::{ArrayReader, ArrayWriter, Modulus, Ntt, SUBRING_GROUP, Storage};

use super::{Basis, Pair, Poly, Rns};

/// A matrix of such constants, transformed.
pub struct SubringMatrix {
    ring: Rns,
    basis: Basis,
    /// Terms and sums.
    shape: [usize; 2],
    repeat: usize,
    /// For each prime, as [`subring_sums`](cipherblas_kernels::Isa::subring_sums) reads them.
    limbs: Vec<Storage<[f64; SUBRING_GROUP]>>,
}

impl SubringMatrix {
    /// From this r on, equal values of a transform are neighbours. The subring's degree is at
    /// least this too.
    pub const LEAST_REPEAT: usize = 16;

    /// `entry` sets the whole coefficients, in X^`repeat`, of the constant for one term and one
    /// sum. They start as zeros, and stay below 2^`bits`. It runs on the current rayon pool.
    pub fn new(
        (ring, basis): (&Rns, Basis),
        shape @ [terms, sums]: [usize; 2],
        (repeat, bits): (usize, u32),
        entry: impl Fn([usize; 2], &mut [f64]) + Sync,
    ) -> Self {
        let isa = ring.0.isa;
        let small = ring.degree() / repeat;
        let groups = sums.div_ceil(SUBRING_GROUP);
        // The value at ψ^e is the subring's value at (ψ^r)^e.
        let places = |half: usize| {
            (
                Ntt::position(ring.degree(), 2 * half + 1) / repeat,
                Ntt::position(small, 2 * half + 1),
            )
        };
        let places: Vec<_> = (0..small).map(places).collect();
        let transforms: Vec<(Modulus, Ntt)> = basis
            .iter()
            .map(|at| (ring.prime(at), ring.transform(small, at)))
            .collect();

        let zeros = |_| vec![[0.0; SUBRING_GROUP]; small * groups * terms];
        let mut limbs: Vec<_> = basis.iter().map(zeros).collect();
        let mut tasks: Vec<Vec<_>> = (0..groups).map(|_| Vec::new()).collect();
        for run in limbs
            .iter_mut()
            .flat_map(|limb| limb.chunks_mut(groups * terms))
        {
            tasks
                .iter_mut()
                .zip(run.chunks_mut(terms))
                .for_each(|(task, piece)| task.push(piece));
        }
        parallel::for_each(tasks.into_iter().enumerate(), |(group, mut pieces)| {
            let mut integers = vec![0.0; small];
            let mut values = vec![0.0; small];
            let own = group * SUBRING_GROUP..sums.min((group + 1) * SUBRING_GROUP);
            for (term, sum) in (0..terms).flat_map(|term| own.clone().map(move |sum| (term, sum))) {
                integers.fill(0.0);
                entry([term, sum], &mut integers);
                for ((prime, ntt), runs) in transforms.iter().zip(pieces.chunks_mut(small)) {
                    isa.reduce(*prime, &integers, bits, &mut values);
                    ntt.forward(isa, &mut values);
                    places
                        .iter()
                        .for_each(|&(run, at)| runs[run][term][sum % SUBRING_GROUP] = values[at]);
                }
            }
        });
        Self {
            ring: ring.clone(),
            basis,
            shape,
            repeat,
            limbs: limbs.into_iter().map(Into::into).collect(),
        }
    }

    /// Writes it to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.shape)?;
        writer.value(self.repeat)?;
        self.limbs.iter().try_for_each(|limb| writer.array(limb))
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(ring: &Rns, basis: Basis, reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            ring: ring.clone(),
            basis,
            shape: reader.value()?,
            repeat: reader.value()?,
            limbs: basis
                .iter()
                .map(|_| reader.array())
                .collect::<io::Result<_>>()?,
        })
    }

    /// Terms and sums.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The sums for one pair of each term, on the current rayon pool.
    pub fn multiply(&self, pairs: &[&Pair]) -> Vec<Pair> {
        let ring = &self.ring;
        let degree = self.ring.degree();
        let unset = |_| [0; 2].map(|_| Poly::unset(ring, self.basis));
        let mut sums: Vec<Pair> = (0..self.shape[1]).map(unset).collect();
        let share = (degree / parallel::threads().next_power_of_two()).max(self.repeat);
        let constants = self
            .limbs
            .iter()
            .flat_map(|limb| limb.chunks(limb.len() / (degree / share)));
        let starts = self
            .basis
            .iter()
            .flat_map(|index| (0..degree).step_by(share).map(move |start| (index, start)));
        let mut tasks: Vec<_> = starts
            .zip(constants)
            .map(|task| (task, Vec::new()))
            .collect();
        for [body, mask] in &mut sums {
            let pieces = body
                .buffer
                .chunks_exact_mut(share)
                .zip(mask.buffer.chunks_exact_mut(share));
            tasks
                .iter_mut()
                .zip(pieces)
                .for_each(|((_, sums), pieces)| sums.push(pieces.into()));
        }
        parallel::for_each(tasks, |(((index, start), constants), mut sums)| {
            let pieces = pairs.iter().map(|pair| {
                pair.each_ref()
                    .map(|part| &part.limb(index)[start..][..share])
            });
            ring.0.isa.subring_sums(
                ring.prime(index),
                &Vec::from_iter(pieces),
                (constants, self.repeat),
                &mut sums,
            );
        });
        sums
    }
}

impl std::fmt::Debug for SubringMatrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SubringMatrix(..)")
    }
}
