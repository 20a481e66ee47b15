//! Convolutions as sparse matrices, to be prepared as [`Weights`](crate::Weights).
//!
//! Each column of the encrypted operand is one signal, or one image row by row. The kernel is
//! flipped, as in `numpy.convolve`. Reverse it first for the cross-correlation of neural networks.

use cipherblas_base::{Error, Result, limits};
use cipherblas_cussen::Matrix;
use ndarray::{ArrayView2, Axis, aview1};

use crate::error::matrix_error;

/// Entries of a convolution's matrix that are not zero.
const MOST_ENTRIES: u64 = 1 << 28;

/// Which outputs a convolution has, for a signal of length n and a kernel of length k ≤ n.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// All n + k - 1, with zeros around the signal. Here alone the kernel may be the longer one.
    Full,
    /// The middle n of those.
    Same,
    /// The n - k + 1 that need no zeros.
    Valid,
    /// n, with the signal repeating.
    Circular,
}

impl Mode {
    /// The first output among all n + k - 1, and the number of outputs.
    fn outputs(self, signal: usize, kernel: usize) -> (usize, usize) {
        match self {
            Self::Full => (0, signal + kernel - 1),
            Self::Same => ((kernel - 1) / 2, signal),
            Self::Valid => (kernel - 1, signal - kernel + 1),
            Self::Circular => (0, signal),
        }
    }

    /// The sample that this tap of the kernel takes for this output.
    fn sample(self, signal: usize, output: usize, tap: usize) -> Option<usize> {
        match self {
            Self::Circular => Some((output + signal - tap) % signal),
            _ => output.checked_sub(tap).filter(|&sample| sample < signal),
        }
    }
}

/// The matrix that convolves signals of length `len` with `kernel`.
pub fn matrix_1d(kernel: &[i64], len: usize, mode: Mode) -> Result<Matrix> {
    Ok(matrix_2d(aview1(kernel).insert_axis(Axis(0)), [1, len], mode)?.0)
}

/// The matrix that convolves images of this shape with `kernel`, and the shape of its outputs.
///
/// # Errors
///
/// [`Error::Invalid`] if the kernel or the image is empty, or the kernel is the larger one in any
/// mode but [`Mode::Full`]. [`Error::Limit`] if the samples times the taps pass 2^28.
pub fn matrix_2d(
    kernel: ArrayView2<i64>,
    image: [usize; 2],
    mode: Mode,
) -> Result<(Matrix, [usize; 2])> {
    let fits = |axis: usize| mode == Mode::Full || kernel.shape()[axis] <= image[axis];
    if kernel.is_empty() || image.contains(&0) || !(fits(0) && fits(1)) {
        return Err(Error::Invalid(
            "the kernel and the signal must not be empty, and only a full convolution takes a \
             kernel that is longer than the signal"
                .into(),
        ));
    }
    let entries = limits::entries(&[image[0], image[1], kernel.len()]);
    limits::check(
        "the number of samples times the number of taps",
        entries,
        MOST_ENTRIES,
    )?;

    let [(top, height), (left, width)] =
        [0, 1].map(|axis| mode.outputs(image[axis], kernel.shape()[axis]));
    let row = |output: usize| {
        let entry = |((down, across), &weight): ((usize, usize), &i64)| {
            let row = mode.sample(image[0], top + output / width, down)?;
            Some((
                row * image[1] + mode.sample(image[1], left + output % width, across)?,
                weight,
            ))
        };
        let mut entries: Vec<_> = kernel.indexed_iter().filter_map(entry).collect();
        entries.sort_unstable();
        entries
    };
    let matrix = Matrix::from_rows([height * width, image[0] * image[1]], row);
    Ok((matrix.map_err(matrix_error)?, [height, width]))
}
