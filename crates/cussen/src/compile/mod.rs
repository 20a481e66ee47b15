//! Turns a plain matrix into a [`Program`].

mod bos_coster;
mod builder;
mod cussen;
mod tables;

use alloc::vec::Vec;

use builder::Builder;
pub use tables::full_table_operations;

use crate::{Matrix, Program, Schedule};

impl Schedule {
    /// The numbers worth subtracting from every entry first. The product is corrected afterwards
    /// by that number times the sum of the inputs.
    fn offsets(self, matrix: &Matrix) -> Vec<i64> {
        let (least, greatest) = matrix.range().into_inner();
        // Rounding up keeps every difference inside i64.
        let centre = ((i128::from(least) + i128::from(greatest) + 1) >> 1) as i64;
        let mut offsets = match self {
            Self::Table => Vec::from([least.min(0), least]),
            _ if matrix.fills_one_in(2) => Vec::from([0, centre]),
            _ => Vec::from([0]),
        };
        offsets.dedup();
        offsets
    }

    fn build(self, matrix: &Matrix, offset: i64, record: bool) -> Builder {
        let [rows, columns] = matrix.shape();
        let mut builder = Builder::new([rows, columns], record);
        let shifted = (offset != 0 && self != Self::Table).then(|| matrix.shifted(offset));
        match self {
            Self::Cussen => cussen::emit(&mut builder, shifted.as_ref().unwrap_or(matrix)),
            Self::BosCoster => bos_coster::emit(&mut builder, shifted.as_ref().unwrap_or(matrix)),
            Self::Table => tables::emit(&mut builder, matrix, offset),
        }
        if offset != 0 {
            let total = builder.allocate(1);
            (0..columns).for_each(|column| builder.add(total, builder.input(column), false));
            let correction = builder.multiple(total, offset.unsigned_abs());
            (0..rows).for_each(|row| builder.add(builder.output(row), correction, offset < 0));
        }
        builder
    }
}

impl Program {
    /// The program for `matrix` under this schedule.
    pub fn new(matrix: &Matrix, schedule: Schedule) -> Self {
        Self::cheapest_of(matrix, &[schedule])
    }

    /// Counts the operations of each schedule for `matrix`, and keeps the one with the fewest.
    pub fn cheapest(matrix: &Matrix) -> Self {
        // Tables look at every entry, and on a sparse matrix they never win.
        let all = [Schedule::Cussen, Schedule::BosCoster, Schedule::Table];
        Self::cheapest_of(
            matrix,
            if matrix.fills_one_in(8) {
                &all
            } else {
                &all[..2]
            },
        )
    }

    fn cheapest_of(matrix: &Matrix, schedules: &[Schedule]) -> Self {
        let with_offsets = |&schedule: &Schedule| {
            schedule
                .offsets(matrix)
                .into_iter()
                .map(move |offset| (schedule, offset))
        };
        let mut candidates: Vec<_> = schedules.iter().flat_map(with_offsets).collect();
        candidates.sort_by_cached_key(|&(schedule, offset)| {
            schedule.build(matrix, offset, false).operations
        });
        let (schedule, offset) = candidates[0];
        schedule.build(matrix, offset, true).finish(schedule)
    }
}
