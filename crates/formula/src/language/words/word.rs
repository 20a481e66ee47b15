//! One call of a word, and the reading of its arrays.

use cipherblas_base::Result;

use crate::bounds::Shape;
use crate::graph::{Labels, first};
use crate::language::arguments::Call;
use crate::language::function::{Curve, Function};
use crate::language::interpreter::Interpreter;
use crate::language::skeleton::Action;
use crate::language::syntax::{Node, Operator};
use crate::language::walk::Value;

/// Evaluates an argument.
type Evaluate<'a> = fn(&mut Interpreter<'a>, &'a Node) -> Result<Value>;

/// One call that is being evaluated.
pub(in crate::language) struct Word<'a, 'b> {
    pub(in crate::language) run: &'b mut Interpreter<'a>,
    pub(in crate::language) call: Call<'a>,
    pub(in crate::language) evaluate: Evaluate<'a>,
}

impl<'a> Word<'a, '_> {
    pub(super) fn invalid(&self, message: impl std::fmt::Display) -> cipherblas_base::Error {
        self.run.invalid(self.call.at, message)
    }

    pub(super) fn mismatch(&self, value: Value, cause: &str) -> cipherblas_base::Error {
        self.invalid(format_args!(
            "shape mismatch: `{}` of {} {cause}",
            self.call.function,
            Shape(&self.run.shape(value))
        ))
    }

    pub(super) fn bind<const COUNT: usize>(
        &self,
        parameters: [&str; COUNT],
    ) -> Result<[Option<&'a Node>; COUNT]> {
        self.run.bind(self.call, parameters)
    }

    pub(super) fn array(&mut self, given: Option<&'a Node>) -> Result<Value> {
        (self.evaluate)(self.run, self.run.needed(self.call, given, "an array")?)
    }

    pub(super) fn only_array(&mut self) -> Result<Value> {
        let [array] = self.bind(["a"])?;
        self.array(array)
    }

    pub(super) fn two_arrays(&mut self) -> Result<[Value; 2]> {
        let [left, right] = self.bind(["a", "b"])?;
        Ok([self.array(left)?, self.array(right)?])
    }

    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        self.run.walk.binary(self.call.at, operator, left, right)
    }

    /// An array with one of its axes. With none, it is flattened first.
    pub(super) fn along(
        &mut self,
        array: Option<&'a Node>,
        axis: Option<&Node>,
    ) -> Result<(Value, usize)> {
        let value = self.array(array)?;
        match axis {
            Some(axis) => Ok((value, self.run.axis(axis, &self.run.shape(value))?)),
            None => Ok((self.run.walk.flattened(self.call.at, value)?, 0)),
        }
    }

    pub(super) fn curve(&mut self, curve: Curve, value: Value) -> Value {
        self.run
            .walk
            .unary(Action::Function(Function::Entrywise(curve)), value)
    }

    /// A value that was reduced along some `axes`, with those put back at length 1 if `keepdims` says so.
    pub(super) fn with_kept_axes(
        &mut self,
        reduced: Value,
        axes: Labels,
        keepdims: Option<&Node>,
    ) -> Result<Value> {
        Ok(if self.run.flag("keepdims", keepdims, false)? {
            self.with_axes(reduced, axes)
        } else {
            reduced
        })
    }

    /// Gives a value new axes of length 1 at these places.
    pub(super) fn with_axes(&mut self, value: Value, axes: Labels) -> Value {
        let rank = self.run.shape(value).len() + axes.count_ones() as usize;
        let old = |axis: usize| {
            (axes >> axis & 1 == 0).then(|| (first(axis) & !axes).count_ones() as usize)
        };
        self.run
            .walk
            .moved(value, &Vec::from_iter((0..rank).map(old)))
    }
}
