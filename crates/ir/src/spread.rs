//! The layouts of values in the coefficients, modulo primes.

use cipherblas_base::limits;
use serde::{Deserialize, Serialize};

/// How a block of a matrix is spread over the coefficients of ciphertexts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Spread {
    /// One ciphertext, with entry (i, j) at X^(i·steps\[0\] + j·steps\[1\]).
    Powers { span: [usize; 2], steps: [isize; 2] },
    /// The 2N ciphertexts of the RGSW form of N×N entries or of their transpose, whose P is the
    /// last `primes` of the chain.
    Rgsw { primes: usize, transposed: bool },
    /// A column through as many matrices as a subring has slots, in a product with this many
    /// `rows`. A right factor's has a ciphertext for each of its `inner` rows.
    Batch { rows: usize, inner: Option<usize> },
    /// As `Powers`, for a stack whose matrices have this many `rows`. Each starts a new row of blocks.
    Stack {
        span: [usize; 2],
        steps: [isize; 2],
        rows: usize,
    },
    /// One ciphertext with `counts` tiles of this `span`, which start at neighbouring multiples of `gap`.
    Merged {
        span: [usize; 2],
        steps: [isize; 2],
        counts: [usize; 2],
        gap: usize,
    },
}

impl Spread {
    /// How these ciphertexts read as a block of the transpose. A stack or a result has none.
    pub fn transposed(self) -> Self {
        match self {
            Self::Powers { span, steps } => Self::Powers {
                span: [span[1], span[0]],
                steps: [steps[1], steps[0]],
            },
            Self::Rgsw { primes, transposed } => Self::Rgsw {
                primes,
                transposed: !transposed,
            },
            Self::Batch { .. } | Self::Stack { .. } | Self::Merged { .. } => self,
        }
    }

    /// The rows and columns of a block.
    pub fn span(self, degree: usize) -> [usize; 2] {
        match self {
            Self::Powers { span, .. } | Self::Stack { span, .. } => span,
            Self::Merged { span, counts, .. } => [span[0] * counts[0], span[1] * counts[1]],
            Self::Rgsw { .. } => [degree; 2],
            Self::Batch { rows, inner } => [
                degree / (2 * rows.next_power_of_two()) * inner.unwrap_or(rows),
                1,
            ],
        }
    }

    /// The ciphertexts of a block.
    pub fn each(self, degree: usize) -> usize {
        match self {
            Self::Powers { .. } | Self::Stack { .. } | Self::Merged { .. } => 1,
            Self::Rgsw { .. } => 2 * degree,
            Self::Batch { inner, .. } => inner.unwrap_or(1),
        }
    }

    /// The rows and columns of blocks in a matrix of this shape.
    pub fn blocks(self, degree: usize, shape: [usize; 2]) -> [usize; 2] {
        let span = self.span(degree);
        let rows = if let Self::Stack { rows, .. } = self {
            rows
        } else {
            shape[0]
        };
        [
            shape[0] / rows * rows.div_ceil(span[0]),
            shape[1].div_ceil(span[1]),
        ]
    }

    /// The ciphertexts of such a matrix.
    pub fn count(self, degree: usize, shape: [usize; 2]) -> u64 {
        limits::entries(&self.blocks(degree, shape)).saturating_mul(self.each(degree) as u64)
    }
}
