//! Small discrete logarithms, by baby steps and giant steps. This is not constant-time.

use std::iter::successors;

use cipherblas_base::{Progress, Result, parallel};
use zeroize::Zeroizing;

use super::comb::Comb;
use super::curve::Curve;
use crate::cryptosystem::NOT_FOUND;

/// The most baby steps. Their table takes 16 MB.
const LARGEST_TABLE: u64 = 1 << 20;
/// The low bits of a table's entry hold its step plus one, so that an empty entry is zero.
const STEP_MASK: u64 = 2 * LARGEST_TABLE - 1;
/// Points that share one inversion when they are encoded.
const BATCH: usize = 256;

/// The number of baby steps that balances the giant steps for this many values up to `bound`.
pub(super) fn table_len(values: u64, bound: u64) -> u64 {
    let balanced = values.saturating_mul(bound).saturating_mul(2).isqrt();
    balanced
        .min(bound.saturating_add(1))
        .clamp(16, LARGEST_TABLE)
        .next_power_of_two()
}

/// The baby steps, and the giant steps at worst.
pub(crate) fn search_steps(values: u64, bound: u64) -> u64 {
    let len = table_len(values, bound);
    values
        .saturating_mul(2 * (bound / len + 1))
        .saturating_add(len)
}

/// A hash table of j·G for j from 0 up. It does not depend on any key.
pub(super) struct BabySteps<C: Curve> {
    /// Half are empty. The others hold the high bits of a point's digest above its step.
    entries: Vec<u64>,
    generator: Comb<C::Point>,
}

/// Eight bytes from each point's double. The first byte is left out, as it has fixed bits.
fn digests<C: Curve>(points: &[C::Point]) -> Vec<u64> {
    let digest = |point: &[u8]| {
        point[1..9]
            .iter()
            .fold(0, |digest, &byte| digest << 8 | u64::from(byte))
    };
    C::encode_doubles(points)
        .chunks(C::POINT_BYTES)
        .map(|point| digest(point) & !STEP_MASK)
        .collect()
}

impl<C: Curve> BabySteps<C> {
    /// `len` is a power of two, at most [`LARGEST_TABLE`].
    pub(super) fn new(len: u64, progress: &Progress) -> Result<Self> {
        let generator = Comb::new(C::generator(), u64::BITS);
        let batches = parallel::try_map((0..len as usize).step_by(BATCH), |first| {
            progress.advance(0)?;
            let start = generator.times_signed(first as i64, len);
            let steps = successors(Some(start), |&point| Some(point + C::generator()));
            Ok(digests::<C>(
                &steps.take(BATCH.min(len as usize)).collect::<Vec<_>>(),
            ))
        })?;
        let mut table = Self {
            entries: vec![0; 2 * len as usize],
            generator,
        };
        for (digest, step) in batches.into_iter().flatten().zip(1..) {
            let free = table.probe(digest).find(|&at| table.entries[at] == 0);
            table.entries[free.expect("half the table is empty")] = digest | step;
        }
        Ok(table)
    }

    pub(super) fn len(&self) -> u64 {
        self.entries.len() as u64 / 2
    }

    /// The places where a digest may be, in order.
    fn probe(&self, digest: u64) -> impl Iterator<Item = usize> + use<C> {
        let start = (digest >> 32) as usize;
        let len = self.entries.len();
        (0..len).map(move |offset| (start % len + offset) & (len - 1))
    }

    /// Every step with this digest. On P-256, a point's negative has the same one.
    fn steps_for(&self, digest: u64) -> impl Iterator<Item = i64> {
        let run = self
            .probe(digest)
            .map(|at| self.entries[at])
            .take_while(|&entry| entry != 0);
        run.filter(move |entry| entry & !STEP_MASK == digest)
            .map(|entry| (entry & STEP_MASK) as i64 - 1)
    }

    /// Finds each v with v·G = P and |v| ≤ `bound`, small ones first. If one point has none, its
    /// value is [`NOT_FOUND`].
    pub(super) fn search(
        &self,
        points: &[C::Point],
        bound: u64,
        values: &mut [i64],
        progress: &Progress,
    ) -> Result<()> {
        let len = self.len();
        let stride = self.generator.times_signed(len as i64, len);
        // After i giant steps, the first cursor tries the values from i·len up, and the second
        // those from -(i + 1)·len up.
        let mut cursors = Zeroizing::new(
            points
                .iter()
                .map(|&point| [point, point + stride])
                .collect::<Vec<_>>(),
        );
        let mut open: Vec<usize> = (0..points.len()).collect();
        let mut batch = Zeroizing::new(Vec::with_capacity(BATCH.max(2 * points.len())));
        values.fill(NOT_FOUND);
        let mut taken = 0;
        let needed = bound / len + 1;
        while taken < needed && !open.is_empty() {
            progress.advance(0)?;
            // As fewer searches stay open, each takes more steps, which keeps the batch full.
            let steps = ((BATCH / 2 / open.len()) as u64).clamp(1, needed - taken) as usize;
            batch.clear();
            for &index in &open {
                let [rising, falling] = &mut cursors[index];
                for _ in 0..steps {
                    batch.extend([*rising, *falling]);
                    (*rising, *falling) = (*rising - stride, *falling + stride);
                }
            }
            for (&index, digests) in open.iter().zip(digests::<C>(&batch).chunks(2 * steps)) {
                let starts = (taken as i64..).flat_map(|giant| [giant, -giant - 1]);
                let mut hits = digests.iter().zip(starts).flat_map(|(&digest, start)| {
                    self.steps_for(digest)
                        .map(move |step| start * len as i64 + step)
                });
                let confirmed = |&value: &i64| {
                    value.unsigned_abs() <= bound
                        && self.generator.times_signed(value, bound) == points[index]
                };
                values[index] = hits.find(confirmed).unwrap_or(NOT_FOUND);
            }
            open.retain(|&index| values[index] == NOT_FOUND);
            taken += steps as u64;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::{P256, Ristretto};
    use super::*;

    fn finds_exactly_the_range<C: Curve>(len: u64, bound: i64, values: &[i64]) {
        let times = |&value: &i64| {
            let point = C::generator() * value.unsigned_abs().into();
            if value < 0 { -point } else { point }
        };
        let table = BabySteps::<C>::new(len, &Progress::new()).unwrap();
        for values in [values].into_iter().chain(values.chunks(3)) {
            let points = values.iter().map(times).collect::<Vec<_>>();
            let mut found = vec![0; values.len()];
            table
                .search(&points, bound as u64, &mut found, &Progress::new())
                .unwrap();
            let want = values.iter().map(|&value| {
                if value.abs() <= bound {
                    value
                } else {
                    NOT_FOUND
                }
            });
            assert_eq!(found, want.collect::<Vec<_>>());
        }
    }

    #[test]
    fn every_value_in_range_is_found_and_no_other() {
        let all: Vec<i64> = (-130..=130).collect();
        let edges = [
            0,
            1,
            511,
            512,
            1023,
            1024,
            1025,
            1 << 20,
            (1 << 20) + 1,
            1 << 50,
        ];
        let edges: Vec<i64> = edges.into_iter().flat_map(|edge| [edge, -edge]).collect();
        for (len, bound, values) in [
            (16, 100, &all),
            (16, 96, &all),
            (16, 0, &all),
            (1024, 1 << 20, &edges),
        ] {
            finds_exactly_the_range::<Ristretto>(len, bound, values);
            finds_exactly_the_range::<P256>(len, bound, values);
        }
    }
}
