//! Subset-sum tables: the method of the Four Russians, on each bit plane of the matrix.
//!
//! The inputs are cut into groups. Each row and plane takes from a group the one subset that its
//! bits select, and Horner's rule joins a row's planes. No table is stored: a depth-first walk
//! makes each subset's sum once, and adds it to all that take it while it is in cache.

use alloc::vec::Vec;
use core::ops::Range;

use super::builder::Builder;
use crate::Matrix;
use crate::program::Register;

const LARGEST_GROUP: usize = 14;
/// Rows are taken in blocks with at most this many sums, which bounds the working memory.
const MOST_SUMS: usize = 1 << 15;

/// Cuts the columns into nearly equal groups of at most `size`.
fn groups(columns: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let count = columns.div_ceil(size);
    let start = move |group: usize| group * (columns / count) + group.min(columns % count);
    (0..count).map(move |group| start(group)..start(group + 1))
}

/// The operations for a matrix of this shape with entries of `bits` bits, if no subset is skipped,
/// and the group size from 1 to 14 that makes them fewest.
pub fn full_table_operations([rows, columns]: [usize; 2], bits: u32) -> (u128, usize) {
    let operations = |size: usize| {
        let count = columns.div_ceil(size).max(1) as u128;
        let small = columns as u128 / count;
        let large_groups = columns as u128 % count;
        let table = |size: u128| (1 << size) - size - 1;
        let tables = large_groups * table(small + 1) + (count - large_groups) * table(small);
        let each_row = u128::from(bits) * (count - 1) + 2 * u128::from(bits.saturating_sub(1));
        (
            each_row.saturating_mul(rows as u128).saturating_add(tables),
            size,
        )
    };
    (1..=LARGEST_GROUP)
        .map(operations)
        .min()
        .unwrap_or_default()
}

/// Multiplies by `matrix` less `offset`, which must leave no entry negative.
pub(super) fn emit(builder: &mut Builder, matrix: &Matrix, offset: i64) {
    let [rows, columns] = matrix.shape();
    let planes = (u64::BITS - matrix.range().end().abs_diff(offset).leading_zeros()) as usize;
    if planes == 0 {
        return;
    }
    for block in groups(rows, MOST_SUMS / planes) {
        let (_, size) = full_table_operations([block.len(), columns], planes as u32);
        let mut entries: Vec<_> = block.clone().map(|row| matrix.dense_row(row)).collect();
        builder.scoped(|builder| {
            let sums = builder.allocate(block.len() * planes);
            let empty = builder.allocate(1);
            let mut takers = Vec::new();
            for group in groups(columns, size) {
                takers.clear();
                for (row, entries) in entries.iter_mut().enumerate() {
                    let subsets = &mut [0; u64::BITS as usize][..planes];
                    for value in entries
                        .take(group.len())
                        .map(|value| value.abs_diff(offset))
                    {
                        for (plane, subset) in subsets.iter_mut().enumerate() {
                            *subset = *subset << 1 | (value >> plane & 1) as u16;
                        }
                    }
                    takers.extend(
                        subsets
                            .iter()
                            .copied()
                            .zip(sums + (row * planes) as Register..),
                    );
                }
                takers.sort_unstable();
                walk(builder, empty, group, &takers);
            }
            for (index, row) in block.enumerate() {
                for plane in (0..planes).rev() {
                    builder.double(builder.output(row));
                    builder.add(
                        builder.output(row),
                        sums + (index * planes + plane) as Register,
                        false,
                    );
                }
            }
        });
    }
}

/// Serves `takers`, which are sorted subsets with the sums that take them. They agree on all
/// columns before `undecided`, whose chosen inputs add up to `sum`. The last column is bit 0.
fn walk(
    builder: &mut Builder,
    sum: Register,
    mut undecided: Range<usize>,
    takers: &[(u16, Register)],
) {
    let Some(column) = undecided.next() else {
        return takers
            .iter()
            .for_each(|&(_, taker)| builder.add(taker, sum, false));
    };
    let bit = 1 << undecided.len();
    let (without, with) = takers.split_at(takers.partition_point(|(subset, _)| subset & bit == 0));
    if !without.is_empty() {
        walk(builder, sum, undecided.clone(), without);
    }
    if !with.is_empty() {
        builder.scoped(|builder| {
            let larger = builder.sum(sum, builder.input(column));
            walk(builder, larger, undecided, with);
        });
    }
}
