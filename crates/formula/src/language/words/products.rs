//! The words that multiply.

use cipherblas_base::Result;

use super::word::Word;
use crate::graph::Op;
use crate::language::arguments::text;
use crate::language::convolution::Convolution;
use crate::language::skeleton::{Action, Sliding};
use crate::language::syntax::{Kind, Node, Operator};
use crate::language::walk::Value;

pub(in crate::language) const LARGEST_POWER: i64 = 64;

impl Word<'_, '_> {
    pub(super) fn square(&mut self) -> Result<Value> {
        let value = self.only_array()?;
        Ok(self.run.walk.raised(value, 2))
    }

    pub(super) fn polyval(&mut self) -> Result<Value> {
        let [coefficients, array] = self.bind(["p", "x"])?;
        let coefficients = self.run.needed(self.call, coefficients, "coefficients")?;
        let at = self.call.at;
        let value = self.array(array)?;
        self.run.walk.share(value);
        let mut factors = Vec::new();
        if let Kind::List(items) | Kind::Tuple(items) = &coefficients.kind {
            for item in items {
                factors.push(if self.run.constant(item) == Some(0.0) {
                    None
                } else {
                    Some(self.array(Some(item))?)
                });
            }
        } else {
            let vector = self.array(Some(coefficients))?;
            let [len] = self.run.shape(vector)[..] else {
                return Err(self.mismatch(vector, "needs a vector of coefficients"));
            };
            for place in 0..len.min(LARGEST_POWER as usize + 2) {
                factors.push(Some(self.run.walk.picked(at, vector, 0, place)?));
            }
        }
        self.run.walk.check(
            at,
            "the degree of this polynomial",
            factors.len().saturating_sub(1) as u64,
            LARGEST_POWER as u64,
        )?;
        let mut terms = Vec::new();
        for (power, factor) in (0..).zip(factors.iter().rev()) {
            let Some(factor) = *factor else { continue };
            let raised = (power > 0).then(|| self.run.walk.raised(value, power));
            terms.push(raised.map_or(Ok(factor), |raised| {
                self.binary(Operator::Multiply, raised, factor)
            })?);
        }
        // A constant polynomial still has the shape of its argument.
        if factors.iter().rev().skip(1).all(Option::is_none) {
            let zero = self.run.walk.number(0.0);
            terms.push(self.binary(Operator::Multiply, value, zero)?);
        }
        self.run.walk.total(at, &Action::Sum, &terms)
    }

    pub(super) fn matmul(&mut self) -> Result<Value> {
        let [left, right] = self.two_arrays()?;
        self.binary(Operator::MatMul, left, right)
    }

    pub(super) fn dot(&mut self) -> Result<Value> {
        let [left, right] = self.two_arrays()?;
        match [left, right].map(|side| self.run.shape(side).len()) {
            [0, _] | [_, 0] => self.binary(Operator::Multiply, left, right),
            [1, _] | [_, 1 | 2] => self.binary(Operator::MatMul, left, right),
            _ => Err(self.mismatch(
                right,
                "as its second factor is written with `einsum` or `@`",
            )),
        }
    }

    pub(super) fn outer(&mut self) -> Result<Value> {
        let at = self.call.at;
        let [left, right] = self.two_arrays()?;
        let vectors = [
            self.run.walk.flattened(at, left)?,
            self.run.walk.flattened(at, right)?,
        ];
        self.run.walk.einsum(at, "i,j->ij", &vectors)
    }

    pub(super) fn einsum(&mut self) -> Result<Value> {
        let given = self.call.given;
        let subscripts = given
            .first()
            .and_then(|(_, first)| text(first))
            .filter(|_| given.iter().all(|(keyword, _)| keyword.is_none()));
        let subscripts = subscripts.ok_or_else(|| {
            self.invalid("`einsum` needs subscripts in quotes, and then its arrays")
        })?;
        let arrays = given[1..]
            .iter()
            .map(|(_, array)| self.array(Some(array)))
            .collect::<Result<Vec<_>>>()?;
        self.run.walk.einsum(self.call.at, subscripts, &arrays)
    }

    /// The entries of a matrix that lie `offset` places to the right of its diagonal.
    pub(super) fn diagonal(&mut self, matrix: Value, offset: i64) -> Result<Value> {
        let at = self.call.at;
        let [rows, columns] = self.run.shape(matrix)[..] else {
            return Err(self.mismatch(matrix, "needs a matrix"));
        };
        let [top, left] =
            [-offset, offset].map(|start| usize::try_from(start.max(0)).unwrap_or(usize::MAX));
        let len = rows.saturating_sub(top).min(columns.saturating_sub(left));
        if len == 0 {
            return Err(self.mismatch(matrix, "has no such diagonal"));
        }
        let band = self.run.walk.narrowed(at, matrix, 0, top, len)?;
        let square = self.run.walk.narrowed(at, band, 1, left, len)?;
        self.run.walk.einsum(at, "ii->i", &[square])
    }

    pub(super) fn diag(&mut self) -> Result<Value> {
        let [array, offset] = self.bind(["v", "k"])?;
        let value = self.array(array)?;
        let offset = offset.map_or(Ok(0), |offset| self.run.whole(offset))?;
        let [len] = self.run.shape(value)[..] else {
            return self.diagonal(value, offset);
        };
        let at = self.call.at;
        let identity = self.run.walk.constant(Op::Identity, &[len; 2]);
        let mut matrix = self.run.walk.einsum(at, "i,ij->ij", &[value, identity])?;
        let side = len.saturating_add(usize::try_from(offset.abs()).unwrap_or(usize::MAX));
        for (axis, start) in [-offset, offset].into_iter().enumerate() {
            let run = cipherblas_ir::Run::new(start.max(0) as usize, 0, len);
            matrix = self
                .run
                .walk
                .selected(at, matrix, axis..axis + 1, &[side], vec![run])?;
        }
        Ok(matrix)
    }

    pub(super) fn trace(&mut self) -> Result<Value> {
        let [array, offset] = self.bind(["a", "offset"])?;
        let value = self.array(array)?;
        let diagonal = self.diagonal(
            value,
            offset.map_or(Ok(0), |offset| self.run.whole(offset))?,
        )?;
        self.run
            .walk
            .reduced(self.call.at, Action::Reduction, diagonal, 1, None)
    }

    pub(super) fn cumsum(&mut self) -> Result<Value> {
        let [array, axis] = self.bind(["a", "axis"])?;
        let (value, axis) = self.along(array, axis)?;
        let mut lens = self.run.shape(value);
        let rank = lens.len();
        lens.push(lens[axis]);
        self.run.walk.check(
            self.call.at,
            "the length of a cumulative sum",
            lens[axis] as u64,
            cipherblas_base::limits::INNER_DIMENSION,
        )?;
        let triangle = self.run.walk.constant(Op::Triangle, &[lens[axis]; 2]);
        let labels = (0..rank)
            .map(|own| Some(if own == axis { rank } else { own }))
            .collect();
        Ok(self.run.walk.contracted(
            &lens,
            rank,
            [(value, labels), (triangle, vec![Some(axis), Some(rank)])],
        ))
    }

    pub(super) fn convolution(&mut self, is_one_row: bool) -> Result<Value> {
        // In `conv2d(x, k, 2, 1)` the numbers are the stride and the padding. PyTorch has the bias before those.
        let is_number = |node: &Node| {
            node.items()
                .iter()
                .all(|item| self.run.constant(item).is_some())
        };
        let skips_bias = matches!(self.call.given.get(2), Some((None, third)) if is_number(third));
        let [image, kernel, bias, stride, padding, dilation, groups] = if skips_bias {
            let [image, kernel, stride, padding, dilation, groups, bias] = self.bind([
                "input", "weight", "stride", "padding", "dilation", "groups", "bias",
            ])?;
            [image, kernel, bias, stride, padding, dilation, groups]
        } else {
            self.bind([
                "input", "weight", "bias", "stride", "padding", "dilation", "groups",
            ])?
        };
        self.run
            .needed(self.call, image.and(kernel), "an image and a kernel")?;
        let at = self.call.at;
        let mut arrays = [self.array(image)?, self.array(kernel)?];
        for array in arrays.iter_mut().filter(|_| is_one_row) {
            let Some(last) = self.run.shape(*array).len().checked_sub(1) else {
                return Err(self.mismatch(*array, "needs an axis"));
            };
            *array = self.run.walk.with_axis(at, *array, last)?;
        }
        let bias = bias.map(|bias| self.array(Some(bias))).transpose()?;
        let [image, kernel] = arrays;
        let result = self.run.convolved(
            at,
            &Convolution {
                image,
                kernel,
                bias,
                stride,
                padding,
                dilation,
                groups,
                is_one_row,
            },
        )?;
        let rank = self.run.shape(result).len();
        Ok(if is_one_row {
            self.run.walk.without_axis(result, rank - 2)
        } else {
            result
        })
    }

    pub(super) fn avg_pool2d(&mut self) -> Result<Value> {
        let [image, size, stride, padding] =
            self.bind(["input", "kernel_size", "stride", "padding"])?;
        let size = self
            .run
            .needed(self.call, size, "the size of its windows")?;
        let image = self.array(image)?;
        let sliding = Sliding {
            stride: self.run.pair(stride.or(Some(size)), 1)?,
            padding: self.run.pair(padding, 0)?,
        };
        let size = self.run.pair(Some(size), 1)?;
        self.run.pooled(self.call.at, image, size, sliding)
    }
}
