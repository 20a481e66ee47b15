//! Grids of vectors, and the parts of a plain matrix that they stand for.

use std::ops::Range;

use cipherblas_base::{Error, Result, limits, parallel};
use ndarray::{Array2, ArrayView2, Ix2, SliceInfo, SliceInfoElem, s};

/// Fills a grid on the current rayon pool.
pub(crate) fn try_from_fn<T: Send>(
    [rows, columns]: [usize; 2],
    entry: impl Fn((usize, usize)) -> Result<T> + Sync,
) -> Result<Array2<T>> {
    let entries = parallel::try_map(0..rows * columns, |at| entry((at / columns, at % columns)))?;
    Ok(Array2::from_shape_vec((rows, columns), entries).expect("every place is filled"))
}

/// Cuts `0..len` into the fewest pieces of at most `most`, as equal as they can be.
pub(crate) fn pieces(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = len.div_ceil(most.max(1));
    (0..count).map(move |piece| piece * len / count..(piece + 1) * len / count)
}

/// The number of blocks of size `span` along each axis.
pub(crate) fn counts(shape: [usize; 2], span: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|axis| shape[axis].div_ceil(span[axis]))
}

/// One of those blocks. Those at the edges may be smaller.
pub(crate) fn block(
    shape: [usize; 2],
    span: [usize; 2],
    (row, column): (usize, usize),
) -> SliceInfo<[SliceInfoElem; 2], Ix2, Ix2> {
    let range = |axis: usize, at: usize| at * span[axis]..shape[axis].min((at + 1) * span[axis]);
    s![range(0, row), range(1, column)]
}

/// Reads vectors as a grid, row after row.
pub(crate) fn arrange<V>(vectors: &[V], shape: [usize; 2]) -> Result<ArrayView2<'_, V>> {
    let found = vectors.len();
    let expected = shape[0] * shape[1];
    if found != expected {
        return Err(Error::Mismatch(format!(
            "this matrix takes {expected} vectors, not {found}"
        )));
    }
    Ok(ArrayView2::from_shape(shape, vectors).expect("the length fits"))
}

/// Refuses dimensions that are zero, or whose product passes the limit on entries.
pub(crate) fn check_dimensions(dimensions: &[usize]) -> Result<()> {
    if dimensions.contains(&0) {
        return Err(Error::Invalid(format!(
            "a dimension of {dimensions:?} is zero"
        )));
    }
    limits::check(
        "the number of entries",
        limits::entries(dimensions),
        limits::ENTRIES,
    )
}
