//! Matrix products whose entries are ciphertexts or constants.

use cipherblas_base::parallel;

use super::{Poly, Values};

/// The shortest part of a limb that is worth a task of its own.
const LEAST_SHARE: usize = 512;

/// Adds Σ_t left(i, t)·right(j, t) to sum (i, j), where each side has `terms` entries in a row.
///
/// An entry is a polynomial in the secret, and `sums` has the A + B - 1 coefficients of each sum,
/// row after row. The factors have at least the sums' limbs. It runs on the current rayon pool.
pub fn add_tensor_sums<const A: usize, const B: usize>(
    terms: usize,
    left: &[[&Poly<Values>; A]],
    right: &[[&Poly<Values>; B]],
    sums: &mut [Poly<Values>],
) {
    let ring = sums[0].ring.clone();
    let basis = sums[0].basis();
    let share = ring.degree() / parallel::threads().next_power_of_two();
    let share = share.max(LEAST_SHARE).min(ring.degree());
    let starts = |index| {
        (0..ring.degree())
            .step_by(share)
            .map(move |start| (index, start))
    };
    let mut tasks: Vec<_> = basis
        .iter()
        .flat_map(starts)
        .map(|at| (at, Vec::new()))
        .collect();
    for sum in sums {
        let pieces = sum.buffer.chunks_exact_mut(share);
        tasks
            .iter_mut()
            .zip(pieces)
            .for_each(|((_, sums), piece)| sums.push(piece));
    }
    parallel::for_each(tasks, |((index, start), mut sums)| {
        let left = pieces(left, index, start, share);
        let right = pieces(right, index, start, share);
        ring.0
            .isa
            .tensor_sums(ring.prime(index), terms, &left, &right, &mut sums);
    });
}

fn pieces<'a, const PARTS: usize>(
    entries: &[[&'a Poly<Values>; PARTS]],
    index: usize,
    start: usize,
    len: usize,
) -> Vec<[&'a [f64]; PARTS]> {
    entries
        .iter()
        .map(|entry| entry.map(|part| &part.limb(index)[start..][..len]))
        .collect()
}
