//! The words that sum along axes.

use cipherblas_base::Result;

use super::word::Word;
use crate::graph::Labels;
use crate::language::arguments::text;
use crate::language::function::Curve;
use crate::language::skeleton::Action;
use crate::language::syntax::{Node, Operator};
use crate::language::walk::Value;

impl<'a> Word<'a, '_> {
    pub(super) fn reduced(
        &mut self,
        value: Value,
        axes: Labels,
        ddof: Option<i64>,
    ) -> Result<Value> {
        self.run
            .walk
            .reduced(self.call.at, Action::Reduction, value, axes, ddof)
    }

    /// `sum`, or with a `ddof` of 0, `mean`.
    pub(super) fn reduction(&mut self, ddof: Option<i64>) -> Result<Value> {
        let [array, axis, keepdims] = self.bind(["a", "axis", "keepdims"])?;
        let value = self.array(array)?;
        let axes = self.run.axes(axis, &self.run.shape(value))?;
        let reduced = self.reduced(value, axes, ddof)?;
        self.with_kept_axes(reduced, axes, keepdims)
    }

    /// The values less their mean along some axes.
    pub(super) fn centred(&mut self, value: Value, axes: Labels) -> Result<Value> {
        self.run.walk.share(value);
        let mean = self.reduced(value, axes, Some(0))?;
        let mean = self.with_axes(mean, axes);
        self.binary(Operator::Subtract, value, mean)
    }

    pub(super) fn var(&mut self) -> Result<Value> {
        let [array, axis, ddof, keepdims] = self.bind(["a", "axis", "ddof", "keepdims"])?;
        if self
            .call
            .given
            .iter()
            .skip(2)
            .any(|(keyword, _)| keyword.is_none())
        {
            return Err(self.invalid("give `ddof` and `keepdims` by name, since numpy and PyTorch order them differently"));
        }
        let value = self.array(array)?;
        let axes = self.run.axes(axis, &self.run.shape(value))?;
        // PyTorch divides by one less than the count unless it is told otherwise.
        let is_torch = self.call.has_keyword("dim")
            || self.call.has_keyword("keepdim")
            || self.call.library == Some("torch");
        let ddof = ddof.map_or(Ok(is_torch.into()), |ddof| self.run.whole(ddof))?;
        let centred = self.centred(value, axes)?;
        let squares = self.run.walk.raised(centred, 2);
        let variance = self.reduced(squares, axes, Some(ddof))?;
        self.with_kept_axes(variance, axes, keepdims)
    }

    pub(super) fn std(&mut self) -> Result<Value> {
        self.var().map(|variance| self.curve(Curve::SQRT, variance))
    }

    /// The covariance matrix of the variables in one or two arrays.
    fn covariances(
        &mut self,
        [array, other, rowvar]: [Option<&'a Node>; 3],
        ddof: i64,
    ) -> Result<Value> {
        let rows_are_variables = self.run.flag("rowvar", rowvar, true)?;
        let mut tables = Vec::new();
        for given in [array].into_iter().chain(other.map(Some)) {
            let value = self.array(given)?;
            tables.push(match self.run.shape(value)[..] {
                [_] => self.run.walk.moved(value, &[Some(0), None]),
                [_, _] if rows_are_variables => self.run.walk.transposed(value),
                [_, _] => value,
                _ => return Err(self.mismatch(value, "needs one or two axes")),
            });
        }
        let table = self.run.walk.concatenated(self.call.at, &tables, 1)?;
        let centred = self.centred(table, 1)?;
        let transposed = self.run.walk.transposed(centred);
        self.run
            .walk
            .matmul(self.call.at, [transposed, centred], Some(ddof))
    }

    /// For one variable, numpy gives a number and no matrix.
    fn squeezed(&mut self, matrix: Value) -> Value {
        if self.run.shape(matrix) == [1, 1] {
            self.run.walk.moved(matrix, &[])
        } else {
            matrix
        }
    }

    pub(super) fn cov(&mut self) -> Result<Value> {
        let [array, other, rowvar, bias, ddof] = self.bind(["m", "y", "rowvar", "bias", "ddof"])?;
        let ddof = ddof.map_or(Ok((!self.run.flag("bias", bias, false)?).into()), |ddof| {
            self.run.whole(ddof)
        })?;
        let covariances = self.covariances([array, other, rowvar], ddof)?;
        Ok(self.squeezed(covariances))
    }

    pub(super) fn corrcoef(&mut self) -> Result<Value> {
        let covariances = self.covariances(self.bind(["x", "y", "rowvar"])?, 1)?;
        let variances = self.diagonal(covariances, 0)?;
        let deviations = self.curve(Curve::SQRT, variances);
        let of_rows = self.with_axes(deviations, 0b10);
        let by_rows = self.binary(Operator::Divide, covariances, of_rows)?;
        let correlations = self.binary(Operator::Divide, by_rows, deviations)?;
        Ok(self.squeezed(correlations))
    }

    pub(super) fn norm(&mut self) -> Result<Value> {
        let [array, order, axis, keepdims] = self.bind(["x", "ord", "axis", "keepdims"])?;
        let value = self.array(array)?;
        let axes = self.run.axes(axis, &self.run.shape(value))?;
        let number = order
            .and_then(|order| self.run.integer(order))
            .filter(|_| axes.is_power_of_two());
        if number == Some(1) {
            let magnitudes = self.curve(Curve(cipherblas_ir::Curve::Abs), value);
            let sums = self.reduced(magnitudes, axes, None)?;
            return self.with_kept_axes(sums, axes, keepdims);
        }
        if order.is_some_and(|order| number != Some(2) && text(order) != Some("fro")) {
            return Err(self.invalid("`ord` is 1 or 2 along one axis, or 'fro'. An axis goes by name, as in `norm(x, axis=1)`"));
        }
        let squares = self.run.walk.raised(value, 2);
        let sums = self.reduced(squares, axes, None)?;
        let sums = self.with_kept_axes(sums, axes, keepdims)?;
        Ok(self.curve(Curve::SQRT, sums))
    }
}
