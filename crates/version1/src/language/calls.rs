//! The functions `sum`, `mean` and `conv2d`.

use cipherblas_base::{Result, limits};
use cipherblas_formula::graph::{Labels, Window, first, members, volume};

use super::reader::{Array, Reader};
use super::syntax::{Kind, Node, unreadable};

type Arguments = [(Option<String>, Node)];

/// The longest stride and the widest padding.
const LARGEST_STEP: i64 = 1 << 16;

impl Reader<'_> {
    pub(crate) fn call(&mut self, function: &str, given: &Arguments) -> Result<Array> {
        match function {
            "sum" | "mean" => {
                let [array, axis, keep] = bind(["a", "axis", "keepdims"], given)?;
                let array = self.read(array.ok_or_else(unreadable)?)?;
                let axes = axes(axis, array.shape.len()).ok_or_else(unreadable)?;
                let keep = flag(keep).ok_or_else(unreadable)?;
                let count = volume(&array.shape, axes);
                let sum = self.sum(array, axes, keep);
                let count = self.number(count);
                if function == "mean" {
                    self.divided(&sum, &count)
                } else {
                    Ok(sum)
                }
            }
            "conv2d" => {
                let [image, kernel, stride, padding] =
                    bind(["input", "weight", "stride", "padding"], given)?;
                let image = self.read(image.ok_or_else(unreadable)?)?;
                let kernel = self.read(kernel.ok_or_else(unreadable)?)?;
                let steps = pair(stride, 1).zip(pair(padding, 0));
                let (stride, padding) = steps.ok_or_else(unreadable)?;
                self.convolution(image, kernel, stride, padding)
                    .ok_or_else(unreadable)
            }
            _ => Err(unreadable()),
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
        image: Array,
        kernel: Array,
        stride: [usize; 2],
        padding: [usize; 2],
    ) -> Option<Array> {
        let outputs = match (&image.shape[..], &kernel.shape[..]) {
            ([.., _, _], [_, _]) if image.shape.len() <= 4 => None,
            (&[own, _, _] | &[_, own, _, _], &[outputs, channels, _, _]) if own == channels => {
                Some(outputs)
            }
            _ => return None,
        };
        let window = Window {
            image: *image.shape.last_chunk()?,
            kernel: *kernel.shape.last_chunk()?,
            stride,
            padding,
        };
        window.suits(&image.shape).then_some(())?;
        let rank = image.shape.len();
        let mut lens = window.shape(&image.shape);
        (limits::entries(&lens) <= limits::ENTRIES).then_some(())?;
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
        Some(Array::new(view, lens[..rank].into()))
    }
}

/// Matches arguments to parameters as Python does.
fn bind<'a, const COUNT: usize>(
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
        let slot = place.and_then(|place| bound.get_mut(place));
        if slot.is_none_or(|slot| slot.replace(value).is_some()) {
            return Err(unreadable());
        }
    }
    Ok(bound)
}

fn flag(given: Option<&Node>) -> Option<bool> {
    match given.map(|node| &node.kind) {
        None => Some(false),
        Some(Kind::Name(name)) if name == "True" || name == "true" => Some(true),
        Some(Kind::Name(name)) if name == "False" || name == "false" => Some(false),
        Some(_) => None,
    }
}

fn axes(given: Option<&Node>, rank: usize) -> Option<Labels> {
    let is_none = |argument: &Node| matches!(&argument.kind, Kind::Name(name) if name == "None");
    let Some(given) = given.filter(|argument| !is_none(argument)) else {
        return Some(first(rank));
    };
    let rank = rank as i64;
    items(given).iter().try_fold(0, |axes: Labels, item| {
        let axis = item.integer().filter(|axis| (-rank..rank).contains(axis))?;
        let new = 1 << axis.rem_euclid(rank);
        (axes & new == 0).then_some(axes | new)
    })
}

/// One number for both axes of an image, or one for each. The default is also the least.
fn pair(given: Option<&Node>, least: i64) -> Option<[usize; 2]> {
    let Some(given) = given else {
        return Some([least as usize; 2]);
    };
    let step = |item: &Node| {
        item.integer()
            .filter(|step| (least..=LARGEST_STEP).contains(step))
    };
    match items(given) {
        [both] => Some([step(both)? as usize; 2]),
        [down, across] => Some([step(down)? as usize, step(across)? as usize]),
        _ => None,
    }
}

/// The items of a list, or the one that stands alone.
fn items(node: &Node) -> &[Node] {
    if let Kind::Tuple(items) = &node.kind {
        items
    } else {
        std::slice::from_ref(node)
    }
}
