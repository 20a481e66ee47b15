//! Where the entries of a layer lie.
//!
//! A ciphertext has `columns` slots for each of its rows, row after row, and a wide layer has several ciphertexts. With
//! one column, a map is a GEMM. With all slots for one row, a narrow layer repeats, so that rotations wrap around it.

use cipherblas_ir::Stagger;
use cipherblas_rlwe::real::Diagonals;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub degree: usize,
    pub columns: usize,
}

impl Geometry {
    /// `None` unless the `columns` are a power of two that fits.
    pub fn new(degree: usize, columns: usize) -> Option<Self> {
        (columns.is_power_of_two() && columns <= degree).then_some(Self { degree, columns })
    }

    /// The rows in one ciphertext.
    pub fn rows(self) -> usize {
        self.degree / self.columns
    }

    /// The slots for one row of a layer of this `width`, in each of its ciphertexts.
    pub fn period(self, width: usize) -> usize {
        if self.rows() == 1 {
            width.next_power_of_two().min(self.degree)
        } else {
            self.columns
        }
    }

    pub fn ciphertexts(self, width: usize) -> usize {
        width.div_ceil(self.columns)
    }

    /// The slots for one row in all of those, the spare ones included.
    pub fn slots(self, width: usize) -> usize {
        self.period(width) * self.ciphertexts(width)
    }

    /// The period of a plaintext that is the same in every row of such a layer.
    pub fn plain_period(self, width: usize) -> usize {
        if self.columns == 1 {
            1
        } else {
            self.period(width).max(Diagonals::LEAST_PERIOD)
        }
    }

    /// This many `copies` of an input, for a map between these `widths`. `None` unless there are several, which fit into
    /// one ciphertext and share out the diagonals evenly.
    pub fn stagger(self, widths: [usize; 2], copies: usize) -> Option<Stagger> {
        let [from, to] = widths.map(|width| self.period(width));
        let period = from.max(to);
        let fits = copies.is_power_of_two()
            && (2..=from.min(to).min(self.degree / period)).contains(&copies);
        (fits && self.rows() == 1).then(|| Stagger {
            copies,
            period,
            step: from.min(to) / copies,
        })
    }

    /// The row and the entry that a `slot` of one `ciphertext` has. The entry may be past the `width`.
    pub fn place(self, width: usize, ciphertext: usize, slot: usize) -> [usize; 2] {
        [
            slot / self.columns,
            ciphertext * self.columns + slot % self.period(width),
        ]
    }
}
