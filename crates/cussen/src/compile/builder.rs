//! Writes a program. Schedules say what to add, and this keeps track of zeros and addends.

use alloc::vec;
use alloc::vec::Vec;

use crate::program::{Register, Step};
use crate::{Program, Schedule};

/// Prepared addends that are kept. This is enough for one table's inputs and its stack.
const ADDENDS: usize = 32;

pub(super) struct Builder {
    shape: [usize; 2],
    /// `None` when operations are only counted.
    steps: Option<Vec<Step>>,
    pub(super) operations: u64,
    /// A register that is not live stands for zero, so the first term of a sum costs nothing.
    live: Vec<bool>,
    /// The register that each addend was prepared from, unless it has changed since.
    prepared: [Option<Register>; ADDENDS],
    /// Registers from here on are free.
    top: usize,
}

impl Builder {
    pub(super) fn new([rows, columns]: [usize; 2], record: bool) -> Self {
        Self {
            shape: [rows, columns],
            steps: record.then(Vec::new),
            operations: 0,
            live: [vec![false; rows], vec![true; columns]].concat(),
            prepared: [None; ADDENDS],
            top: rows + columns,
        }
    }

    pub(super) fn output(&self, row: usize) -> Register {
        row as Register
    }

    pub(super) fn input(&self, column: usize) -> Register {
        (self.shape[0] + column) as Register
    }

    /// The first of `count` new registers that hold zero.
    pub(super) fn allocate(&mut self, count: usize) -> Register {
        let first = self.top;
        self.top += count;
        self.live.resize(self.live.len().max(self.top), false);
        self.live[first..self.top].fill(false);
        first as Register
    }

    /// Runs `work`, and then frees the registers that it allocated.
    pub(super) fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        let top = self.top;
        work(self);
        self.top = top;
    }

    fn emit(&mut self, step: Step) {
        if let Some(steps) = &mut self.steps {
            steps.push(step);
        }
    }

    fn write(&mut self, to: Register, step: Step) {
        self.live[to as usize] = true;
        self.prepared[to as usize % ADDENDS].take_if(|source| *source == to);
        self.emit(step);
    }

    /// `to += from`, or `to -= from` if `negative`.
    pub(super) fn add(&mut self, to: Register, from: Register, negative: bool) {
        if !self.live[from as usize] {
            return;
        }
        if !self.live[to as usize] {
            self.write(to, Step::Copy { to, from });
            if negative {
                self.emit(Step::Negate(to));
            }
            return;
        }
        let addend = (from as usize % ADDENDS) as u8;
        if self.prepared[usize::from(addend)].replace(from) != Some(from) {
            self.emit(Step::Prepare { addend, from });
        }
        self.operations += 1;
        self.write(
            to,
            if negative {
                Step::Subtract { to, addend }
            } else {
                Step::Add { to, addend }
            },
        );
    }

    pub(super) fn double(&mut self, at: Register) {
        if self.live[at as usize] {
            self.operations += 1;
            self.write(at, Step::Double(at));
        }
    }

    /// A new register that holds `one + other`.
    pub(super) fn sum(&mut self, one: Register, other: Register) -> Register {
        let sum = self.allocate(1);
        self.add(sum, one, false);
        self.add(sum, other, false);
        sum
    }

    /// A register that holds `scalar` times `from`. For 1, it is `from` itself.
    pub(super) fn multiple(&mut self, from: Register, scalar: u64) -> Register {
        if scalar == 1 {
            return from;
        }
        let product = self.allocate(1);
        let [plus, minus] = signed_digits(scalar);
        for position in (0..u128::BITS - plus.leading_zeros()).rev() {
            self.double(product);
            if (plus | minus) >> position & 1 == 1 {
                self.add(product, from, minus >> position & 1 == 1);
            }
        }
        product
    }

    pub(super) fn finish(mut self, schedule: Schedule) -> Program {
        for row in 0..self.shape[0] {
            if !self.live[row] {
                self.emit(Step::Zero(self.output(row)));
            }
        }
        let mut steps = self.steps.unwrap_or_default();
        steps.shrink_to_fit();
        let Self {
            shape, operations, ..
        } = self;
        Program {
            schedule,
            shape,
            registers: self.live.len(),
            addends: ADDENDS,
            operations,
            steps,
        }
    }
}

/// The operations in [`Builder::multiple`].
pub(super) fn multiple_cost(scalar: u64) -> u64 {
    digits_cost(signed_digits(scalar))
}

/// The digits +1 and -1 of the binary form or of the non-adjacent form, whichever is cheaper.
fn signed_digits(scalar: u64) -> [u128; 2] {
    let (once, thrice) = (u128::from(scalar), 3 * u128::from(scalar));
    let non_adjacent = [(thrice & !once) >> 1, (once & !thrice) >> 1];
    core::cmp::min_by_key([once, 0], non_adjacent, |&digits| digits_cost(digits))
}

fn digits_cost([plus, minus]: [u128; 2]) -> u64 {
    plus.checked_ilog2()
        .map_or(0, |doublings| doublings + (plus | minus).count_ones() - 1)
        .into()
}
