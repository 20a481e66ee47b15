//! The functions `sum`, `mean` and `conv2d`.

use cipherblas_base::{Result, limits};

use super::reader::{Array, Reader};
use super::syntax::{Kind, Node};
use crate::bounds::Shape;
use crate::graph::{Labels, Window, first, members, volume};

type Arguments = [(Option<String>, Node)];

/// The longest stride and the widest padding.
const LARGEST_STEP: i64 = 1 << 16;

impl Reader<'_> {
    pub(crate) fn call(&mut self, at: usize, function: &str, given: &Arguments) -> Result<Array> {
        let missing = |what: &str| format!("`{function}` needs {what}");
        match function {
            "sum" | "mean" => {
                let [array, axis, keep] = self.bind(function, ["a", "axis", "keepdims"], given)?;
                let array =
                    self.read(array.ok_or_else(|| self.invalid(at, missing("an array")))?)?;
                let axes = self.axes(axis, &array)?;
                let keep = self.flag(keep)?;
                let count = volume(&array.shape, axes);
                let sum = self.sum(array, axes, keep);
                let count = self.number(count);
                if function == "mean" {
                    self.divided(at, &sum, &count)
                } else {
                    Ok(sum)
                }
            }
            "conv2d" => {
                let [image, kernel, stride, padding] =
                    self.bind(function, ["input", "weight", "stride", "padding"], given)?;
                let arrays = image.zip(kernel);
                let (image, kernel) =
                    arrays.ok_or_else(|| self.invalid(at, missing("an image and a kernel")))?;
                let image = self.read(image)?;
                let kernel = self.read(kernel)?;
                self.convolution(
                    at,
                    image,
                    kernel,
                    [self.pair(stride, 1)?, self.pair(padding, 0)?],
                )
            }
            _ => Err(self.invalid(
                at,
                format_args!("unknown function `{function}`; there are sum, mean and conv2d"),
            )),
        }
    }

    /// Matches arguments to parameters as Python does.
    fn bind<'a, const COUNT: usize>(
        &self,
        function: &str,
        parameters: [&str; COUNT],
        given: &'a Arguments,
    ) -> Result<[Option<&'a Node>; COUNT]> {
        let mut bound = [None; COUNT];
        for (position, (keyword, value)) in given.iter().enumerate() {
            let place = match keyword {
                Some(keyword) => parameters.iter().position(|name| name == keyword),
                None => given[..position]
                    .iter()
                    .all(|(keyword, _)| keyword.is_none())
                    .then_some(position),
            };
            if place
                .and_then(|at| bound.get_mut(at))
                .is_none_or(|at| at.replace(value).is_some())
            {
                let all = parameters.join(", ");
                let message = format_args!("this argument has no place in {function}({all})");
                return Err(self.invalid(value.at, message));
            }
        }
        Ok(bound)
    }

    fn flag(&self, given: Option<&Node>) -> Result<bool> {
        match given.map(|node| (&node.kind, node.at)) {
            None => Ok(false),
            Some((Kind::Name(name), _)) if name == "True" || name == "true" => Ok(true),
            Some((Kind::Name(name), _)) if name == "False" || name == "false" => Ok(false),
            Some((_, at)) => Err(self.invalid(at, "keepdims is True or False")),
        }
    }

    fn axes(&self, given: Option<&Node>, array: &Array) -> Result<Labels> {
        let rank = array.shape.len() as i64;
        let Some(given) = given.filter(|argument| !argument.is_word(&["None"])) else {
            return Ok(first(array.shape.len()));
        };
        given.items().iter().try_fold(0, |axes: Labels, item| {
            let axis = item.integer().filter(|axis| (-rank..rank).contains(axis));
            let new = axis
                .map(|axis| 1 << axis.rem_euclid(rank))
                .filter(|new| axes & new == 0);
            new.map(|new| axes | new).ok_or_else(|| {
                let shape = Shape(&array.shape);
                let message =
                    format_args!("this is no axis of the shape {shape}, or is given twice");
                self.invalid(item.at, message)
            })
        })
    }

    /// One number for both axes of an image, or one for each. The default is also the least.
    fn pair(&self, given: Option<&Node>, least: i64) -> Result<[usize; 2]> {
        let Some(given) = given else {
            return Ok([least as usize; 2]);
        };
        let step = |item: &Node| {
            item.integer()
                .filter(|step| (least..=LARGEST_STEP).contains(step))
        };
        match given.items().iter().map(step).collect::<Vec<_>>()[..] {
            [Some(both)] => Ok([both as usize; 2]),
            [Some(down), Some(across)] => Ok([down as usize, across as usize]),
            _ => Err(self.invalid(
                given.at,
                format_args!("expected a whole number from {least} to {LARGEST_STEP}, or a pair"),
            )),
        }
    }

    fn sum(&mut self, array: Array, axes: Labels, keep: bool) -> Array {
        let rank = array.shape.len();
        let kept = first(array.shape.len()) & !axes;
        let sum = if rank == 2 && axes.is_power_of_two() {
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
        };
        if !keep {
            return sum;
        }
        let mut shape = vec![1; rank];
        members(kept)
            .zip(&sum.shape)
            .for_each(|(axis, &len)| shape[axis] = len);
        Array::new(
            sum.view.within(&Vec::from_iter(members(kept).map(Some))),
            shape,
        )
    }

    /// The cross-correlation that neural networks call a convolution.
    fn convolution(
        &mut self,
        at: usize,
        image: Array,
        kernel: Array,
        [stride, padding]: [[usize; 2]; 2],
    ) -> Result<Array> {
        let mismatch = |cause: &str| {
            let image = Shape(&image.shape);
            let kernel = Shape(&kernel.shape);
            self.invalid(
                at,
                format_args!("shape mismatch: conv2d of {image} with {kernel}: {cause}"),
            )
        };
        let (outputs, window) = match (&image.shape[..], &kernel.shape[..]) {
            (&[.., rows, columns], &[height, width]) if image.shape.len() <= 4 => {
                (None, [[rows, columns], [height, width]])
            }
            (
                &[own, rows, columns] | &[_, own, rows, columns],
                &[outputs, channels, height, width],
            ) => {
                if own != channels {
                    return Err(mismatch("their channels differ"));
                }
                (Some(outputs), [[rows, columns], [height, width]])
            }
            _ => {
                return Err(mismatch(
                    "a kernel HxW takes an image of two to four axes, and one OxCxHxW takes CxHxW or NxCxHxW",
                ));
            }
        };
        let window = Window {
            image: window[0],
            kernel: window[1],
            stride,
            padding,
        };
        if (0..2).any(|axis| window.kernel[axis] > window.padded()[axis]) {
            return Err(mismatch("the kernel is larger than the padded image"));
        }
        let rank = image.shape.len();
        let mut lens = window.shape(&image.shape);
        self.check(
            at,
            "the number of entries in all windows",
            limits::entries(&lens),
            limits::ENTRIES,
        )?;
        let mut windows = self.graph.windows(&image.shape, image.view, window);
        let mut labels = vec![Some(rank), Some(rank + 1)];
        if let Some(outputs) = outputs {
            // The image's channels become a summed label, and the kernel's take their place.
            windows.axes[rank - 3] = Some(lens.len());
            labels.splice(..0, [Some(rank - 3), Some(lens.len())]);
            lens.push(lens[rank - 3]);
            lens[rank - 3] = outputs;
        }
        let view = self
            .graph
            .product(&lens, first(rank), [windows, kernel.view.within(&labels)]);
        Ok(Array::new(view, lens[..rank].into()))
    }
}
