//! The words that only move entries.

use cipherblas_base::Result;

use super::word::Word;
use crate::graph::volume;
use crate::language::syntax::{Kind, Node};
use crate::language::walk::Value;

impl<'a> Word<'a, '_> {
    pub(super) fn roll(&mut self) -> Result<Value> {
        let [array, shifts, axes] = self.bind(["a", "shift", "axis"])?;
        let shifts = self.run.needed(self.call, shifts, "a shift")?.items();
        let at = self.call.at;
        let mut value = self.array(array)?;
        let shape = self.run.shape(value);
        let axes = match axes {
            Some(axes) => axes
                .items()
                .iter()
                .map(|axis| self.run.axis(axis, &shape))
                .collect::<Result<_>>()?,
            None => {
                value = self.run.walk.flattened(at, value)?;
                vec![0]
            }
        };
        if shifts.len() != 1 && shifts.len() != axes.len() {
            return Err(self.invalid("`roll` needs one shift, or one for each axis"));
        }
        for (axis, shift) in axes.into_iter().zip(shifts.iter().cycle()) {
            let shift = self.run.whole(shift)?;
            value = self.run.walk.rolled(at, value, axis, shift)?;
        }
        self.run.walk.reshaped(at, value, &shape)
    }

    fn parts(&mut self, given: Option<&'a Node>) -> Result<Vec<Value>> {
        match given.map(|given| &given.kind) {
            Some(Kind::List(items) | Kind::Tuple(items)) if !items.is_empty() => {
                items.iter().map(|item| self.array(Some(item))).collect()
            }
            _ => Err(self.invalid(format_args!(
                "`{0}` needs a list of arrays, as in `{0}([x, y], 1)`",
                self.call.function
            ))),
        }
    }

    pub(super) fn concatenate(&mut self) -> Result<Value> {
        let [arrays, axis] = self.bind(["arrays", "axis"])?;
        let mut parts = self.parts(arrays)?;
        // The axis `None` is not the default one, but flattens every part.
        if axis.is_none() && self.call.given.len() == 2 {
            parts = parts
                .into_iter()
                .map(|part| self.run.walk.flattened(self.call.at, part))
                .collect::<Result<_>>()?;
        }
        let shape = self.run.shape(parts[0]);
        if shape.is_empty() {
            return Err(self.mismatch(parts[0], "needs an axis; use `stack`"));
        }
        let axis = axis.map_or(Ok(0), |axis| self.run.axis(axis, &shape))?;
        self.run.walk.concatenated(self.call.at, &parts, axis)
    }

    /// The place of a new axis in `value`.
    fn new_axis(&self, value: Value, given: &Node) -> Result<usize> {
        self.run
            .axis(given, &[&self.run.shape(value)[..], &[1]].concat())
    }

    pub(super) fn stack(&mut self) -> Result<Value> {
        let [arrays, axis] = self.bind(["arrays", "axis"])?;
        let parts = self.parts(arrays)?;
        let place = axis.map_or(Ok(0), |axis| self.new_axis(parts[0], axis))?;
        self.run.walk.stacked(self.call.at, &parts, place)
    }

    pub(super) fn expand_dims(&mut self) -> Result<Value> {
        let [array, axis] = self.bind(["a", "axis"])?;
        let value = self.array(array)?;
        let place = self.new_axis(value, self.run.needed(self.call, axis, "an axis")?)?;
        self.run.walk.with_axis(self.call.at, value, place)
    }

    pub(super) fn squeeze(&mut self) -> Result<Value> {
        let [array, axis] = self.bind(["a", "axis"])?;
        let value = self.array(array)?;
        let shape = self.run.shape(value);
        let axes = self.run.axes(axis, &shape)?;
        if axis.is_some() && volume(&shape, axes) > 1.0 {
            return Err(self.mismatch(value, "needs an axis of length 1"));
        }
        let from = Vec::from_iter(
            (0..shape.len())
                .filter(|&own| shape[own] > 1 || axes >> own & 1 == 0)
                .map(Some),
        );
        Ok(self.run.walk.moved(value, &from))
    }

    pub(super) fn flatten(&mut self) -> Result<Value> {
        let [array, start, end] = self.bind(["a", "start_dim", "end_dim"])?;
        let value = self.array(array)?;
        let shape = self.run.shape(value);
        let start = start.map_or(Ok(0), |start| self.run.axis(start, &shape))?;
        let end = end.map_or(Ok(shape.len()), |end| {
            self.run.axis(end, &shape).map(|last| last + 1)
        })?;
        if start >= end.max(1) {
            return Err(self.invalid("`end_dim` lies before `start_dim`"));
        }
        let joined = [
            &shape[..start],
            &[shape[start..end].iter().product()],
            &shape[end..],
        ]
        .concat();
        self.run.walk.reshaped(self.call.at, value, &joined)
    }

    /// The first argument, of a word whose others are a list of numbers under this `keyword`.
    fn array_before(&mut self, keywords: &[&str]) -> Result<Value> {
        let is_known = |(keyword, _): &&(Option<String>, Node)| {
            keyword
                .as_deref()
                .is_none_or(|keyword| keywords.contains(&keyword))
        };
        if let Some((_, unknown)) = self.call.given.iter().find(|argument| !is_known(argument)) {
            return Err(self.run.invalid(
                unknown.at,
                format_args!(
                    "this argument has no place in {}(a, {})",
                    self.call.function, keywords[0]
                ),
            ));
        }
        self.array(self.call.given.first().map(|(_, array)| array))
    }

    /// One length in a new shape, which may be that of an axis as in `x.shape[0]` or `x.size(0)`.
    fn length(&mut self, node: &'a Node) -> Result<i64> {
        let (array, axis) = match &node.kind {
            Kind::Index(inner, axes) => match (&inner.kind, &axes[..]) {
                (Kind::Attribute(array, name), [axis]) if name == "shape" => (&**array, axis),
                _ => return self.run.whole(node),
            },
            Kind::Method(name, given) if name == "size" && given.len() == 2 => {
                (&given[0].1, &given[1].1)
            }
            _ => return self.run.whole(node),
        };
        let value = self.array(Some(array))?;
        let shape = self.run.shape(value);
        Ok(shape[self.run.axis(axis, &shape)?] as i64)
    }

    pub(super) fn reshape(&mut self) -> Result<Value> {
        let value = self.array_before(&["shape", "newshape"])?;
        let lens = self
            .call
            .rest()
            .into_iter()
            .map(|len| self.length(len))
            .collect::<Result<Vec<_>>>()?;
        let entries: usize = self.run.shape(value).iter().product();
        let known = lens
            .iter()
            .filter(|&&len| len != -1)
            .try_fold(1usize, |known, &len| {
                known.checked_mul(usize::try_from(len).ok()?)
            });
        let open = lens.iter().filter(|&&len| len == -1).count();
        let rest = known
            .filter(|&known| known > 0 && entries.is_multiple_of(known))
            .map(|known| entries / known);
        let Some(rest) = rest.filter(|&rest| open == 1 || open == 0 && rest == 1) else {
            return Err(self.mismatch(
                value,
                &format!("has {entries} entries, which do not fill the shape {lens:?}"),
            ));
        };
        let shape = Vec::from_iter(lens.iter().map(|&len| usize::try_from(len).unwrap_or(rest)));
        self.run.walk.reshaped(self.call.at, value, &shape)
    }

    pub(super) fn swapaxes(&mut self) -> Result<Value> {
        let [array, one, other] = self.bind(["a", "axis1", "axis2"])?;
        let value = self.array(array)?;
        let shape = self.run.shape(value);
        let axis = |given| {
            self.run
                .axis(self.run.needed(self.call, given, "two axes")?, &shape)
        };
        let axes = [axis(one)?, axis(other)?];
        Ok(self.run.walk.swapped(value, axes))
    }

    /// numpy's takes all axes in their new order, and PyTorch's the two that it swaps.
    pub(super) fn transpose(&mut self) -> Result<Value> {
        let value = self.array_before(&["axes", "dims"])?;
        let shape = self.run.shape(value);
        let given = self.call.rest();
        if given.iter().all(|axis| self.run.is_none(axis)) {
            return Ok(self.run.walk.transposed(value));
        }
        let axes = given
            .iter()
            .map(|axis| self.run.axis(axis, &shape))
            .collect::<Result<Vec<_>>>()?;
        let may_swap = self.call.function == "transpose" && self.call.given.len() == 3;
        match axes[..] {
            [0, 1] if may_swap && shape.len() == 2 => Err(self.invalid(
                "numpy keeps this matrix as it is, and PyTorch transposes it; write `.T`",
            )),
            [one, other] if may_swap => Ok(self.run.walk.swapped(value, [one, other])),
            _ if axes.len() == shape.len() && (0..shape.len()).all(|axis| axes.contains(&axis)) => {
                Ok(self
                    .run
                    .walk
                    .moved(value, &Vec::from_iter(axes.into_iter().map(Some))))
            }
            _ => Err(self.mismatch(value, "needs each of its axes once")),
        }
    }
}
