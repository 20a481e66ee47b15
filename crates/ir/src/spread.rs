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
}

impl Spread {
    /// How these ciphertexts read as a block of the transpose. A stack has none.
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
            Self::Batch { .. } => self,
        }
    }

    /// The rows and columns of a block.
    pub fn span(self, degree: usize) -> [usize; 2] {
        match self {
            Self::Powers { span, .. } => span,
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
            Self::Powers { .. } => 1,
            Self::Rgsw { .. } => 2 * degree,
            Self::Batch { inner, .. } => inner.unwrap_or(1),
        }
    }

    /// The rows and columns of blocks in a matrix of this shape.
    pub fn blocks(self, degree: usize, shape: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| shape[axis].div_ceil(self.span(degree)[axis]))
    }

    /// The ciphertexts of such a matrix.
    pub fn count(self, degree: usize, shape: [usize; 2]) -> u64 {
        limits::entries(&self.blocks(degree, shape)).saturating_mul(self.each(degree) as u64)
    }
}
