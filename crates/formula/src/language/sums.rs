//! The products that sum along axes or over windows.

use cipherblas_base::Result;
use cipherblas_ir::Selection;

use super::reader::{Array, Reader};
use super::skeleton::Sliding;
use crate::graph::{Labels, Op, first, members};

/// Up to this length, a mean is taken off by a matrix, which folds into the weights before it.
const LONGEST_CENTRING: usize = 1024;

impl Reader<'_> {
    pub(super) fn sum(&mut self, array: Array, axes: Labels) -> Array {
        let rank = array.shape.len();
        let kept = first(array.shape.len()) & !axes;
        if rank == 2 && axes.is_power_of_two() {
            // As a product with a vector, it can move to the cheapest place in a chain.
            let len = [array.shape[axes.ilog2() as usize]];
            let ones = Array::new(self.graph.ones(&len, 1), len.into());
            if axes == 1 {
                self.chained(ones, array)
            } else {
                self.chained(array, ones)
            }
        } else {
            let ones = self.graph.ones(&array.shape, axes);
            let view = self.graph.product(&array.shape, kept, [array.view, ones]);
            let place = |axis| members(kept).position(|own| own == axis);
            let shape = members(kept).map(|axis| array.shape[axis]).collect();
            Array::new(view.within(&Vec::from_iter((0..rank).map(place))), shape)
        }
    }

    /// An array less its mean along one axis.
    pub(super) fn centred(&mut self, at: usize, array: Array, axis: usize) -> Result<Array> {
        let rank = array.shape.len();
        let len = array.shape[axis];
        let count = self.number(-(len as f64));
        if len > LONGEST_CENTRING {
            let sums = self.sum(array.clone(), 1 << axis);
            let means = self.divided(at, &sums, &count)?;
            let labels = Vec::from_iter((0..rank).filter(|&own| own != axis).map(Some));
            let view = self
                .graph
                .add(&array.shape, [array.view, means.view.within(&labels)]);
            return Ok(Array::new(view, array.shape));
        }
        let identity = Array::new(self.graph.identity(len, [0, 1]), vec![len; 2]);
        let one = self.number(1.0);
        let share = self.divided(at, &one, &count)?;
        let matrix = self.added(&identity, &share);
        if axis + 1 == rank {
            return Ok(self.chained(array, matrix));
        }
        let labels =
            Vec::from_iter((0..rank).map(|own| Some(if own == axis { rank } else { own })));
        let sides = [
            array.view.within(&labels),
            matrix.view.within(&[Some(rank), Some(axis)]),
        ];
        let lens = [&array.shape[..], &[len]].concat();
        Ok(Array::new(
            self.graph.product(&lens, first(rank), sides),
            array.shape,
        ))
    }

    /// Replaces `count` axes, from `start` on, by others with these `lens`.
    pub(crate) fn selected(
        &mut self,
        array: &Array,
        [start, count]: [usize; 2],
        lens: &[usize],
        selection: Selection,
    ) -> Array {
        let old = &array.shape[start..start + count];
        let shape = [&array.shape[..start], lens, &array.shape[start + count..]].concat();
        let selection = self.graph.insert(
            Op::Selection(selection),
            &[lens, old].concat(),
            lens.len() + count,
        );

        let rank = shape.len();
        let new = start..start + lens.len();
        let summed = rank..rank + count;
        let labels = Vec::from_iter(
            (0..start)
                .chain(summed.clone())
                .chain(new.end..rank)
                .map(Some),
        );
        let sides = [
            array.view.within(&labels),
            selection.within(&Vec::from_iter(new.chain(summed).map(Some))),
        ];
        Array::new(
            self.graph
                .product(&[&shape, old].concat(), first(rank), sides),
            shape,
        )
    }

    /// The cross-correlation that neural networks call a convolution.
    pub(super) fn convolved(&mut self, image: &Array, kernel: &Array, sliding: Sliding) -> Array {
        let window = sliding.window(&image.shape, &kernel.shape);
        let rank = image.shape.len();
        let mut lens = window.shape(&image.shape);
        let mut windows = self.graph.windows(&image.shape, image.view.clone(), window);
        let mut labels = vec![Some(rank), Some(rank + 1)];
        if let [outputs, _, _, _] = kernel.shape[..] {
            // The image's channels become a summed label, and the kernel's take their place.
            windows.axes[rank - 3] = Some(lens.len());
            labels.splice(..0, [Some(rank - 3), Some(lens.len())]);
            lens.push(lens[rank - 3]);
            lens[rank - 3] = outputs;
        }
        let view = self
            .graph
            .product(&lens, first(rank), [windows, kernel.view.within(&labels)]);
        Array::new(view, lens[..rank].into())
    }
}
