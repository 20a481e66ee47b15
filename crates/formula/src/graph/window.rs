//! The windows of a convolution.

use cipherblas_base::limits;
use ndarray::{ArrayD, ArrayViewD, Axis, Slice};

/// How a kernel slides over the last two axes of an image, which has zeros around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub image: [usize; 2],
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

impl Window {
    pub fn padded(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.image[axis] + 2 * self.padding[axis])
    }

    /// Whether it can slide over an image of this shape.
    pub fn suits(&self, image: &[usize]) -> bool {
        let numbers = [self.image, self.kernel, self.stride, self.padding].concat();
        let fits = |axis: usize| {
            self.stride[axis] > 0 && (1..=self.padded()[axis]).contains(&self.kernel[axis])
        };
        numbers
            .iter()
            .all(|&number| number as u64 <= limits::ENTRIES)
            && image.ends_with(&self.image)
            && fits(0)
            && fits(1)
    }

    /// The shape of the windows of an image of this shape. The kernel must fit the padded image.
    pub fn shape(&self, image: &[usize]) -> Vec<usize> {
        let places = [0, 1].map(|at| (self.padded()[at] - self.kernel[at]) / self.stride[at] + 1);
        [&image[..image.len() - 2], &places, &self.kernel].concat()
    }

    /// Reverses [`shape`](Self::shape).
    pub fn image_shape(&self, windows: &[usize]) -> Vec<usize> {
        [&windows[..windows.len() - 4], &self.image].concat()
    }

    /// Copies out every window.
    pub fn cut<T: Clone>(&self, image: ArrayViewD<T>, zero: T) -> ArrayD<T> {
        let leading = image.ndim() - 2;
        let shape = self.shape(image.shape());
        let mut windows = ArrayD::from_elem(shape.clone(), zero);
        for inside in ndarray::indices(self.kernel)
            .into_iter()
            .map(<[usize; 2]>::from)
        {
            let mut from = image.view();
            let mut to = windows.view_mut();
            for axis in [1, 0] {
                // The places from `start` to `end` see the image itself, and not its padding.
                let stride = self.stride[axis];
                let padding = self.padding[axis];
                let reaching = |at: usize| at.saturating_sub(inside[axis]).div_ceil(stride);
                let end = reaching(padding + self.image[axis]).min(shape[leading + axis]);
                let start = reaching(padding).min(end);
                let first = if start < end {
                    start * stride + inside[axis] - padding
                } else {
                    0
                };
                let along = Axis(leading + axis);
                from.slice_axis_inplace(along, Slice::from(first..).step_by(stride as isize));
                from.slice_axis_inplace(along, Slice::from(..end - start));
                to.index_axis_inplace(Axis(leading + 2 + axis), inside[axis]);
                to.slice_axis_inplace(along, Slice::from(start..end));
            }
            to.assign(&from);
        }
        windows
    }
}
