//! A formula's value on plain arrays, by numpy's rules. Shapes must have been checked.

use std::ops::Neg;

use ndarray::{ArrayD, ArrayViewD, Axis, CowArray, IxDyn, LinalgScalar, stack};

use super::{Formula, Kind, Node, Operator};
use crate::bounds::as_matrix;

/// A type that formulas can be evaluated in.
pub(crate) trait Scalar: LinalgScalar + Neg<Output = Self> {
    fn from_f64(value: f64) -> Self;
}

impl Scalar for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

impl Scalar for i128 {
    fn from_f64(value: f64) -> Self {
        value as Self
    }
}

type Value<'a, T> = CowArray<'a, T, IxDyn>;

impl Formula {
    /// The value of the whole formula.
    pub(crate) fn evaluate<'a, T: Scalar>(
        &self,
        operand: &dyn Fn(&str) -> Value<'a, T>,
    ) -> ArrayD<T> {
        value_of(&self.root, operand).into_owned()
    }

    /// The sum of the terms outside the product, with 1 for each dimension that none of them
    /// has. `product_rank` is the rank of the product.
    pub(crate) fn bias<'a>(
        &self,
        operand: &dyn Fn(&str) -> Value<'a, f64>,
        product_rank: usize,
    ) -> ArrayD<f64> {
        evaluate(&self.root, operand, &|_, _| ArrayD::zeros(vec![1; product_rank])).into_owned()
    }
}

fn value_of<'a, T: Scalar>(node: &Node, operand: &dyn Fn(&str) -> Value<'a, T>) -> Value<'a, T> {
    evaluate(node, operand, &|left, right| {
        matmul(value_of(left, operand).view(), value_of(right, operand).view())
    })
}

fn evaluate<'a, T: Scalar>(
    node: &Node,
    operand: &dyn Fn(&str) -> Value<'a, T>,
    product: &dyn Fn(&Node, &Node) -> ArrayD<T>,
) -> Value<'a, T> {
    let value = |node: &Node| evaluate(node, operand, product);
    match &node.kind {
        Kind::Name(name) => operand(name),
        Kind::Number(number) => ArrayD::from_elem(vec![], T::from_f64(*number)).into(),
        Kind::Negate(inner) => value(inner).mapv(Neg::neg).into(),
        Kind::Transpose(inner) => value(inner).reversed_axes(),
        Kind::Binary(Operator::MatMul, left, right) => product(left, right).into(),
        Kind::Binary(Operator::Add, left, right) => {
            (value(left).into_owned() + value(right)).into()
        }
        Kind::Binary(Operator::Subtract, left, right) => {
            (value(left).into_owned() - value(right)).into()
        }
        Kind::Binary(Operator::Multiply, left, right) => {
            (value(left).into_owned() * value(right)).into()
        }
    }
}

/// `left @ right`, for a right side with one or two axes, or for two stacks of as many matrices.
fn matmul<T: Scalar>(left: ArrayViewD<T>, right: ArrayViewD<T>) -> ArrayD<T> {
    if right.ndim() > 2 {
        let each: Vec<_> =
            left.outer_iter().zip(right.outer_iter()).map(|(a, b)| matmul(a, b)).collect();
        let views: Vec<_> = each.iter().map(|product| product.view()).collect();
        return stack(Axis(0), &views).expect("the products have one shape");
    }
    let shape = [&left.shape()[..left.ndim() - 1], &right.shape()[1..]].concat();
    let mut matrix = as_matrix(&right);
    if right.ndim() == 1 {
        matrix.swap_axes(0, 1);
    }
    let product = as_matrix(&left).dot(&matrix);
    product.into_shape_clone(shape).expect("the product has as many entries as its shape")
}
