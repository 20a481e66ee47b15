//! Rows of any size, for formulas that are affine in each row.
//!
//! The client encrypts each row x as (u, t) = (x, 1) / s, where s is just above the norm of (x, 1). For a formula
//! L(x) + b, the server computes L(u) + t·b. The client multiplies that by s.

use std::collections::HashMap;

use cipherblas_base::{Error, Result};
use cipherblas_ir::{Run, Selection};
use ndarray::{Array2, ArrayD, ArrayViewD, s};

use crate::bounds::{Bounds, Declared, as_matrix};
use crate::graph::{Graph, Op, View, first};
use crate::language::skeleton::Skeleton;
use crate::language::{Array, Reader, printable};

/// A scale is an `f64` without its sign and without this many of its last bits, which leaves 16.
const DROPPED_BITS: u32 = 47;

#[derive(Clone, Debug)]
pub struct AnySize {
    pub operand: usize,
    /// For each reply, the axis that has the operand's rows.
    pub(crate) axes: Vec<usize>,
}

/// The linear part of a value and its constant part. Either may be zero.
type Affine = [Option<View>; 2];

fn refusal(declared: &Declared, cause: &str) -> Error {
    Error::Unsupported(format!(
        "`{}` cannot have rows of any size, because {cause}; declare its range",
        printable(&declared.name)
    ))
}

const NOT_AFFINE: &str = "the server's part of the formula is not affine in each of its rows alone";

impl AnySize {
    /// The most that a scale can be above its row's norm, as a factor.
    pub(crate) const EXCESS: f64 = 33.0 / 32.0;

    /// That of the operand that has been declared so, if any.
    pub(super) fn find(
        server: &Skeleton,
        operands: &[Declared],
        public_encryption: bool,
    ) -> Result<Option<Self>> {
        let Some(operand) = operands.iter().position(|declared| declared.any_size) else {
            return Ok(None);
        };
        let declared = &operands[operand];
        let encrypted = operands
            .iter()
            .filter(|own| own.encrypted || own.any_size)
            .count();
        if !declared.encrypted || declared.bounds.shape.len() != 2 || encrypted > 1 {
            return Err(refusal(
                declared,
                "that takes a table which is the only encrypted operand",
            ));
        }
        if public_encryption {
            return Err(refusal(
                declared,
                "only the secret key can seal their scales, and this plan has public encryption",
            ));
        }
        let rows = server.course(&[(operand, 0)]);
        let axes = rows
            .ends
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .filter(|_| rows.is_apart);
        Ok(Some(Self {
            operand,
            axes: axes.ok_or_else(|| refusal(declared, NOT_AFFINE))?,
        }))
    }

    /// The operand as the server's graph has it.
    pub(super) fn declared(given: &Declared) -> Declared {
        let shape = &given.bounds.shape;
        let mut bounds = Bounds::new(vec![shape[0], shape[1] + 1], false, [-1.0, 1.0]);
        bounds.norms[0] = Some(1.0);
        Declared::new(&given.name, true, bounds)
    }

    /// The columns u of the encrypted array.
    pub(super) fn data(&self, reader: &mut Reader) -> Array {
        let encrypted = reader.operand(self.operand);
        let columns = encrypted.shape[1] - 1;
        reader.selected(
            &encrypted,
            [1, 1],
            &[columns],
            Selection {
                output_axes: 1,
                runs: vec![Run::new(0, 0, columns)],
            },
        )
    }

    /// L(u) + t·b, for a `reply` that was read as L(u) + b from this `data`.
    pub(super) fn homogeneous(
        &self,
        graph: &mut Graph,
        data: &Array,
        index: usize,
        reply: &Array,
    ) -> Result<View> {
        let parts = affine_parts(graph, data.view.node, &reply.view);
        let Some([Some(linear), constant]) = parts else {
            return Err(refusal(&graph.operands()[self.operand], NOT_AFFINE));
        };
        let Some(constant) = constant else {
            return Ok(linear);
        };

        // As a last row of weights, b folds into one product with L.
        let rank = reply.shape.len();
        let columns = data.shape[1];
        let lens = [&reply.shape[..], &[columns + 1]].concat();
        let last = graph.insert(
            Op::Selection(Selection {
                output_axes: 0,
                runs: vec![Run::new(0, columns, 1)],
            }),
            &[columns + 1],
            1,
        );
        let weights = graph.product(&lens, !0, [last.within(&[Some(rank)]), constant]);
        let encrypted = graph
            .operand(self.operand)
            .within(&[Some(self.axes[index]), Some(rank)]);
        let scaled = graph.product(&lens, first(rank), [encrypted, weights]);
        Ok(graph.add(&reply.shape, [linear, scaled]))
    }

    /// The rows (u, t), and the code of each row's scale.
    pub(crate) fn scaled(table: ArrayViewD<f64>) -> (ArrayD<f64>, Vec<u16>) {
        let table = as_matrix(&table);
        let mut scaled = Array2::ones([table.nrows(), table.ncols() + 1]);
        scaled.slice_mut(s![.., ..-1]).assign(&table);
        let mut codes = Vec::new();
        for mut row in scaled.rows_mut() {
            let code = (row.dot(&row).sqrt().to_bits() >> DROPPED_BITS) as u16 + 1;
            row /= Self::scale(code);
            codes.push(code);
        }
        (scaled.into_dyn(), codes)
    }

    pub(crate) fn scale(code: u16) -> f64 {
        f64::from_bits(u64::from(code) << DROPPED_BITS)
    }
}

/// The parts of `value` as a function of the node `data`, or `None` if it is not affine in that.
fn affine_parts(graph: &mut Graph, data: usize, value: &View) -> Option<Affine> {
    let mut known = HashMap::<usize, Affine>::new();
    let seen = |known: &HashMap<usize, Affine>, read: &View| {
        known[&read.node]
            .clone()
            .map(|part| part.map(|part| part.within(&read.axes)))
    };
    for at in graph.reached(value.node) {
        let node = graph[at].clone();
        let whole = Some(View::whole(at, node.rank));
        let sides = Vec::from_iter(node.op.reads().iter().map(|read| seen(&known, read)));
        let parts = match (&node.op, &sides[..]) {
            _ if !node.encrypted => [None, whole],
            (_, []) => [whole, None],
            _ if at == data => [whole, None],
            (Op::Add(_), [left, right]) => [0, 1].map(|part| {
                left[part]
                    .iter()
                    .chain(&right[part])
                    .cloned()
                    .reduce(|one, other| graph.add(&node.lens, [one, other]))
            }),
            (Op::Product(_), [[None, Some(plain)], parts] | [parts, [None, Some(plain)]]) => {
                parts.clone().map(|part| {
                    part.map(|part| {
                        graph.product(&node.lens, first(node.rank), [part, plain.clone()])
                    })
                })
            }
            (Op::Windows(..), [[_, None]]) => [whole, None],
            _ => return None,
        };
        known.insert(at, parts);
    }
    Some(seen(&known, value))
}
