//! Operands and results as slices with a shape, for programs that keep their numbers in another library's types.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::element::Element;
use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};

use crate::answer::Answer;
use crate::ciphertext::Ciphertext;
use crate::client::Client;

/// Views `values` as an operand of this `shape` whose last axis varies fastest, as in C, numpy and candle. It copies nothing.
///
/// ```
/// let x = cipherblas_runtime::row_major(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(x[[1, 0]], 4);
/// # Ok::<(), cipherblas_runtime::Error>(())
/// ```
///
/// # Errors
///
/// It refuses a slice that has more or fewer values than the shape has entries.
pub fn row_major<'a, T: Element>(values: &'a [T], shape: &[usize]) -> Result<ArrayViewD<'a, T>> {
    check_length(values.len(), shape)?;
    ArrayViewD::from_shape(IxDyn(shape), values).map_err(|_| too_long(shape))
}

/// Views `values` as an operand of this `shape` whose first axis varies fastest, as in Fortran and nalgebra. It copies nothing.
///
/// # Errors
///
/// It refuses a slice that has more or fewer values than the shape has entries.
pub fn column_major<'a, T: Element>(values: &'a [T], shape: &[usize]) -> Result<ArrayViewD<'a, T>> {
    check_length(values.len(), shape)?;
    ArrayViewD::from_shape(IxDyn(shape).f(), values).map_err(|_| too_long(shape))
}

/// ndarray would ignore the end of a slice that is too long.
fn check_length(length: usize, shape: &[usize]) -> Result<()> {
    let entries = limits::entries(shape);
    if entries != length as u64 {
        return Err(Error::Invalid(format!(
            "shape mismatch: {} has {entries} entries, but the slice has {length}",
            Shape(shape)
        )));
    }
    Ok(())
}

fn too_long(shape: &[usize]) -> Error {
    Error::Limit(format!("an axis of {} is too long", Shape(shape)))
}

fn flatten<T: Element>(array: ArrayD<T>) -> (Vec<T>, Vec<usize>) {
    let shape = array.shape().to_vec();
    (array.into_iter().collect(), shape)
}

impl Client {
    /// Decrypts a result into its entries in [row-major](row_major) order, and its shape.
    ///
    /// # Errors
    ///
    /// It refuses what [`decrypt`](Self::decrypt) does.
    pub fn decrypt_vec<T: Element>(&self, result: &Ciphertext) -> Result<(Vec<T>, Vec<usize>)> {
        self.decrypt(result).map(flatten)
    }
}

impl Answer {
    /// The result's entries in [row-major](row_major) order, and its shape.
    ///
    /// # Errors
    ///
    /// It refuses a type that cannot hold the entries.
    pub fn into_vec<T: Element>(self) -> Result<(Vec<T>, Vec<usize>)> {
        self.into_array().map(flatten)
    }
}
