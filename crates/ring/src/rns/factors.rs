//! Sums of products of constant polynomials with ciphertexts.

use std::io;

use cipherblas_base::parallel;
use cipherblas_kernels::{ArrayReader, ArrayWriter, InnerSum, compact, interleave};

use super::pool::Buffer;
use super::{Basis, Poly, Rns, Values};

/// The two polynomials of a ciphertext.
pub type Pair = [Poly<Values>; 2];

/// The constants of one sum, laid out for [`add_inner_sums`].
#[derive(Debug)]
pub struct Factors {
    pairs: Vec<u8>,
    buffer: Buffer,
}

impl Factors {
    /// Constant number j will multiply pair number `pairs[j]`.
    pub fn new(
        ring: &Rns,
        basis: Basis,
        pairs: Vec<u8>,
        constants: impl Iterator<Item = Poly<Values>>,
    ) -> Self {
        let limb_len = pairs.len() * ring.degree();
        let mut buffer = ring.0.pool.take(basis.len() * limb_len);
        for (place, constant) in constants.enumerate() {
            for (index, limb) in basis.iter().zip(buffer.chunks_exact_mut(limb_len)) {
                interleave(constant.limb(index), place, limb);
            }
        }
        Self { pairs, buffer }
    }

    /// Shrinks the constants to a quarter of their memory, if their slots repeat four times in a
    /// row.
    #[must_use]
    pub fn compacted(mut self, ring: &Rns) -> Self {
        let quarter = compact(&self.buffer, self.pairs.len()).map(|values| {
            let mut quarter = Buffer::zeros(self.buffer.len() / 4);
            quarter
                .iter_mut()
                .zip(values)
                .for_each(|(place, value)| *place = *value);
            quarter
        });
        if let Some(quarter) = quarter {
            ring.0
                .pool
                .give_back(std::mem::replace(&mut self.buffer, quarter));
        }
        self
    }

    /// Writes them to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.array(&self.pairs)?;
        writer.array(&self.buffer)
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            pairs: reader.array()?.to_vec(),
            buffer: Buffer::restore(reader)?,
        })
    }

    /// Gives the memory to the next constants that are made.
    pub fn recycle(self, ring: &Rns) {
        ring.0.pool.give_back(self.buffer);
    }
}

/// Adds to each sum its factors times the `pairs`, of which there are at most
/// [`MOST_PAIRS`](cipherblas_kernels::MOST_PAIRS). The pairs and the sums have one basis, which is a part of the one that the
/// factors were `made_for`. It runs on the current
/// rayon pool.
pub fn add_inner_sums<'a>(
    pairs: &[Pair],
    made_for: Basis,
    sums: impl Iterator<Item = (&'a Factors, &'a mut Pair)>,
) {
    let Some([first, _]) = pairs.first() else {
        return;
    };
    let ring = &first.ring;
    let basis = first.basis();
    let mut limbs: Vec<(usize, Vec<InnerSum>)> = basis.iter().map(|at| (at, Vec::new())).collect();
    for (Factors { pairs, buffer }, [bodies, masks]) in sums {
        let all = buffer
            .chunks_exact(buffer.len() / made_for.len())
            .zip(made_for.iter());
        let constants =
            all.filter_map(|(limb, prime)| basis.iter().any(|own| own == prime).then_some(limb));
        let parts = constants.zip(bodies.limbs_mut().zip(masks.limbs_mut()));
        for ((_, tasks), (constants, (body, mask))) in limbs.iter_mut().zip(parts) {
            tasks.push(InnerSum {
                pairs,
                constants,
                sums: [body.2, mask.2],
            });
        }
    }
    parallel::for_each(&mut limbs, |(index, tasks)| {
        let pairs: Vec<_> = pairs
            .iter()
            .map(|[body, mask]| [body.limb(*index), mask.limb(*index)])
            .collect();
        // Each share copies the pairs, so there are no more shares than threads.
        let share = tasks.len().div_ceil(parallel::threads()).max(1);
        let add = |tasks: &mut [InnerSum]| ring.0.isa.inner_sums(ring.prime(*index), &pairs, tasks);
        parallel::for_each(tasks.chunks_mut(share), add);
    });
}
