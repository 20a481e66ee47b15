//! The words that are no sums or products.

use cipherblas_base::Result;

use super::word::Word;
use crate::graph::{Op, first, members};
use crate::language::function::{Curve, End, Function};
use crate::language::skeleton::Action;
use crate::language::syntax::{Node, Operator};
use crate::language::walk::Value;

impl Word<'_, '_> {
    pub(super) fn entrywise(&mut self, curve: Curve) -> Result<Value> {
        self.only_array().map(|value| self.curve(curve, value))
    }

    /// An axis, which by default is the last.
    fn axis_or_last(&self, value: Value, given: Option<&Node>) -> Result<usize> {
        let shape = self.run.shape(value);
        match given {
            Some(axis) => self.run.axis(axis, &shape),
            None => shape
                .len()
                .checked_sub(1)
                .ok_or_else(|| self.mismatch(value, "needs an axis")),
        }
    }

    pub(super) fn softmax(&mut self) -> Result<Value> {
        let [array, axis] = self.bind(["x", "axis"])?;
        let value = self.array(array)?;
        let axis = self.axis_or_last(value, axis)?;
        let centred = self.run.walk.unary(Action::Centred(axis), value);
        Ok(self
            .run
            .walk
            .unary(Action::Function(Function::Softmax(axis)), centred))
    }

    pub(super) fn argsort(&mut self) -> Result<Value> {
        let [array, axis, descending] = self.bind(["a", "axis", "descending"])?;
        let mut value = self.array(array)?;
        // The axis `None` is not the default one, but flattens the array.
        if self
            .call
            .given
            .iter()
            .any(|(_, argument)| self.run.is_none(argument))
            && axis.is_none()
        {
            value = self.run.walk.flattened(self.call.at, value)?;
        }
        let axis = self.axis_or_last(value, axis)?;
        if self.run.flag("descending", descending, false)? {
            value = self.run.walk.unary(Action::Negation, value);
        }
        Ok(self
            .run
            .walk
            .unary(Action::Function(Function::ArgSort(axis)), value))
    }

    /// `max` or `min`.
    pub(super) fn extreme(&mut self, end: End) -> Result<Value> {
        let [array, axis, keepdims] = self.bind(["a", "axis", "keepdims"])?;
        let mut value = self.array(array)?;
        let axes = self.run.axes(axis, &self.run.shape(value))?;
        for axis in Vec::from_iter(members(axes)).into_iter().rev() {
            value = self.run.walk.reduced(
                self.call.at,
                Action::Function(Function::Extreme(end)),
                value,
                1 << axis,
                None,
            )?;
        }
        self.with_kept_axes(value, axes, keepdims)
    }

    /// `argmax` or `argmin`.
    pub(super) fn arg_extreme(&mut self, end: End) -> Result<Value> {
        let [array, axis, keepdims] = self.bind(["a", "axis", "keepdims"])?;
        let mut value = self.array(array)?;
        let shape = self.run.shape(value);
        let axes = axis.map_or(Ok(first(shape.len())), |axis| {
            self.run.axis(axis, &shape).map(|axis| 1 << axis)
        })?;
        let mut reduced = axes;
        if axis.is_none() {
            value = self.run.walk.flattened(self.call.at, value)?;
            reduced = 1;
        }
        let places = self.run.walk.reduced(
            self.call.at,
            Action::Function(Function::ArgExtreme(end)),
            value,
            reduced,
            None,
        )?;
        self.with_kept_axes(places, axes, keepdims)
    }

    /// `maximum` or `minimum`, as the second array plus or less what the first passes it by.
    pub(super) fn extreme_of_two(&mut self, end: End) -> Result<Value> {
        let [one, other] = self.two_arrays()?;
        self.extreme_of(end, one, other)
    }

    pub(super) fn extreme_of(&mut self, end: End, one: Value, other: Value) -> Result<Value> {
        let [base, passing] = if self.run.walk.is_number(one) {
            [one, other]
        } else {
            [other, one]
        };
        let (operator, [larger, smaller]) = match end {
            End::Largest => (Operator::Add, [passing, base]),
            End::Least => (Operator::Subtract, [base, passing]),
        };
        let difference = self.binary(Operator::Subtract, larger, smaller)?;
        let excess = self.curve(Curve::RELU, difference);
        self.binary(operator, base, excess)
    }

    pub(super) fn solve(&mut self) -> Result<Value> {
        let [matrix, right] = self.two_arrays()?;
        self.run.walk.solved(self.call.at, matrix, right)
    }

    pub(super) fn inv(&mut self) -> Result<Value> {
        let matrix = self.only_array()?;
        let [rows, _] = self.run.shape(matrix)[..] else {
            return Err(self.mismatch(matrix, "needs a matrix"));
        };
        let identity = self.run.walk.constant(Op::Identity, &[rows; 2]);
        self.run.walk.solved(self.call.at, matrix, identity)
    }
}
