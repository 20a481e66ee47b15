//! Bos and Coster's method, row by row: a·P + b·Q = (a mod b)·P + b·(Q + ⌊a/b⌋·P).
//!
//! Dividing, where the original subtracts, keeps one outlier from making the program huge.

use alloc::collections::BinaryHeap;

use super::builder::Builder;
use crate::Matrix;
use crate::program::Register;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    magnitude: u64,
    register: Register,
    negative: bool,
}

pub(super) fn emit(builder: &mut Builder, matrix: &Matrix) {
    let [rows, columns] = matrix.shape();
    let first_scratch = builder.input(columns);
    for row in 0..rows {
        let term = |(column, value): (usize, i64)| Term {
            magnitude: value.unsigned_abs(),
            register: builder.input(column),
            negative: value < 0,
        };
        let mut heap: BinaryHeap<_> = matrix.row(row).map(term).collect();
        builder.scoped(|builder| {
            while let Some(largest) = heap.pop() {
                let Some(mut next) = heap.peek_mut() else {
                    let total = builder.multiple(largest.register, largest.magnitude);
                    builder.add(builder.output(row), total, largest.negative);
                    break;
                };
                // Later rows need the inputs, so a term moves to scratch space before it changes.
                if next.register < first_scratch {
                    let copy = builder.allocate(1);
                    builder.add(copy, next.register, false);
                    next.register = copy;
                }
                builder.scoped(|builder| {
                    let part =
                        builder.multiple(largest.register, largest.magnitude / next.magnitude);
                    builder.add(next.register, part, largest.negative != next.negative);
                });
                let magnitude = largest.magnitude % next.magnitude;
                drop(next);
                heap.extend((magnitude > 0).then_some(Term {
                    magnitude,
                    ..largest
                }));
            }
        });
    }
}
