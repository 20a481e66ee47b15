//! A node's value on plain arrays.

use std::convert::Infallible;
use std::num::Wrapping;

use ndarray::linalg::general_mat_mul;
use ndarray::{
    Array1, Array2, Array3, ArrayD, ArrayView3, ArrayViewD, CowArray, IxDyn, LinalgScalar,
};

use super::arrays::{aligned, contract};
use super::build::Graph;
use super::form::in_units;
use super::node::{Node, Op};
use super::selection::{self, Move};
use super::view::View;
use crate::curve::Curve;
use crate::magnitude::power_of_two;

/// A type that formulas can be evaluated in.
pub trait Scalar: LinalgScalar {
    fn convert(values: CowArray<'_, f64, IxDyn>) -> CowArray<'_, Self, IxDyn>;
    fn in_units(self, unit: u64) -> Self;
    fn curved(self, curve: Curve) -> Self;
}

impl Scalar for f64 {
    fn convert(values: CowArray<'_, f64, IxDyn>) -> CowArray<'_, Self, IxDyn> {
        values
    }

    fn in_units(self, unit: u64) -> Self {
        in_units(self, unit)
    }

    fn curved(self, curve: Curve) -> Self {
        curve.at_or_near(self)
    }
}

/// A result that fits is right, however large the values on the way to it are.
impl Scalar for Wrapping<i64> {
    fn convert(values: CowArray<'_, f64, IxDyn>) -> CowArray<'_, Self, IxDyn> {
        values.mapv(|value| Wrapping(value as i128 as i64)).into()
    }

    fn in_units(self, unit: u64) -> Self {
        Wrapping(in_units(self.0 as f64, unit) as i64)
    }

    fn curved(self, _: Curve) -> Self {
        unreachable!("an activation is no integer")
    }
}

impl Graph {
    /// The value that `view` shows, with an axis for each label in `order`. Those along which it
    /// is constant have length 1.
    pub fn evaluate<'a, T: Scalar>(
        &self,
        view: &View,
        order: impl IntoIterator<Item = usize>,
        operand: &dyn Fn(usize) -> ArrayViewD<'a, f64>,
    ) -> CowArray<'a, T, IxDyn> {
        let nodes = self.reached(view.node);
        let moving = |node: usize| Move::of(&self[node], self.nodes());
        let needed = |node: usize| match moving(node) {
            Some(moving) => &self[node].op.reads()[moving.side..=moving.side],
            None => self[node].op.reads(),
        };
        let mut last_use = vec![None; view.node + 1];
        for &node in &nodes {
            needed(node)
                .iter()
                .for_each(|read| last_use[read.node] = Some(node));
        }
        let mut values: Vec<Option<CowArray<T, IxDyn>>> = vec![None; view.node + 1];
        for node in nodes
            .into_iter()
            .filter(|&node| node == view.node || last_use[node].is_some())
        {
            let reads = needed(node);
            let read = |at: usize| values[reads[at].node].as_ref().expect("it is kept").view();
            values[node] = Some(match moving(node) {
                Some(moving) => moving.apply(&self[node], read(0)).into(),
                None if reads.is_empty() => T::convert(leaf(&self[node], operand)),
                None => operation(&self[node], read).into(),
            });
            for read in reads
                .iter()
                .filter(|read| last_use[read.node] == Some(node))
            {
                values[read.node] = None;
            }
        }
        aligned(
            values
                .pop()
                .flatten()
                .expect("the last node is the one asked for"),
            view,
            order,
        )
    }
}

fn leaf<'a>(
    node: &Node,
    operand: &dyn Fn(usize) -> ArrayViewD<'a, f64>,
) -> CowArray<'a, f64, IxDyn> {
    CowArray::from(match &node.op {
        Op::Operand(index, form) => return form.apply(operand(*index).into()),
        Op::Identity => Array2::eye(node.lens[0]).into_dyn(),
        Op::Triangle => {
            Array2::from_shape_fn([node.lens[0]; 2], |(row, column)| f64::from(column <= row))
                .into_dyn()
        }
        Op::Selection(own) => selection::dense(own, node.shape()),
        Op::Powers(exponents) => {
            Array1::from_iter(exponents.iter().copied().map(power_of_two)).into_dyn()
        }
        _ => ArrayD::from_elem(node.shape(), node.number().unwrap_or(1.0)),
    })
}

fn operation<'a, T: Scalar>(node: &Node, read: impl Fn(usize) -> ArrayViewD<'a, T>) -> ArrayD<T> {
    let reads = node.op.reads();
    let side = |at: usize| aligned(read(at), &reads[at], 0..node.rank);
    match &node.op {
        Op::Windows(image, window) => {
            window.cut(aligned(read(0), image, 0..node.rank - 2), T::zero())
        }
        Op::Rounded(_, unit) => side(0).mapv(|value| value.in_units(*unit)),
        Op::Reciprocal(_) => side(0).mapv(|value| T::one() / value),
        Op::Curve(_, curve) => side(0).mapv(|value| value.curved(*curve)),
        Op::Add(_) => &side(0) + &side(1),
        _ if node.summed() == 0 => &side(0) * &side(1),
        _ => {
            let labels = (node.rank, node.lens.len());
            let Ok(product) = contract(labels, (&reads[0], read(0)), (&reads[1], read(1)), stacked);
            product
        }
    }
}

fn stacked<T: Scalar>(left: ArrayView3<T>, right: ArrayView3<T>) -> Result<Array3<T>, Infallible> {
    let mut products = Array3::zeros((left.dim().0, left.dim().1, right.dim().2));
    for ((left, right), mut product) in left
        .outer_iter()
        .zip(right.outer_iter())
        .zip(products.outer_iter_mut())
    {
        general_mat_mul(T::one(), &left, &right, T::zero(), &mut product);
    }
    Ok(products)
}
