//! The words for layers of a network, as PyTorch has them.

use cipherblas_base::Result;
use cipherblas_ir::{Curve as Kind, Run};

use super::word::Word;
use crate::graph::first;
use crate::language::arguments::text;
use crate::language::function::{Curve, End};
use crate::language::syntax::{self, Node, Operator};
use crate::language::walk::Value;

impl Word<'_, '_> {
    /// A number that is written in the formula, or else its `default`.
    fn number(&self, what: &str, given: Option<&Node>, default: Option<f64>) -> Result<f64> {
        let number = given
            .map_or(default, |node| self.run.constant(node))
            .filter(|number| number.is_finite());
        number.ok_or_else(|| {
            self.invalid(format_args!(
                "`{}` needs a number as its {what}",
                self.call.function
            ))
        })
    }

    fn with_number(&mut self, operator: Operator, value: Value, number: f64) -> Result<Value> {
        let number = self.run.walk.folded(self.call.at, number)?;
        self.binary(operator, value, number)
    }

    pub(super) fn gelu(&mut self) -> Result<Value> {
        let [array, approximate] = self.bind(["input", "approximate"])?;
        let kind = match approximate.map(text) {
            None | Some(Some("none")) => Kind::Gelu,
            Some(Some("tanh")) => Kind::TanhGelu,
            _ => return Err(self.invalid("`approximate` is 'none' or 'tanh'")),
        };
        self.array(array)
            .map(|value| self.curve(Curve(kind), value))
    }

    /// `slope`·x + (1 - `slope`)·relu(x).
    pub(super) fn leaky_relu(&mut self) -> Result<Value> {
        let [array, slope] = self.bind(["input", "negative_slope"])?;
        let slope = self.number("slope", slope, Some(0.01))?;
        let value = self.array(array)?;
        self.run.walk.share(value);
        let positive = self.curve(Curve::RELU, value);
        let positive = self.with_number(Operator::Multiply, positive, 1.0 - slope)?;
        let leak = self.with_number(Operator::Multiply, value, slope)?;
        self.binary(Operator::Add, positive, leak)
    }

    pub(super) fn rsqrt(&mut self) -> Result<Value> {
        let root = self.entrywise(Curve::SQRT)?;
        let one = self.run.walk.number(1.0);
        self.binary(Operator::Divide, one, root)
    }

    pub(super) fn layer_norm(&mut self) -> Result<Value> {
        let [array, normalised, weight, bias, eps] =
            self.bind(["input", "normalized_shape", "weight", "bias", "eps"])?;
        let eps = self.number("eps", eps, Some(1e-5))?;
        let value = self.array(array)?;
        let shape = self.run.shape(value);
        let lens = match normalised.map(|node| (node, &node.kind)) {
            Some((_, syntax::Kind::Tuple(items) | syntax::Kind::List(items))) => {
                Vec::from_iter(items)
            }
            given => Vec::from_iter(given.map(|(node, _)| node)),
        };
        let lens = lens
            .into_iter()
            .map(|len| Ok(self.run.whole(len)? as usize))
            .collect::<Result<Vec<_>>>()?;
        if shape.is_empty() || !shape.ends_with(&lens) {
            return Err(self.mismatch(value, "does not end in its `normalized_shape`"));
        }
        let axes = first(shape.len()) & !first(shape.len() - lens.len().max(1));
        let centred = self.centred(value, axes)?;
        self.run.walk.share(centred);
        let squares = self.run.walk.raised(centred, 2);
        let variance = self.reduced(squares, axes, Some(0))?;
        let variance = self.with_axes(variance, axes);
        let variance = self.with_number(Operator::Add, variance, eps)?;
        let deviation = self.curve(Curve::SQRT, variance);
        let mut result = self.binary(Operator::Divide, centred, deviation)?;
        for (operator, given) in [(Operator::Multiply, weight), (Operator::Add, bias)] {
            if given.is_some() {
                let array = self.array(given)?;
                result = self.binary(operator, result, array)?;
            }
        }
        Ok(result)
    }

    /// It takes the largest along each row of a window, and then the largest of those.
    pub(super) fn max_pool2d(&mut self) -> Result<Value> {
        let [image, size, stride] = self.bind(["input", "kernel_size", "stride"])?;
        let size = self
            .run
            .needed(self.call, size, "the size of its windows")?;
        let mut image = self.array(image)?;
        let strides = self.run.pair(stride.or(Some(size)), 1)?;
        let sizes = self.run.pair(Some(size), 1)?;
        let shape = self.run.shape(image);
        if shape
            .last_chunk::<2>()
            .is_none_or(|sides| sides[0] < sizes[0] || sides[1] < sizes[1])
        {
            return Err(self.mismatch(image, "is smaller than its windows"));
        }
        for side in [1, 0] {
            let axis = shape.len() - 2 + side;
            let count = (shape[axis] - sizes[side]) / strides[side] + 1;
            self.run.walk.share(image);
            self.run.walk.spend(self.call.at, sizes[side] as u64)?;
            let place = |input| {
                let run = Run {
                    input_step: strides[side] as isize,
                    ..Run::new(0, input, count)
                };
                self.run
                    .walk
                    .selected(self.call.at, image, axis..axis + 1, &[count], vec![run])
            };
            let mut places = (0..sizes[side]).map(place).collect::<Result<Vec<_>>>()?;
            while places.len() > 1 {
                let larger = |pair: &[Value]| {
                    pair.get(1).map_or(Ok(pair[0]), |&other| {
                        self.extreme_of(End::Largest, pair[0], other)
                    })
                };
                places = places.chunks(2).map(larger).collect::<Result<_>>()?;
            }
            image = places[0];
        }
        Ok(image)
    }

    /// `watch(x, low, high)` is `x`, in the rows in which that stays in its range.
    pub(super) fn watch(&mut self) -> Result<Value> {
        let [array, low, high] = self.bind(["x", "low", "high"])?;
        let range = [
            self.number("low end", low, None)?,
            self.number("high end", high, None)?,
        ];
        if range[0] >= range[1] {
            return Err(self.invalid("the low end of a watched range is below its high end"));
        }
        self.array(array)
            .map(|value| self.curve(Curve(Kind::Watched(range.map(f64::to_bits))), value))
    }
}
