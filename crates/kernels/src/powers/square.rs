//! Montgomery's arithmetic modulo n², with reductions only modulo n.
//!
//! A residue is a pair (a, b) that stands for a + b·n. Let R be the power of the digits' base just above n. Reducing a·c
//! modulo n finds the m and t for which a·c + m·n = t·R. So modulo n²,
//!
//! ```text
//! (a + b·n)(c + d·n) / R  =  t + n·(a·d + b·c - m) / R,
//! ```
//!
//! and the second part is one more reduction modulo n. A square thus takes four products as long as n, where the usual
//! way takes eight. All parts are signed and about n/2 at most, so nothing is ever subtracted conditionally.

use std::hint::black_box;
use std::mem::swap;

use super::digits::{DIGIT_BITS, Digits, GROUP};
use crate::Isa;
use crate::isa::dispatch;
use crate::lanes::{Lanes, Quad};

/// R has at least this many bits more than n, so a product of two parts is far below n·R.
const SPARE_BITS: usize = 16;
/// A column sums three products of numbers with up to this many digits, which stays below 511 terms.
const MOST_DIGITS: usize = 168;
/// The bits of the exponent that one multiplication takes in.
const WINDOW: usize = 4;

/// The parts a and b of four residues a + b·n.
type Pair = [Digits; 2];

/// The square of an odd n, which may be secret. Its copies are wiped on drop.
#[expect(missing_debug_implementations, reason = "it holds a secret")]
pub struct SquareModulus {
    isa: Isa,
    root_bytes: usize,
    /// n, in every lane.
    root: Digits,
    /// -1/n modulo R.
    inverse: Digits,
    /// R² modulo n², a product with which takes a residue to Montgomery's form.
    radix_squared: Pair,
}

/// The memory for one product.
struct Scratch {
    /// The columns of a·c, and those of the second part.
    columns: [Digits; 2],
    /// The low half of the columns that are being reduced.
    low: Digits,
    quotient_columns: Digits,
    /// The m of the last reduction.
    quotient: Digits,
}

fn digits_for(root_bytes: usize) -> usize {
    (8 * root_bytes + SPARE_BITS)
        .div_ceil(DIGIT_BITS)
        .next_multiple_of(GROUP)
}

/// The carried digits of up to four `numbers`, which are little-endian bytes.
fn from_bytes<'a>(len: usize, numbers: impl Iterator<Item = &'a [u8]>) -> Digits {
    let mut unsigned = Digits::zeros(len);
    for (lane, bytes) in numbers.enumerate() {
        unsigned.set_lane(lane, bytes);
    }
    let mut carried = Digits::zeros(len);
    carried.set_carried::<crate::lanes::portable::Four>(&unsigned, 0);
    carried
}

/// -1/`root` modulo R, by Newton's step x ← x·(2 + n·x). It doubles the right bits, of which x = 1 has one.
#[inline(always)]
fn negated_inverse<L: Lanes<Memory = Quad>>(root: &Digits) -> Digits {
    let len = root.len();
    let mut inverse = Digits::zeros(len);
    inverse.add_small(1.0);
    let mut columns = Digits::zeros(len);
    let mut step = Digits::zeros(len);
    for _ in 0..(len * DIGIT_BITS).next_power_of_two().ilog2() {
        columns.clear();
        columns.add_small(2.0);
        columns.add_product::<L>(0..len, [root, &inverse]);
        step.set_carried::<L>(&columns, 0);
        columns.clear();
        columns.add_product::<L>(0..len, [&inverse, &step]);
        inverse.set_carried::<L>(&columns, 0);
    }
    inverse
}

impl SquareModulus {
    /// The bases that [`raise`](Self::raise) takes in the time of one.
    pub const LANES: usize = 4;

    /// log2 of R, for an n of this many bytes.
    pub fn radix_bits(root_bytes: usize) -> u32 {
        (digits_for(root_bytes) * DIGIT_BITS) as u32
    }

    /// `root` is n, which is odd and at least 7, in at most 481 little-endian bytes. `radix_squared` is R² modulo n², written as
    /// [`raise`](Self::raise) writes a residue.
    pub fn new(isa: Isa, root: &[u8], radix_squared: &[u8]) -> Self {
        let isa = isa.with_four_lanes();
        let root_bytes = root.len();
        let len = digits_for(root_bytes);
        assert!(len <= MOST_DIGITS && radix_squared.len() == 2 * root_bytes);
        let in_every_lane = |bytes: &[u8]| from_bytes(len, [bytes; Self::LANES].into_iter());
        let root = in_every_lane(root);
        Self {
            isa,
            root_bytes,
            inverse: dispatch!(isa, L: Four => { negated_inverse::<L>(&root) }),
            root,
            radix_squared: <[_; 2]>::from(radix_squared.split_at(root_bytes)).map(in_every_lane),
        }
    }

    /// Raises each of the `residues` to a little-endian `exponent`. The time depends only on the lengths.
    ///
    /// A residue a + b·n is written as a and then b, each in as many little-endian bytes as n. In a result both are below n.
    pub fn raise(&self, residues: &mut [u8], exponent: &[u8]) {
        let size = self.root_bytes;
        assert!(residues.len().is_multiple_of(2 * size));
        for batch in residues.chunks_mut(Self::LANES * 2 * size) {
            let part = |which: usize| {
                from_bytes(self.root.len(), batch.chunks(size).skip(which).step_by(2))
            };
            let [low, high] = self.power(&[0, 1].map(part), exponent);
            for (lane, residue) in batch.chunks_mut(2 * size).enumerate() {
                let (low_bytes, high_bytes) = residue.split_at_mut(size);
                let borrow = low.write_lane(lane, 0, &self.root, low_bytes);
                high.write_lane(lane, borrow, &self.root, high_bytes);
            }
        }
    }

    fn zero(&self) -> Pair {
        [(); 2].map(|()| Digits::zeros(self.root.len()))
    }

    /// Left to right, with a fixed window.
    fn power(&self, base: &Pair, exponent: &[u8]) -> Pair {
        let len = self.root.len();
        let scratch = &mut Scratch {
            columns: [(); 2].map(|()| Digits::zeros(2 * len)),
            low: Digits::zeros(len),
            quotient_columns: Digits::zeros(len),
            quotient: Digits::zeros(len),
        };
        let mut one = self.zero();
        one[0].add_small(1.0);

        // Entry i is the i-th power, in Montgomery's form.
        let mut table = vec![one.clone(), base.clone()];
        for entry in &mut table {
            self.multiply(entry, Some(&self.radix_squared), scratch);
        }
        for at in 2..1 << WINDOW {
            let mut next = table[at - 1].clone();
            self.multiply(&mut next, Some(&table[1]), scratch);
            table.push(next);
        }

        let mut power = table[0].clone();
        let mut factor = self.zero();
        for window in exponent
            .iter()
            .rev()
            .flat_map(|byte| [byte >> WINDOW, byte % (1 << WINDOW)])
        {
            for _ in 0..WINDOW {
                self.multiply(&mut power, None, scratch);
            }
            self.look_up(&table, window, &mut factor);
            self.multiply(&mut power, Some(&factor), scratch);
        }
        self.multiply(&mut power, Some(&one), scratch);
        power
    }

    /// Copies out the entry at a secret `index`, as the sum of all entries times 0 or 1.
    fn look_up(&self, table: &[Pair], index: u8, found: &mut Pair) {
        found.iter_mut().for_each(Digits::clear);
        for (at, entry) in (0..).zip(table) {
            let is_sought = black_box(u32::from(index ^ at).wrapping_sub(1) >> 31);
            dispatch!(self.isa, L: Four => {
                for (sum, part) in found.iter_mut().zip(entry) {
                    sum.add_multiple::<L>(part, f64::from(is_sought));
                }
            });
        }
    }

    /// Multiplies `product` by the `factor`, or else by itself, and divides by R.
    fn multiply(&self, product: &mut Pair, factor: Option<&Pair>, scratch: &mut Scratch) {
        dispatch!(self.isa, L: Four => {
            let all = 0..2 * self.root.len();
            let [a, b] = &*product;
            let [c, d] = factor.unwrap_or(product);
            let [first, second] = &mut scratch.columns;
            first.clear();
            first.add_product::<L>(all.clone(), [a, c]);
            second.clear();
            second.add_product::<L>(all.clone(), [a, d]);
            if factor.is_some() {
                second.add_product::<L>(all, [b, c]);
            } else {
                second.double::<L>();
            }

            self.reduce::<L>(scratch, &mut product[0]);
            let [first, second] = &mut scratch.columns;
            second.add_multiple::<L>(&scratch.quotient, -1.0);
            swap(first, second);
            self.reduce::<L>(scratch, &mut product[1]);
        });
    }

    /// Adds the multiple of n to the first of the scratch's columns that makes them divisible by R, and divides.
    #[inline(always)]
    fn reduce<L: Lanes<Memory = Quad>>(&self, scratch: &mut Scratch, reduced: &mut Digits) {
        let len = self.root.len();
        let Scratch {
            columns: [columns, _],
            low,
            quotient_columns,
            quotient,
        } = scratch;
        low.set_carried::<L>(columns, 0);
        quotient_columns.clear();
        quotient_columns.add_product::<L>(0..len, [low, &self.inverse]);
        quotient.set_carried::<L>(quotient_columns, 0);
        // Of the low half, only its carry is needed.
        columns.add_product::<L>(len - GROUP..2 * len, [quotient, &self.root]);
        columns.carry_into::<L>(len);
        reduced.set_carried::<L>(columns, len);
    }
}
