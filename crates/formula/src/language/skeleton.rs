//! A formula's steps as they are written, with its loops written out and only the axes of each step.
//!
//! It needs no bounds, and it can go on where two lengths differ. So it can tell how tables relate while
//! their shapes are still open.

use cipherblas_ir::Selection;

use super::function::Function;
use crate::graph::{Op, View, Window};

#[derive(Clone, Debug, Default)]
pub struct Skeleton {
    /// The operands come first, in their order. Equal steps are one, and every other step leads to a result.
    pub steps: Vec<Step>,
    /// The step of each result.
    pub results: Vec<usize>,
    /// Whether all axes that meet are equally long.
    pub fits: bool,
}

/// One operation in index notation. Its first `rank` labels are its axes, and it sums over the rest.
#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub sides: Vec<Side>,
    /// The length of each label.
    pub lens: Vec<usize>,
    pub rank: usize,
    /// For a mean, how far its divisor is below the number of its terms.
    pub ddof: Option<i64>,
    /// The byte of the formula's text that it comes from.
    pub at: usize,
    /// Whether the formula names it and reads it several times, so that it should be computed once.
    pub is_shared: bool,
    /// Whether numpy gives it the type `bool`.
    pub is_boolean: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Operand(usize),
    /// The bits of a number as it is written.
    Number(u64),
    /// The bits of a number that `f64` has computed from others.
    Folded(u64),
    /// An array that needs no operand.
    Constant(Op),
    /// A transposition, which may add or drop axes of length 1.
    Moved,
    /// Replaces the axes that have no label by others, from this one on.
    Select(usize, Selection),
    Sum,
    /// A sum of arrays of which at most one is not zero in each place.
    Join,
    Difference,
    /// Entry by entry.
    Product,
    Quotient,
    Negation,
    Power(u32),
    /// A sum along axes.
    Reduction,
    MatMul,
    /// Any other product that sums.
    Contraction,
    Convolution(Sliding),
    /// The argument of a softmax along this axis. Its mean there may be taken off, which changes no result.
    Centred(usize),
    Function(Function),
}

/// How a convolution's kernel moves, down and across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sliding {
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

/// An earlier step, as another one reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub step: usize,
    /// The label of each axis. One that is repeated, cut into windows or put in another order has none.
    pub labels: Vec<Option<usize>>,
}

/// What becomes of one axis on the way to the results.
#[derive(Clone, Debug)]
pub struct Course {
    /// For each result, the axis that it becomes, if any.
    pub ends: Vec<Option<usize>>,
    /// Whether no step mixes its places or tells them apart, so that it may have any length.
    pub is_apart: bool,
}

impl Sliding {
    /// The window for an image and a kernel of these shapes, which have two axes at least.
    pub(crate) fn window(self, image: &[usize], kernel: &[usize]) -> Window {
        let [image, kernel] =
            [image, kernel].map(|shape| *shape.last_chunk().expect("it has two axes"));
        Window {
            image,
            kernel,
            stride: self.stride,
            padding: self.padding,
        }
    }
}

impl Side {
    pub(crate) fn view(&self) -> View {
        View {
            node: self.step,
            axes: self.labels.clone(),
        }
    }
}

impl Step {
    pub(crate) fn new(action: Action, sides: Vec<Side>, lens: Vec<usize>, rank: usize) -> Self {
        Self {
            action,
            sides,
            lens,
            rank,
            ddof: None,
            at: 0,
            is_shared: false,
            is_boolean: false,
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    /// The number of places along the labels that it sums over.
    pub(crate) fn terms(&self) -> f64 {
        self.lens[self.rank..]
            .iter()
            .map(|&len| len as f64)
            .product()
    }

    /// What a mean divides its sum by. It is 1 for any other step.
    pub(crate) fn divisor(&self) -> f64 {
        self.ddof.map_or(1.0, |ddof| self.terms() - ddof as f64)
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match self.action {
            Action::Number(bits) | Action::Folded(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Whether it declares a range, which the server then watches.
    pub(crate) fn is_watch(&self) -> bool {
        matches!(self.action, Action::Function(Function::Entrywise(curve)) if curve.watched_range().is_some())
    }

    /// Whether each of its entries is one of a side's, or zero.
    pub(crate) fn only_moves(&self) -> bool {
        matches!(
            self.action,
            Action::Moved | Action::Select(..) | Action::Join | Action::Centred(_)
        )
    }
}

impl Skeleton {
    /// For each step, whether a `wanted` one is computed from it. What lies behind a step that `is_given` is not.
    pub(crate) fn needed(&self, wanted: &[usize], is_given: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut needed = vec![false; self.steps.len()];
        wanted.iter().for_each(|&step| needed[step] = true);
        for (index, step) in self.steps.iter().enumerate().rev() {
            if needed[index] && !is_given(index) {
                step.sides.iter().for_each(|side| needed[side.step] = true);
            }
        }
        needed
    }

    /// The most terms that a step adds up in one entry.
    pub(crate) fn terms(&self, step: &Step) -> f64 {
        let Action::Convolution(_) = step.action else {
            return step.terms();
        };
        let kernel = self.steps[step.sides[1].step].shape();
        kernel.iter().rev().take(3).map(|&len| len as f64).product()
    }

    /// The side of the step that `side` shows, under the labels that `side` has. That step must sum over nothing.
    pub(crate) fn behind(&self, side: &Side, which: usize) -> Side {
        let inner = &self.steps[side.step].sides[which];
        Side {
            step: inner.step,
            labels: inner.view().within(&side.labels).axes,
        }
    }

    /// The value that `side` shows, before any transpositions.
    pub(crate) fn before_moves(&self, side: &Side) -> Side {
        let mut side = side.clone();
        while self.steps[side.step].action == Action::Moved {
            side = self.behind(&side, 0);
        }
        side
    }

    /// Whether a step only moves the entries of its one side, and drops none of them.
    pub(crate) fn keeps_entries(&self, step: usize) -> bool {
        let step = &self.steps[step];
        let Action::Select(_, selection) = &step.action else {
            return step.action == Action::Moved;
        };
        let side = &step.sides[0];
        let replaced = self.steps[side.step]
            .shape()
            .iter()
            .zip(&side.labels)
            .filter(|(_, label)| label.is_none());
        let inputs: usize = replaced.map(|(len, _)| len).product();
        let mut reaches = Vec::from_iter(
            selection
                .runs
                .iter()
                .filter(|run| run.input_step.abs() == 1)
                .map(|run| {
                    let start = if run.input_step > 0 {
                        run.input
                    } else {
                        run.input + 1 - run.count
                    };
                    (start, start + run.count)
                }),
        );
        reaches.sort_unstable();
        reaches.into_iter().fold(0, |covered, (start, end)| {
            if start <= covered {
                covered.max(end)
            } else {
                covered
            }
        }) == inputs
    }

    /// Follows one axis, which each of some operands has at a given place.
    pub fn course(&self, starts: &[(usize, usize)]) -> Course {
        let mut is_apart = true;
        let mut axes = Vec::<Option<usize>>::new();
        for (index, step) in self.steps.iter().enumerate() {
            let mut own = starts
                .iter()
                .find(|(operand, _)| *operand == index)
                .map(|&(_, axis)| axis);
            for side in &step.sides {
                let Some(axis) = axes[side.step] else {
                    continue;
                };
                let label = side.labels[axis].filter(|&label| label < step.rank);
                own = own.or(label);
                is_apart &= label.is_some() && label == own;
            }
            if let Some(label) = own {
                let varies_too = |side: &Side| {
                    axes[side.step].is_none() && side.labels.contains(&own) && step.lens[label] > 1
                };
                is_apart &= !step.sides.iter().any(varies_too);
                is_apart &=
                    !matches!(step.action, Action::Function(function) if function.mixes(label));
            }
            axes.push(own);
        }
        Course {
            ends: self.results.iter().map(|&result| axes[result]).collect(),
            is_apart,
        }
    }
}
