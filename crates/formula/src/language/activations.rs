//! The functions that the server takes of encrypted values, as nodes of a graph.

use cipherblas_ir::Curve as Kind;

use super::reader::{Array, Reader};
use crate::curve::Curve;
use crate::graph::Op;

impl Reader<'_> {
    pub(super) fn activated(&mut self, array: &Array, curve: Curve) -> Array {
        Array::new(
            self.graph.curve(&array.shape, array.view.clone(), curve),
            array.shape.clone(),
        )
    }

    /// One over each entry. That of a root is one function, which takes half the depth of two.
    pub(super) fn inverted(&mut self, divisor: &Array) -> Array {
        match &self.graph[&divisor.view].op {
            Op::Curve(square, Curve::SQRT) => {
                let square = Array::new(square.within(&divisor.view.axes), divisor.shape.clone());
                self.activated(&square, Curve(Kind::InverseSqrt))
            }
            _ => self.activated(divisor, Curve(Kind::Reciprocal)),
        }
    }

    pub(super) fn softmax(&mut self, scores: &Array, axis: usize) -> Array {
        let shape = &scores.shape;
        let powers = self.activated(scores, Curve(Kind::Exp));
        let ones = self.graph.ones(shape, 1 << axis);
        let total = self
            .graph
            .product(shape, !(1 << axis), [powers.view.clone(), ones]);
        let reciprocal = self.graph.curve(shape, total, Curve(Kind::Reciprocal));
        Array::new(
            self.graph.product(shape, !0, [powers.view, reciprocal]),
            shape.clone(),
        )
    }
}
