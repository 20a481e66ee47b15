//! Moving data between slots.

use std::collections::{BTreeMap, BTreeSet};

use cipherblas_base::{Error, Result, parallel};

use super::Evaluator;

/// The rotations that [`fold`] makes, in order.
pub(super) fn fold_steps(count: usize, width: isize) -> impl Iterator<Item = isize> {
    (0..count.ilog2()).rev().flat_map(move |bit| {
        let doubling = (count >> (bit + 1)) as isize * width;
        [Some(doubling), (count >> bit & 1 == 1).then_some(width)]
            .into_iter()
            .flatten()
    })
}

/// The sum of the rotations by j·`width`, for j below `count`.
///
/// It stands for the paper's Segsum (Algorithm 4), and with a negative width for its Repeat
/// (Algorithm 3). It follows the bits of `count` from the top, and so needs no mask.
pub(super) fn fold<E: Evaluator>(
    evaluator: &E,
    vector: &E::Vector,
    count: usize,
    width: isize,
) -> Result<E::Vector> {
    let mut sum = vector.clone();
    for bit in (0..count.ilog2()).rev() {
        let summed = (count >> (bit + 1)) as isize;
        sum = evaluator.add(&sum, 1.0, &evaluator.rotate(&sum, summed * width)?)?;
        if count >> bit & 1 == 1 {
            sum = evaluator.add(vector, 1.0, &evaluator.rotate(&sum, width)?)?;
        }
    }
    Ok(sum)
}

/// Fills each slot s of `moves` from slot s + offset and clears the others, in one level, by Halevi
/// and Shoup's baby and giant steps. There is at least one move.
pub(super) fn gather<E: Evaluator>(
    evaluator: &E,
    vector: &E::Vector,
    moves: impl Iterator<Item = (usize, isize)>,
) -> Result<E::Vector> {
    let mut diagonals = BTreeMap::<isize, Vec<usize>>::new();
    moves.for_each(|(slot, offset)| diagonals.entry(offset).or_default().push(slot));
    let giant = giant_step(&diagonals.keys().copied().collect::<Vec<_>>());

    let babies = BTreeSet::from_iter(diagonals.keys().map(|offset| offset.rem_euclid(giant)));
    let babies = Vec::from_iter(babies);
    let rotated: BTreeMap<_, _> = babies
        .iter()
        .zip(evaluator.rotations(vector, &babies)?)
        .collect();
    let diagonals = Vec::from_iter(diagonals);
    let groups = diagonals.chunk_by(|a, b| a.0.div_euclid(giant) == b.0.div_euclid(giant));
    let sums = parallel::map(groups, |group| {
        let shift = group[0].0.div_euclid(giant) * giant;
        let terms = group.iter().map(|(offset, slots)| {
            let before = |&slot: &usize| evaluator.cycle().wrap(slot as isize + shift);
            let slots: Vec<_> = slots.iter().map(before).collect();
            evaluator.select(&rotated[&(offset - shift)], &slots)
        });
        evaluator.rotate(&evaluator.sum(terms)?, shift)
    });
    evaluator.rescale(&evaluator.sum(sums.into_iter())?)
}

/// The giant step that leaves the fewest rotations for these offsets, which are in order.
fn giant_step(offsets: &[isize]) -> isize {
    let stride = offsets
        .iter()
        .fold(0, |stride, &offset| num_integer::gcd(stride, offset))
        .max(1);
    let span = (offsets[offsets.len() - 1] - offsets[0]) / stride + 1;
    let rotations = |&giant: &isize| {
        let parts = |offset: &isize| [offset.rem_euclid(giant), offset - offset.rem_euclid(giant)];
        offsets
            .iter()
            .flat_map(parts)
            .filter(|&part| part != 0)
            .collect::<BTreeSet<_>>()
            .len()
    };
    (1..=2 * span.isqrt())
        .map(|babies| babies * stride)
        .min_by_key(rotations)
        .unwrap_or(1)
}

/// LongRot, the paper's Algorithm 7. `segments` hold a sequence c of length `period`, ℓ entries
/// each. The result holds c\[(`start` + i) mod `period`\] for i below `len`, and then zeros.
///
/// It takes one level, and a rotation for each segment of the result and for each wrap.
pub fn long_rotate<E: Evaluator>(
    evaluator: &E,
    segments: &[E::Vector],
    period: usize,
    start: usize,
    len: usize,
) -> Result<Vec<E::Vector>> {
    let slots = evaluator.cycle().slots();
    crate::grid::check_dimensions(&[period])?;
    crate::grid::check_dimensions(&[len])?;
    if segments.len() != period.div_ceil(slots) {
        let expected = period.div_ceil(slots);
        let found = segments.len();
        return Err(Error::Mismatch(format!(
            "{period} entries take {expected} segments, not {found}"
        )));
    }
    let segment = |first: usize| {
        // Runs that move by the same distance share a rotation.
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        let mut filled = 0;
        let end = slots.min(len - first);
        while filled < end {
            let source = (start % period + first + filled) % period;
            let segment = &segments[source / slots];
            let offset = source % slots;
            let run = (end - filled).min(slots - offset).min(period - source);
            let masked = evaluator.select(segment, &Vec::from_iter(offset..offset + run));
            runs.entry((offset + slots - filled) % slots)
                .or_default()
                .push(masked);
            filled += run;
        }
        let moved = runs.into_iter().map(|(steps, runs)| {
            evaluator.rotate(&evaluator.sum(runs.into_iter())?, steps as isize)
        });
        evaluator.rescale(&evaluator.sum(moved)?)
    };
    parallel::try_map((0..len).step_by(slots), segment)
}
