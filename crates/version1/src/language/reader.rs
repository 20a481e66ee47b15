//! Checks a formula's names and shapes by numpy's rules, and builds its graph.

use cipherblas_base::{Result, limits};
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::{View, first};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::statement::Statement;

use super::parse::parse;
use super::syntax::{Kind, Node, Operator, unreadable};
use crate::graph::Graph;

const LARGEST_POWER: i64 = 64;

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

    fn transposed(&self) -> Self {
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

/// The graph of a statement whose operands have been validated, with the formula's value and shape.
pub(crate) fn read(statement: &Statement, limits: Limits) -> Result<(Graph, View, Vec<usize>)> {
    let mut reader = Reader {
        operands: &statement.operands,
        used: vec![false; statement.operands.len()],
        graph: Graph::default(),
    };
    let Array { view, shape, .. } = reader.read(&parse(&statement.formula, limits)?)?;
    if reader.used.contains(&false) || !reader.graph[&view].encrypted {
        return Err(unreadable());
    }
    Ok((reader.graph, view, shape))
}

pub struct Reader<'a> {
    operands: &'a [Declared],
    used: Vec<bool>,
    pub graph: Graph,
}

impl Reader<'_> {
    pub fn read(&mut self, node: &Node) -> Result<Array> {
        let array = match &node.kind {
            Kind::Name(name) => self.name(name)?,
            Kind::Number(number) => self.number(*number),
            Kind::Negate(inner) => {
                let inner = self.read(inner)?;
                self.negated(&inner)
            }
            Kind::Transpose(inner) => self.read(inner)?.transposed(),
            Kind::Binary(Operator::Power, base, exponent) => self.power(base, exponent)?,
            Kind::Binary(operator, left, right) => {
                let left = self.read(left)?;
                let right = self.read(right)?;
                self.binary(*operator, left, right)?
            }
            Kind::Call(function, arguments) => self.call(function, arguments)?,
            Kind::Tuple(_) => return Err(unreadable()),
        };
        let fits = limits::entries(&array.shape) <= limits::ENTRIES
            && self.graph[&array.view].is_moderate();
        fits.then_some(array).ok_or_else(unreadable)
    }

    fn name(&mut self, name: &str) -> Result<Array> {
        let index = self
            .operands
            .iter()
            .position(|operand| operand.name == name);
        let index = index.ok_or_else(unreadable)?;
        self.used[index] = true;
        let declared = &self.operands[index];
        Ok(Array::new(
            self.graph.operand(index, declared),
            declared.bounds.shape.clone(),
        ))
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

    fn negated(&mut self, array: &Array) -> Array {
        let sign = self.graph.number(-1.0);
        self.times(array, sign)
    }

    fn power(&mut self, base: &Node, exponent: &Node) -> Result<Array> {
        let power = exponent
            .integer()
            .filter(|power| (1..=LARGEST_POWER).contains(power));
        let power = power.ok_or_else(unreadable)?;
        let base = self.read(base)?;
        Ok(self.raised(&base, power as u32))
    }

    /// Splitting off the largest power of two gives the least depth.
    fn raised(&mut self, base: &Array, power: u32) -> Array {
        if power == 1 {
            return base.clone();
        }
        let larger = power.next_power_of_two() / 2;
        let left = self.raised(base, larger);
        let right = self.raised(base, power - larger);
        self.times(&left, right.view)
    }

    fn binary(&mut self, operator: Operator, left: Array, right: Array) -> Result<Array> {
        let right = match operator {
            Operator::MatMul => return self.checked_matmul(left, right),
            Operator::Divide => return self.divided(&left, &right),
            Operator::Subtract => self.negated(&right),
            _ => right,
        };
        let shape = broadcast(&left.shape, &right.shape).ok_or_else(unreadable)?;
        let sides = [left, right].map(|side| {
            side.view
                .within(&self.broadcast_labels(&side.view, &side.shape, &shape))
        });
        let view = match operator {
            Operator::Multiply => self.graph.product(&shape, !0, sides),
            _ => self.graph.add(&shape, sides),
        };
        Ok(Array::new(view, shape))
    }

    /// The divisor is a number.
    pub(crate) fn divided(&mut self, left: &Array, right: &Array) -> Result<Array> {
        let reciprocal = self.graph.reciprocal(&right.view).ok_or_else(unreadable)?;
        Ok(self.times(left, reciprocal))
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

    fn checked_matmul(&mut self, left: Array, right: Array) -> Result<Array> {
        let [(of_left, _), (of_right, matrix)] = [&left, &right].map(|side| stack_of(&side.shape));
        let inner = left.shape.last().ok_or_else(unreadable)?;
        let fits = Some(inner) == matrix.first()
            && *inner as u64 <= limits::INNER_DIMENSION
            && broadcast(of_left, of_right).is_some();
        fits.then(|| self.chained(left, right))
            .ok_or_else(unreadable)
    }

    /// The shapes must have been checked.
    pub(crate) fn matmul(&mut self, left: &Array, right: &Array) -> Array {
        let [(of_left, left_matrix), (of_right, right_matrix)] =
            [left, right].map(|side| stack_of(&side.shape));
        let stack = broadcast(of_left, of_right).expect("it was checked");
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

fn broadcast(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let common = |axis| match (len_from_end(left, axis), len_from_end(right, axis)) {
        (1, len) | (len, 1) => Some(len),
        (one, other) => (one == other).then_some(one),
    };
    (0..left.len().max(right.len())).rev().map(common).collect()
}
