//! Moves between a caller's array, in any memory order, and contiguous polynomials.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};
use zeroize::{DefaultIsZeroes, Zeroize};

/// Ciphertexts in one task. Sixteen columns of a row-major array fill two cache lines.
pub(crate) const PANEL_COLUMNS: usize = 16;

/// Copies in small tiles, which stay in cache when the two memory orders differ.
pub fn copy_tiled<T: Copy>(from: ArrayView2<T>, mut to: ArrayViewMut2<T>) {
    const TILE: usize = 128;
    for (from, mut to) in from
        .axis_chunks_iter(Axis(1), TILE)
        .zip(to.axis_chunks_iter_mut(Axis(1), TILE))
    {
        for (from, mut to) in from
            .axis_chunks_iter(Axis(0), TILE)
            .zip(to.axis_chunks_iter_mut(Axis(0), TILE))
        {
            to.assign(&from);
        }
    }
}

/// Column-major plaintext values of one task. They are wiped on drop.
pub(crate) struct Panel<T: DefaultIsZeroes> {
    len: usize,
    values: Array2<T>,
}

impl<T: DefaultIsZeroes> Panel<T> {
    /// Room for one task's share of `count` polynomials.
    pub(crate) fn new(len: usize, count: usize) -> Self {
        // The padding keeps columns of 2^k values from all falling into one cache set.
        Self {
            len,
            values: Array2::default((len + 8, count.min(PANEL_COLUMNS)).f()),
        }
    }

    pub(crate) fn column(&mut self, index: usize) -> &mut [T] {
        let column = self.values.column_mut(index).into_slice();
        &mut column.expect("the columns of a column-major array are contiguous")[..self.len]
    }

    pub(crate) fn leading(&mut self, count: usize) -> ArrayViewMut2<'_, T> {
        self.values.slice_mut(ndarray::s![..self.len, ..count])
    }
}

impl<T: DefaultIsZeroes> Drop for Panel<T> {
    fn drop(&mut self) {
        self.values
            .as_slice_memory_order_mut()
            .into_iter()
            .for_each(Zeroize::zeroize);
    }
}
