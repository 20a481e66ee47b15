//! Builds the nodes of each operation, for arrays whose shapes suit it.

use std::fmt::Display;

use cipherblas_base::{Error, Result, limits};

use super::syntax::point_at;
use crate::graph::{Graph, Interval, View, first};

/// A part of a formula. The labels of its view are its axes.
#[derive(Clone, Debug)]
pub struct Array {
    pub view: View,
    pub shape: Vec<usize>,
    /// Its factors, if it is a product of matrices that may be taken in any order.
    pub chain: Vec<Array>,
}

impl Array {
    pub fn new(view: View, shape: Vec<usize>) -> Self {
        Self {
            view,
            shape,
            chain: Vec::new(),
        }
    }

    pub(super) fn transposed(&self) -> Self {
        let reversed: Vec<_> = (0..self.shape.len()).rev().map(Some).collect();
        let of_matrices = self.chain.iter().all(|factor| factor.shape.len() == 2);
        Self {
            view: self.view.within(&reversed),
            shape: self.shape.iter().rev().copied().collect(),
            chain: self
                .chain
                .iter()
                .rev()
                .filter(|_| of_matrices)
                .map(Self::transposed)
                .collect(),
        }
    }
}

/// One result of a formula. The labels of its view are its axes.
#[derive(Clone, Debug)]
pub struct Written {
    pub view: View,
    pub shape: Vec<usize>,
}

pub struct Reader<'a> {
    pub(super) text: &'a str,
    pub graph: &'a mut Graph,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, graph: &'a mut Graph) -> Self {
        Self { text, graph }
    }

    fn invalid(&self, at: usize, message: impl Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    pub(crate) fn operand(&mut self, index: usize) -> Array {
        let shape = self.graph.operands()[index].bounds.shape.clone();
        Array::new(self.graph.operand(index), shape)
    }

    /// The value of a part that is made of numbers alone, as one number.
    pub(super) fn folded(&mut self, value: f64) -> Array {
        let is_integer = value.fract() == 0.0 && value.abs() <= limits::INTEGER_MAGNITUDE;
        Array::new(
            self.graph.rounded_number(value, u32::from(!is_integer)),
            Vec::new(),
        )
    }

    pub fn number(&mut self, value: f64) -> Array {
        Array::new(self.graph.number(value), Vec::new())
    }

    /// The product with a number, or with an array of the same shape.
    pub fn times(&mut self, array: &Array, by: View) -> Array {
        let product = self
            .graph
            .product(&array.shape, !0, [array.view.clone(), by]);
        Array::new(product, array.shape.clone())
    }

    pub(super) fn negated(&mut self, array: &Array) -> Array {
        let sign = self.graph.number(-1.0);
        self.times(array, sign)
    }

    /// Splitting off the largest power of two gives the least depth.
    pub(super) fn raised(&mut self, base: &Array, power: u32) -> Array {
        if power == 1 {
            return base.clone();
        }
        let larger = power.next_power_of_two() / 2;
        let left = self.raised(base, larger);
        let right = self.raised(base, power - larger);
        self.times(&left, right.view)
    }

    /// The shape that two arrays broadcast to, and their views under its labels.
    fn broadcast_sides(&self, left: &Array, right: &Array) -> (Vec<usize>, [View; 2]) {
        let shape = broadcast(&left.shape, &right.shape);
        let sides = [left, right].map(|side| {
            side.view
                .within(&self.broadcast_labels(&side.view, &side.shape, &shape))
        });
        (shape, sides)
    }

    pub(super) fn added(&mut self, left: &Array, right: &Array) -> Array {
        let (shape, sides) = self.broadcast_sides(left, right);
        Array::new(self.graph.add(&shape, sides), shape)
    }

    pub(super) fn entrywise_product(&mut self, left: &Array, right: &Array) -> Array {
        let (shape, sides) = self.broadcast_sides(left, right);
        Array::new(self.graph.product(&shape, !0, sides), shape)
    }

    /// The divisor is plain.
    pub(crate) fn divided(&mut self, at: usize, left: &Array, right: &Array) -> Result<Array> {
        if self.graph[&right.view].number().is_some() {
            let reciprocal = self.graph.reciprocal(&right.view);
            let reciprocal = reciprocal
                .ok_or_else(|| self.invalid(at, "division by zero, or by a number too near it"))?;
            return Ok(self.times(left, reciprocal));
        }
        let reciprocals = self.graph.reciprocals(&right.view).map_err(|Interval { low, high }| {
            let message = format_args!(
                "this divisor's bounds are {low:?}..{high:?}, which do not exclude zero; declare ranges \
                 that keep it on one side of zero, or give the reciprocal as an operand and multiply by it"
            );
            self.invalid(at, message)
        })?;
        let reciprocals = Array::new(reciprocals, right.shape.clone());
        Ok(self.entrywise_product(left, &reciprocals))
    }

    /// The axis of `to` that each of the axes `from` becomes. An encrypted axis of length 1 keeps
    /// its label where it can, because it may turn out to be free.
    fn broadcast_labels(&self, view: &View, from: &[usize], to: &[usize]) -> Vec<Option<usize>> {
        let keeps = |len, label: usize| len > 1 || to[label] == 1 && self.graph[view].encrypted;
        let labels = from.iter().zip(to.len() - from.len()..);
        labels
            .map(|(&len, label)| keeps(len, label).then_some(label))
            .collect()
    }

    pub(crate) fn matmul(&mut self, left: &Array, right: &Array) -> Array {
        let [(of_left, left_matrix), (of_right, right_matrix)] =
            [left, right].map(|side| stack_of(&side.shape));
        let stack = broadcast(of_left, of_right);
        let (&inner, rows) = left_matrix.split_last().expect("it was checked");
        let columns = &right_matrix[1..];
        let shape = [&stack, rows, columns].concat();
        let first_column = stack.len() + rows.len();
        let summed = shape.len();

        let mut labels = [(left, of_left), (right, of_right)]
            .map(|(side, own)| self.broadcast_labels(&side.view, own, &stack));
        labels[0].extend((stack.len()..first_column).chain([summed]).map(Some));
        labels[1].extend([summed].into_iter().chain(first_column..summed).map(Some));
        let sides = [left.view.within(&labels[0]), right.view.within(&labels[1])];
        Array::new(
            self.graph
                .product(&[&shape[..], &[inner]].concat(), first(summed), sides),
            shape,
        )
    }
}

/// The axes that count the matrices of a stack, and the last one or two.
fn stack_of(shape: &[usize]) -> (&[usize], &[usize]) {
    shape.split_at(shape.len().saturating_sub(2))
}

/// The length of an axis, counted from the last. Missing axes have length 1.
fn len_from_end(shape: &[usize], axis: usize) -> usize {
    shape.iter().rev().nth(axis).copied().unwrap_or(1)
}

fn broadcast(left: &[usize], right: &[usize]) -> Vec<usize> {
    let common = |axis| len_from_end(left, axis).max(len_from_end(right, axis));
    (0..left.len().max(right.len())).rev().map(common).collect()
}
