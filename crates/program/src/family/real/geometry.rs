//! Where the entries of a layer lie.
//!
//! A ciphertext has `columns` slots for each of its rows, row after row, and a wide layer has several ciphertexts. With
//! one column, a map is a GEMM. With all slots for one row, a narrow layer repeats, so that rotations wrap around it.
//! A *span* is the number of positions that a layer's [placement](cipherblas_ir::Placement) takes.

use cipherblas_ir::Stagger;
use cipherblas_rlwe::levelled::Diagonals;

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

    /// The slots for one row of a layer of this `span`, in each of its ciphertexts.
    pub fn period(self, span: usize) -> usize {
        if self.rows() == 1 {
            span.next_power_of_two().min(self.degree)
        } else {
            self.columns
        }
    }

    pub fn ciphertexts(self, span: usize) -> usize {
        span.div_ceil(self.columns)
    }

    /// The slots for one row in all of those, the spare ones included.
    pub fn slots(self, span: usize) -> usize {
        self.period(span) * self.ciphertexts(span)
    }

    /// The period of a plaintext that is the same in every row of such a layer.
    pub fn plain_period(self, span: usize) -> usize {
        if self.columns == 1 {
            1
        } else {
            self.period(span).max(Diagonals::LEAST_PERIOD)
        }
    }

    /// This many `copies` of an input, for a map between these `spans`. `None` unless there are several, which fit into
    /// one ciphertext and share out the diagonals evenly.
    pub fn stagger(self, spans: [usize; 2], copies: usize) -> Option<Stagger> {
        let [from, to] = spans.map(|span| self.period(span));
        let period = from.max(to);
        let fits = copies.is_power_of_two()
            && (2..=from.min(to).min(self.degree / period)).contains(&copies);
        (fits && self.rows() == 1).then(|| Stagger {
            copies,
            period,
            step: from.min(to) / copies,
        })
    }

    /// The row and the position that a `slot` of one `ciphertext` has. The position may be past the `span`.
    pub fn place(self, span: usize, ciphertext: usize, slot: usize) -> [usize; 2] {
        [
            slot / self.columns,
            ciphertext * self.columns + slot % self.period(span),
        ]
    }
}
