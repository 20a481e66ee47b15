//! Operations across many polynomials, which treat them as the lines of a matrix.

use cipherblas_base::{Progress, Result, parallel};
use cipherblas_kernels::{Ntt, prefetch};

use super::pool::Buffer;
use super::{Pair, Poly};

/// Positions that are transformed across the polynomials at once: two cache lines of each.
const POSITIONS: usize = 16;
/// Products in one task, between reports of progress.
const TASK_LINES: usize = 4096;

/// The first `rows` rows of a matrix product. Modulo prime i, `columns(i, t)` is column t of the
/// left factor, and `lines[t]` is row t of the right one. Only the first `width` numbers of each
/// row are computed, and the rest are zero or as they come. It runs on the current rayon pool.
pub fn outer_products<'a, F: Send + Sync>(
    columns: impl Fn(usize, usize) -> &'a [f64] + Sync,
    rows: usize,
    lines: &[&Poly<F>],
    width: usize,
    progress: &Progress,
) -> Result<Vec<Poly<F>>> {
    let ring = &lines[0].ring;
    let basis = lines[0].basis();
    let width = width.min(ring.degree()).next_multiple_of(8);
    let mut products = parallel::map(0..rows, |_| Poly::zero(ring, basis));
    let share = rows.div_ceil(parallel::threads()).min(TASK_LINES);
    progress.expect(rows * basis.len());
    parallel::try_for_each(
        products.chunks_mut(share).enumerate(),
        |(task, products)| {
            basis.iter().enumerate().try_for_each(|(place, index)| {
                let factors: Vec<_> = (0..lines.len())
                    .map(|at| &columns(index, at)[task * share..])
                    .collect();
                let vectors: Vec<_> = lines.iter().map(|line| line.limb(index)).collect();
                let sums = products
                    .iter_mut()
                    .map(|sum| &mut sum.buffer[place * ring.degree()..][..width]);
                ring.0.isa.residue_gemm(
                    ring.prime(index),
                    &vectors,
                    &factors,
                    &mut Vec::from_iter(sums),
                );
                progress.advance(products.len())
            })
        },
    )?;
    Ok(products)
}

/// Bae et al.'s Tweak, divided by N: pair t of N becomes Σ_i X^(i·g)·pair_i / N, for g = 2t + 1.
///
/// At the root ψ^e, that is the value at ψ^(e·g) of the polynomial whose coefficients are the
/// pairs' values. So it takes one transform for each position, on the current rayon pool.
pub fn tweak(pairs: &mut [Pair]) {
    across(pairs, true);
}

/// Reverses [`tweak`]. It only adds, so noise from in between grows by no more than √N.
pub fn untweak(pairs: &mut [Pair]) {
    across(pairs, false);
}

fn across(pairs: &mut [Pair], forward: bool) {
    let ring = pairs[0][0].ring.clone();
    let basis = pairs[0][0].basis();
    let isa = ring.0.isa;
    let degree = ring.degree();
    assert_eq!(pairs.len(), degree);
    let places: Vec<_> = (0..degree)
        .map(|half| Ntt::position(degree, 2 * half + 1) as u16)
        .collect();
    let mut exponents = vec![0; degree];
    places
        .iter()
        .enumerate()
        .for_each(|(half, &place)| exponents[usize::from(place)] = 2 * half + 1);

    let share = (degree / parallel::threads().next_power_of_two()).max(POSITIONS);
    let starts = |index| (0..degree).step_by(share).map(move |start| (index, start));
    let planes = basis.iter().chain(basis.iter()).flat_map(starts);
    let mut tasks: Vec<_> = planes.map(|at| (at, Vec::with_capacity(degree))).collect();
    for [body, mask] in pairs {
        let pieces = body
            .buffer
            .chunks_exact_mut(share)
            .chain(mask.buffer.chunks_exact_mut(share));
        tasks
            .iter_mut()
            .zip(pieces)
            .for_each(|((_, all), piece)| all.push(piece));
    }
    parallel::for_each(tasks, |((index, start), mut pieces)| {
        let prime = ring.prime(index);
        let ntt = ring.ntt(index);
        let factor = if forward {
            prime.invert(degree as u64)
        } else {
            degree as u64
        };
        // The padding keeps the rows from all falling into one cache set.
        let mut rows = Buffer::zeros(POSITIONS * (degree + 8));
        let mut values = Buffer::zeros(degree);
        for first in (0..share).step_by(POSITIONS) {
            exchange(&mut pieces, first, &mut rows, |piece, row| *row = *piece);
            for (row, exponent) in rows
                .chunks_exact_mut(degree + 8)
                .zip(&exponents[start + first..])
            {
                let row = &mut row[..degree];
                let place = |half: usize| {
                    usize::from(places[(half * exponent + exponent / 2) & (degree - 1)])
                };
                if forward {
                    isa.combine(prime, 0, [(&*row, factor)], &mut values);
                    ntt.forward(isa, &mut values);
                    row.iter_mut()
                        .enumerate()
                        .for_each(|(half, out)| *out = values[place(half)]);
                } else {
                    row.iter()
                        .enumerate()
                        .for_each(|(half, &value)| values[place(half)] = value);
                    ntt.inverse(isa, &mut values);
                    isa.combine(prime, 0, [(&*values, factor)], row);
                }
            }
            exchange(&mut pieces, first, &mut rows, |piece, row| *piece = *row);
        }
    });
}

/// Visits position `first + p` of piece i together with entry i of row p.
fn exchange(
    pieces: &mut [&mut [f64]],
    first: usize,
    rows: &mut [f64],
    visit: impl Fn(&mut f64, &mut f64),
) {
    /// How many pieces ahead the loads start.
    const LEAD: usize = 12;
    let stride = rows.len() / POSITIONS;
    for at in 0..pieces.len() {
        if let Some(later) = pieces.get(at + LEAD) {
            prefetch(&later[first..first + POSITIONS]);
        }
        for (position, value) in pieces[at][first..first + POSITIONS].iter_mut().enumerate() {
            visit(value, &mut rows[position * stride + at]);
        }
    }
}
