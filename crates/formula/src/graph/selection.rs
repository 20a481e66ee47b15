//! Constant arrays of zeros and ones that move entries, as slicing and reshaping do.
//!
//! An index map is a product with such an array. So the planner folds it into a neighbouring plain matrix as it would
//! any other, and the prover needs no rules for it.

use std::ops::Range;

use cipherblas_ir::{Run, Selection};
use ndarray::{Array2, ArrayD, ArrayViewD, LinalgScalar};

use super::arrays::{aligned, lens_of};
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::{Labels, View, first, members, set_of, volume};

/// The numbers of outputs and of inputs of a selection of this shape.
fn sizes(selection: &Selection, shape: &[usize]) -> [usize; 2] {
    <[_; 2]>::from(shape.split_at(selection.output_axes)).map(|lens| lens.iter().product())
}

/// Each output that has an input, with that input.
fn pairs(selection: &Selection) -> impl Iterator<Item = [usize; 2]> {
    let of_run = |&Run {
                      output,
                      output_step,
                      input,
                      input_step,
                      count,
                  }: &Run| {
        (0..count).map(move |at| {
            [
                output + at * output_step,
                input.wrapping_add_signed(at as isize * input_step),
            ]
        })
    };
    selection.runs.iter().flat_map(of_run)
}

/// The inputs from the least that a run reads to the greatest.
fn reach(run: &Run) -> Range<i128> {
    let start = run.input as i128;
    let end = start + (run.count as i128 - 1) * run.input_step as i128;
    start.min(end)..start.max(end) + 1
}

/// Whether its runs stay inside this shape, and give each output at most one input.
pub(super) fn suits(selection: &Selection, shape: &[usize]) -> bool {
    if selection.output_axes > shape.len() {
        return false;
    }
    let [outputs, inputs] = sizes(selection, shape);
    let mut next = 0;
    selection.runs.iter().all(|run| {
        let has_steps = run.output_step > 0 && run.input_step != 0;
        if !(1..=outputs.min(inputs)).contains(&run.count) || !has_steps || run.output < next {
            return false;
        }
        next = run
            .output
            .saturating_add((run.count - 1).saturating_mul(run.output_step))
            .saturating_add(1);
        next <= outputs && reach(run).start >= 0 && reach(run).end <= inputs as i128
    })
}

/// A bound on the outputs that one input goes to: the most runs whose reaches overlap.
fn multiplicity(selection: &Selection) -> f64 {
    let ends = selection
        .runs
        .iter()
        .map(reach)
        .flat_map(|reach| [(reach.start, 1), (reach.end, -1)]);
    let mut ends = Vec::from_iter(ends);
    ends.sort_unstable();
    let open = ends.into_iter().scan(0, |open, (_, change)| {
        *open += change;
        Some(*open)
    });
    open.max().unwrap_or(0).max(1).into()
}

/// The norms of the array itself. The square of each is a number of ones.
pub(super) fn norms(selection: &Selection, shape: &[usize]) -> Norms {
    let outputs = first(selection.output_axes);
    let multiplicity = multiplicity(selection);
    Norms::from_fn(shape.len(), |axes| {
        volume(shape, axes & outputs)
            .min(multiplicity * volume(shape, axes & !outputs))
            .sqrt()
    })
}

/// The array itself.
pub(super) fn dense(selection: &Selection, shape: &[usize]) -> ArrayD<f64> {
    let [outputs, inputs] = sizes(selection, shape);
    let mut entries = vec![0.0; outputs * inputs];
    pairs(selection).for_each(|[output, input]| entries[output * inputs + input] = 1.0);
    ArrayD::from_shape_vec(shape, entries).expect("there is an entry for each place")
}

/// A product that only moves the entries of one side, because it sums over all inputs of a selection, or over all its
/// outputs. It never needs the selection's array.
#[derive(Debug)]
pub struct Move<'a> {
    selection: &'a Selection,
    /// The side that is moved.
    pub side: usize,
    /// The labels that it is moved from and to, in the selection's order.
    pub from: Vec<usize>,
    pub to: Vec<usize>,
    /// Whether entries go from the outputs back to the inputs.
    is_reversed: bool,
}

impl<'a> Move<'a> {
    /// `nodes` has all that `node` reads.
    pub fn of(node: &Node, nodes: &'a [Node]) -> Option<Self> {
        let Op::Product(sides) = &node.op else {
            return None;
        };
        (0..2).find_map(|side| {
            let by = &sides[1 - side];
            let Op::Selection(selection) = &nodes[by.node].op else {
                return None;
            };
            let labels = by.axes.iter().copied().collect::<Option<Vec<_>>>()?;
            let (outputs, inputs) = labels.split_at(selection.output_axes);
            let is_reversed = set_of(inputs) != node.summed();
            let (from, to) = if is_reversed {
                (outputs, inputs)
            } else {
                (inputs, outputs)
            };
            let moves = set_of(from) == node.summed()
                && sides[side].labels() & by.labels() == node.summed();
            moves.then(|| Self {
                selection,
                side,
                from: from.into(),
                to: to.into(),
                is_reversed,
            })
        })
    }

    /// For each entry that is moved, its row-major index along the labels that it goes to, and along those that it is from.
    pub fn steps(&self) -> impl Iterator<Item = [usize; 2]> {
        pairs(self.selection).map(|[output, input]| {
            if self.is_reversed {
                [input, output]
            } else {
                [output, input]
            }
        })
    }

    /// The most entries that are added up in one.
    pub fn terms(&self) -> f64 {
        if self.is_reversed {
            multiplicity(self.selection)
        } else {
            1.0
        }
    }

    /// Whether each entry of the product is exactly one of the moved side.
    pub(super) fn fills(&self, node: &Node) -> bool {
        let filled: usize = self.selection.runs.iter().map(|run| run.count).sum();
        !self.is_reversed && filled as f64 == volume(&node.lens, set_of(&self.to))
    }

    /// The norms of the product, if the moved side has these.
    pub fn norms(&self, node: &Node, moved: &Norms) -> Norms {
        let view = &node.op.reads()[self.side];
        let to = set_of(&self.to);
        let stretch = multiplicity(self.selection).sqrt();
        Norms::from_fn(node.rank, |labels: Labels| {
            let by_entries = self.terms() * moved.over(view, &node.lens, labels);
            by_entries.min(stretch * moved.over(view, &node.lens, labels & !to | node.summed()))
        })
    }

    /// The product, from the value of the moved side.
    pub(super) fn apply<T: LinalgScalar>(&self, node: &Node, moved: ArrayViewD<T>) -> ArrayD<T> {
        let view = &node.op.reads()[self.side];
        let mut lens = lens_of(node.lens.len(), [(view, moved.shape()); 2]);
        self.to
            .iter()
            .for_each(|&label| lens[label] = node.lens[label]);
        let others = Vec::from_iter(members(first(node.rank) & !set_of(&self.to)));
        let size = |labels: &[usize]| labels.iter().map(|&label| lens[label]).product::<usize>();

        let moved = aligned(moved, view, self.from.iter().chain(&others).copied());
        let moved = moved
            .to_shape([size(&self.from), size(&others)])
            .expect("the sizes agree");
        let mut product = Array2::zeros([size(&self.to), size(&others)]);
        for [to, from] in self.steps() {
            product
                .row_mut(to)
                .zip_mut_with(&moved.row(from), |sum: &mut T, term| *sum = *sum + *term);
        }
        let order = [&self.to[..], &others].concat();
        let product = product
            .into_shape_with_order(Vec::from_iter(order.iter().map(|&label| lens[label])))
            .expect("the sizes agree");
        aligned(
            product,
            &View {
                node: 0,
                axes: order.into_iter().map(Some).collect(),
            },
            0..node.rank,
        )
    }
}
