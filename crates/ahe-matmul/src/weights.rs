use std::fmt;

use cipherblas_ahe::{Batch, Bounds, Format};
use cipherblas_base::{Entropy, Error, Progress, Result, parallel};
use cipherblas_cussen::{Matrix, Program};
use ndarray::{ArrayView2, aview2};

use crate::Algorithm;
use crate::error::matrix_error;
use crate::kernel::Kernel;
use crate::product::Product;

/// A plain left factor, prepared once for any number of products under any keys and schemes.
///
/// For `x @ w`, encrypt the transpose of `x` and prepare the transpose of `w`. Products run on the
/// current rayon pool.
pub struct Weights {
    kernel: Kernel,
    shape: [usize; 2],
    largest_row_sum: u128,
    result_bound: Option<u64>,
}

impl Weights {
    /// Prepares a sparse or dense matrix.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] if an entry is outside the schoolbook's range, and [`Error::Limit`]
    /// if the matrix is too large for an algorithm that holds it densely.
    pub fn new(matrix: &Matrix, algorithm: Algorithm) -> Result<Self> {
        Ok(Self {
            kernel: Kernel::new(matrix, algorithm)?,
            shape: matrix.shape(),
            largest_row_sum: matrix.largest_row_sum(),
            result_bound: None,
        })
    }

    /// Prepares an array.
    pub fn dense(matrix: ArrayView2<i64>, algorithm: Algorithm) -> Result<Self> {
        let sparse = Matrix::from_fn(matrix.dim().into(), |row, column| matrix[[row, column]]);
        Self::new(&sparse.map_err(matrix_error)?, algorithm)
    }

    /// Vouches that no result, with its bias, is above `bound` in magnitude. Under Paillier, a
    /// result past the ciphertexts' capacity would silently spoil its neighbour.
    ///
    /// Without this, the weights are checked against the capacity, and a result states the capacity
    /// as its bound. That reveals nothing of them, but leaves no room to compute on with the result.
    #[must_use]
    pub fn with_result_bound(self, bound: u64) -> Self {
        Self {
            result_bound: Some(bound),
            ..self
        }
    }

    /// The program, with its schedule and its count, unless one of the paper's algorithms runs.
    pub fn program(&self) -> Option<&Program> {
        match &self.kernel {
            Kernel::Program(program) => Some(program),
            _ => None,
        }
    }

    /// The product, in ciphertexts that cannot be told from fresh ones.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the inner dimensions differ, and [`Error::Limit`] if the result's
    /// bound is above the input's capacity.
    pub fn multiply(
        &self,
        input: &Batch,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        self.multiply_add(input, aview2(&[[0]]), entropy, progress)
    }

    /// The product plus a `bias` that broadcasts to it, in ciphertexts that cannot be told from
    /// fresh ones.
    pub fn multiply_add(
        &self,
        input: &Batch,
        bias: ArrayView2<i64>,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let largest = bias.fold(0, |largest, entry| entry.unsigned_abs().max(largest));
        let result = self.begin(input, largest, progress)?;
        let bias = bias.broadcast(result.shape());
        let bias =
            bias.ok_or_else(|| Error::Invalid("the bias does not broadcast to the result".into()))?;
        // One fresh encryption both adds the bias and re-randomises. Its time depends on its
        // bound, so that is a public one.
        let bound = if largest == 0 {
            0
        } else {
            result.bounds().values()
        };
        let bounds = Bounds::new(bound, result.bounds().capacity())?;
        let mut encrypt = || input.key().encrypt(bias, bounds, entropy, progress);
        let threads = parallel::threads();
        if threads == 1 || result.row_ciphertexts() > 4 * threads {
            return self
                .finish(input, Some(&encrypt()?), result, progress)
                .map(Batch::marked_fresh);
        }
        // A row has too few strips to share out evenly, so the idle threads encrypt meanwhile.
        let (product, addend) =
            parallel::join(|| self.finish(input, None, result, progress), encrypt);
        product?
            .add_within(&addend?, result.bounds().values())
            .map(Batch::marked_fresh)
    }

    /// The product alone. Whoever has the input can test guesses of the weights against it, and
    /// can see a row of zeros. Use it for a value that stays with the server.
    pub fn multiply_without_rerandomising(
        &self,
        input: &Batch,
        progress: &Progress,
    ) -> Result<Batch> {
        self.finish(input, None, self.begin(input, 0, progress)?, progress)
    }

    /// Checks the input, and gives the format of the result.
    fn begin(&self, input: &Batch, bias: u64, progress: &Progress) -> Result<Format> {
        let [rows, inner] = self.shape;
        let format = input.format();
        if format.shape()[0] != inner {
            let found = format.shape()[0];
            return Err(Error::Invalid(format!(
                "the inner dimensions {inner} and {found} differ"
            )));
        }
        let product = self
            .largest_row_sum
            .saturating_mul(format.bounds().values().into());
        let safe = u64::try_from(product)
            .unwrap_or(u64::MAX)
            .saturating_add(bias);
        // A bound is public. This one is refused if it passes the capacity, and is otherwise that.
        let unrevealing = safe.max(format.bounds().capacity());
        let result = format.for_result(rows, self.result_bound.unwrap_or(unrevealing))?;
        progress.expect(rows * result.row_ciphertexts());
        Ok(result)
    }

    fn finish(
        &self,
        input: &Batch,
        addend: Option<&Batch>,
        result: Format,
        progress: &Progress,
    ) -> Result<Batch> {
        let product = Product {
            kernel: &self.kernel,
            input,
            addend,
            result,
            progress,
        };
        Batch::from_valid_bytes(input.key(), result, input.key().with_group(product)?)
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights")
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
