//! Checks a formula's names and shapes by numpy's rules, and builds its graph.

use std::fmt::Display;

use cipherblas_base::{Error, Result, limits};

use super::advice::Growth;
use super::syntax::{Formula, Kind, Node, Operator, point_at, printable};
use crate::bounds::Shape;
use crate::graph::{Graph, Interval, View, first};

const LARGEST_POWER: i64 = 64;

pub(crate) const MOST_RESULTS: u64 = 64;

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

/// One result of a formula. The labels of its view are its axes.
#[derive(Clone, Debug)]
pub struct Written {
    pub view: View,
    pub shape: Vec<usize>,
}

impl Formula {
    /// Adds the formula to `graph`, and gives its results. It fails unless every operand of the
    /// graph is used, and every name is one of them.
    pub fn read(&self, graph: &mut Graph) -> Result<Vec<Written>> {
        let mut reader = Reader::new(&self.text, graph);
        let results = reader.results(&self.root)?;
        if let Some(unused) = reader.used.iter().position(|used| !used) {
            let name = printable(&graph.operands()[unused].name);
            return Err(Error::Invalid(format!(
                "`{name}` is given, but the formula does not use it"
            )));
        }
        if results.iter().any(|result| !graph[&result.view].encrypted) {
            let subject = if results.len() == 1 {
                "the formula"
            } else {
                "a result of the formula"
            };
            return Err(Error::Invalid(format!(
                "{subject} has no encrypted operand; give one, or compute it in the clear"
            )));
        }
        Ok(results)
    }

    /// Tells where the bounds of the graph's operands grow most, and what to declare.
    pub fn advice(&self, graph: &mut Graph) -> Result<String> {
        let mut reader = Reader::new(&self.text, graph);
        reader.results(&self.root)?;
        let steepest = reader.steepest;
        let advice = steepest.map(|growth| growth.advice(&self.text, graph.operands()));
        Ok(advice.unwrap_or_default())
    }
}

pub struct Reader<'a> {
    text: &'a str,
    used: Vec<bool>,
    pub graph: &'a mut Graph,
    /// The largest bound among the arguments that have been read for the part at hand.
    largest_argument: f64,
    steepest: Option<Growth>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, graph: &'a mut Graph) -> Self {
        Self {
            text,
            used: vec![false; graph.operands().len()],
            graph,
            largest_argument: 0.0,
            steepest: None,
        }
    }

    /// A whole formula that is a tuple has a result for each item.
    fn results(&mut self, root: &Node) -> Result<Vec<Written>> {
        let items = root.items();
        self.check(
            root.at,
            "the number of results",
            items.len() as u64,
            MOST_RESULTS,
        )?;
        let result = |item| {
            let Array { view, shape, .. } = self.read(item)?;
            Ok(Written { view, shape })
        };
        items.iter().map(result).collect()
    }

    pub(crate) fn invalid(&self, at: usize, message: impl Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    pub fn check(&self, at: usize, what: &str, requested: u64, limit: u64) -> Result<()> {
        limits::check(what, requested, limit)
            .map_err(|error| Error::Limit(point_at(self.text, at, error)))
    }

    pub fn read(&mut self, node: &Node) -> Result<Array> {
        let beside = std::mem::take(&mut self.largest_argument);
        let array = match &node.kind {
            Kind::Name(name) => self.name(node.at, name)?,
            Kind::Number(number) => self.number(*number),
            Kind::Negate(inner) => {
                let inner = self.read(inner)?;
                self.negated(&inner)
            }
            Kind::Transpose(inner) => self.read(inner)?.transposed(),
            Kind::Binary(Operator::Power, base, exponent) => self.power(node, base, exponent)?,
            Kind::Binary(Operator::Divide, left, right) => {
                let dividend = self.read(left)?;
                let divisor = self.divisor(right)?;
                self.divided(node.at, &dividend, &divisor)?
            }
            Kind::Binary(operator, left, right) => {
                let left = self.read(left)?;
                let right = self.read(right)?;
                self.binary(node.at, *operator, left, right)?
            }
            Kind::Call(function, arguments) => self.call(node.at, function, arguments)?,
            Kind::Tuple(_) => {
                return Err(self.invalid(
                    node.at,
                    "a list stands only for axes, strides, padding or a formula's results",
                ));
            }
        };
        let entries = limits::entries(&array.shape);
        self.check(
            node.at,
            "the number of entries in this result",
            entries,
            limits::ENTRIES,
        )?;
        if !self.graph[&array.view].is_moderate() {
            let message = "the bounds of the factors multiply to a number outside 1e-220..1e220; scale the data";
            return Err(Error::Limit(point_at(self.text, node.at, message)));
        }
        let magnitude = self.graph[&array.view].magnitude();
        Growth::record(&mut self.steepest, node, self.largest_argument, magnitude);
        self.largest_argument = beside.max(magnitude);
        Ok(array)
    }

    /// The value of a part that is made of numbers alone, as one number.
    fn folded(&mut self, at: usize, value: f64) -> Result<Array> {
        if value.is_nan() || value.abs() > limits::REAL_MAGNITUDE {
            return Err(self.invalid(at, "this is not a real number, or is past ±1e100"));
        }
        let is_integer = value.fract() == 0.0 && value.abs() <= limits::INTEGER_MAGNITUDE;
        Ok(Array::new(
            self.graph.rounded_number(value, u32::from(!is_integer)),
            Vec::new(),
        ))
    }

    /// What follows a `/`. A sum of numbers becomes one number.
    fn divisor(&mut self, node: &Node) -> Result<Array> {
        let divisor = self.read(node)?;
        match node.constant() {
            Some(value) if self.graph[&divisor.view].number().is_none() => {
                self.folded(node.at, value)
            }
            _ => Ok(divisor),
        }
    }

    fn name(&mut self, at: usize, name: &str) -> Result<Array> {
        let Some(index) = self
            .graph
            .operands()
            .iter()
            .position(|operand| operand.name == name)
        else {
            let message =
                format_args!("unknown name `{name}`; give it as an encrypted or a plain operand");
            return Err(self.invalid(at, message));
        };
        self.used[index] = true;
        let shape = self.graph.operands()[index].bounds.shape.clone();
        Ok(Array::new(self.graph.operand(index), shape))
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

    fn power(&mut self, whole: &Node, base: &Node, exponent: &Node) -> Result<Array> {
        let Some(power) = exponent
            .integer()
            .filter(|power| (1..=LARGEST_POWER).contains(power))
        else {
            if let Some(value) = whole.constant() {
                return self.folded(whole.at, value);
            }
            let message =
                format_args!("an operand's exponent is a whole number from 1 to {LARGEST_POWER}");
            return Err(self.invalid(exponent.at, message));
        };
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

    fn binary(
        &mut self,
        at: usize,
        operator: Operator,
        left: Array,
        right: Array,
    ) -> Result<Array> {
        let right = match operator {
            Operator::MatMul => return self.checked_matmul(at, left, right),
            Operator::Subtract => self.negated(&right),
            _ => right,
        };
        let shape = broadcast(&left.shape, &right.shape).ok_or_else(|| {
            let left = Shape(&left.shape);
            let right = Shape(&right.shape);
            self.invalid(
                at,
                format_args!("shape mismatch: {left} and {right} do not broadcast together"),
            )
        })?;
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

    pub(crate) fn divided(&mut self, at: usize, left: &Array, right: &Array) -> Result<Array> {
        if self.graph[&right.view].number().is_some() {
            let reciprocal = self.graph.reciprocal(&right.view);
            let reciprocal = reciprocal
                .ok_or_else(|| self.invalid(at, "division by zero, or by a number too near it"))?;
            return Ok(self.times(left, reciprocal));
        }
        if self.graph[&right.view].encrypted {
            return Err(Error::Unsupported(point_at(
                self.text,
                at,
                "an encrypted value cannot follow `/`; encrypt the reciprocal, and multiply by it",
            )));
        }
        let reciprocals = self.graph.reciprocals(&right.view).map_err(|Interval { low, high }| {
            let message = format_args!(
                "this divisor's bounds are {low:?}..{high:?}, which do not exclude zero; declare ranges \
                 that keep it on one side of zero, or give the reciprocal as an operand and multiply by it"
            );
            self.invalid(at, message)
        })?;
        let reciprocals = Array::new(reciprocals, right.shape.clone());
        self.binary(at, Operator::Multiply, left.clone(), reciprocals)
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

    pub(crate) fn checked_matmul(&mut self, at: usize, left: Array, right: Array) -> Result<Array> {
        let mismatch = |cause: &dyn Display| {
            let left = Shape(&left.shape);
            let right = Shape(&right.shape);
            self.invalid(at, format_args!("shape mismatch: {left} @ {right} {cause}"))
        };
        let [(of_left, _), (of_right, matrix)] = [&left, &right].map(|side| stack_of(&side.shape));
        let (Some(&inner), Some(&other)) = (left.shape.last(), matrix.first()) else {
            return Err(mismatch(&"needs at least one axis on each side"));
        };
        if inner != other {
            return Err(mismatch(&format_args!(
                "has inner dimensions {inner} and {other}"
            )));
        }
        if broadcast(of_left, of_right).is_none() {
            return Err(mismatch(&"has stacks that do not broadcast together"));
        }
        self.check(
            at,
            "the inner dimension",
            inner as u64,
            limits::INNER_DIMENSION,
        )?;
        Ok(self.chained(left, right))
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
