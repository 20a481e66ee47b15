//! The operations that compute a formula, each on a table of ciphertexts.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use cipherblas_rlwe::slots::{Automorphism, Hypercube};

use crate::graph::{Labels, Op, View, Window, members};
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Span, TensorCopy};

pub(super) struct Program {
    /// The last one is the result.
    pub(super) instructions: Vec<Instruction>,
    /// It has the result's axes as labels.
    pub(super) result: View,
    pub(super) spans: Vec<Span>,
    /// The primes that rescaling divides by, in order.
    pub(super) divisors: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub(super) kind: Kind,
    /// The node of the graph whose value it has, with the same axes.
    pub(super) node: usize,
    /// Of each label. The first `rank` are the axes of its table.
    pub(super) spans: Vec<Span>,
    pub(super) lens: Vec<usize>,
    pub(super) rank: usize,
    /// The axes whose padding holds zeros.
    pub(super) clean: Labels,
    /// The primes that have been divided out.
    pub(super) depth: usize,
    pub(super) scale: f64,
    /// A positive bound on its values.
    pub(super) magnitude: f64,
}

/// The nodes in these views are instructions.
#[derive(Clone, Debug)]
pub(super) enum Kind {
    Input,
    Add(View, Side),
    Product(View, Side, Turns),
    Windows(View, Window),
    /// By an integer. It multiplies the value by `gain`, with a relative error up to `drift`, and
    /// the rest goes into the scale.
    Multiply {
        from: View,
        by: f64,
        gain: f64,
        drift: f64,
    },
    Rescale(View),
}

#[derive(Clone, Debug)]
pub(super) enum Side {
    Secret(View),
    Plain(Plain),
}

/// A table of plaintexts, with zeros as its padding.
#[derive(Clone, Debug)]
pub(super) struct Plain {
    /// A view of the graph, or `None` for ones.
    pub(super) view: Option<View>,
    /// Those that the table has an axis for.
    pub(super) labels: Labels,
    pub(super) scale: f64,
    /// Whether each plaintext is one number in all slots.
    pub(super) is_scalar: bool,
    /// Whether those numbers are integers before any rounding.
    pub(super) is_exact: bool,
}

/// The rotations of a product, as bits of a slot's number.
///
/// With baby or giant steps, a summed label shares the top field with a label of the plain side,
/// which is then cut into Halevi and Shoup's diagonals. Every rotation is by a power of two, so
/// that all products share their keys.
#[derive(Clone, Debug, Default)]
pub(super) struct Turns {
    pub(super) babies: Range<u32>,
    pub(super) giants: Range<u32>,
    pub(super) folds: Range<u32>,
    /// The summed label and the plain side's.
    pub(super) sharing: Option<[usize; 2]>,
}

impl Turns {
    /// The numbers of baby steps and of giant steps, each with the step of zero.
    pub(super) fn steps(&self) -> [usize; 2] {
        [&self.babies, &self.giants].map(|bits| 1 << bits.len())
    }
}

/// What flips or carries into this bit of a slot's number. BFV's top bit tells its two rows apart.
pub(super) fn turn(cube: Hypercube, bit: u32) -> Automorphism {
    if 1 << bit < cube.row_len() {
        cube.shift(1 << bit)
    } else {
        cube.conjugation()
    }
}

impl Plain {
    /// The table's axes under the instruction's labels.
    pub(super) fn axes(&self) -> View {
        View {
            node: 0,
            axes: members(self.labels).map(Some).collect(),
        }
    }
}

impl Instruction {
    /// The places of its table along these labels.
    pub(super) fn count(&self, labels: Labels) -> f64 {
        members(labels)
            .map(|label| self.spans[label].count as f64)
            .product()
    }

    pub(super) fn ciphertexts(&self) -> f64 {
        self.spans[..self.rank]
            .iter()
            .map(|span| span.count as f64)
            .product()
    }

    /// The products in one of its sums, before any folds.
    pub(super) fn terms(&self) -> f64 {
        let steps = if let Kind::Product(.., turns) = &self.kind {
            turns.steps()
        } else {
            [1; 2]
        };
        let counts = self.spans[self.rank..].iter().map(|span| span.count);
        counts.chain(steps).map(|count| count as f64).product()
    }

    /// Whether it is computed anew for each block of rows.
    pub(super) fn varies(&self) -> bool {
        self.spans.iter().any(|span| span.free)
    }

    /// The largest number in its slots.
    pub(super) fn size(&self) -> f64 {
        self.magnitude * self.scale
    }

    pub(super) fn side(&self) -> Option<&Side> {
        if let Kind::Add(_, side) | Kind::Product(_, side, _) = &self.kind {
            Some(side)
        } else {
            None
        }
    }

    pub(super) fn reads(&self) -> impl Iterator<Item = &View> {
        let first = match &self.kind {
            Kind::Input => None,
            Kind::Add(from, _)
            | Kind::Product(from, ..)
            | Kind::Windows(from, _)
            | Kind::Multiply { from, .. }
            | Kind::Rescale(from) => Some(from),
        };
        let second = if let Some(Side::Secret(view)) = self.side() {
            Some(view)
        } else {
            None
        };
        first.into_iter().chain(second)
    }
}

impl Program {
    pub(super) fn last(&self) -> &Instruction {
        &self.instructions[self.result.node]
    }

    /// The bits that are rotated by, and whether two ciphertexts are multiplied.
    fn switches(&self) -> (BTreeSet<u32>, bool) {
        let (mut bits, mut relinearises) = (BTreeSet::new(), false);
        for instruction in &self.instructions {
            if let Kind::Product(
                _,
                side,
                Turns {
                    babies,
                    giants,
                    folds,
                    ..
                },
            ) = &instruction.kind
            {
                bits.extend([babies, giants, folds].into_iter().cloned().flatten());
                relinearises |= matches!(side, Side::Secret(_));
            }
        }
        (bits, relinearises)
    }

    /// Whether any key switch meets a value before a product has raised its scale.
    pub(super) fn rotates_factors(&self) -> bool {
        self.instructions.iter().any(|of| match &of.kind {
            Kind::Product(_, Side::Plain(plain), turns) => {
                !turns.babies.is_empty() || plain.is_exact && !turns.folds.is_empty()
            }
            _ => false,
        })
    }

    pub(super) fn key_count(&self) -> usize {
        let (bits, relinearises) = self.switches();
        bits.len() + usize::from(relinearises)
    }

    pub(super) fn keys(&self, cube: Hypercube) -> Vec<Key> {
        let (bits, relinearises) = self.switches();
        let rotations = bits
            .into_iter()
            .map(|bit| Key::Automorphism(turn(cube, bit).exponent()));
        rotations
            .chain(relinearises.then_some(Key::Relinearisation))
            .collect()
    }

    /// For each instruction, the last one that reads it.
    pub(super) fn last_uses(&self) -> Vec<usize> {
        let mut last = vec![usize::MAX; self.instructions.len()];
        for (at, instruction) in self.instructions.iter().enumerate() {
            instruction.reads().for_each(|read| last[read.node] = at);
        }
        last
    }

    /// The blocks of rows in a result of this shape.
    pub(super) fn passes(&self, shape: &[usize]) -> usize {
        let free = self.spans.iter().zip(shape).find(|(span, _)| span.free);
        free.map_or(1, |(span, len)| len.div_ceil(span.room()))
    }

    /// The instructions that read one operand. Each has a copy of its own in the operand's file.
    pub(super) fn copies(&self, problem: &Problem, operand: usize) -> Vec<usize> {
        let reads = |at: &usize| match &self.instructions[*at] {
            Instruction {
                kind: Kind::Input,
                node,
                ..
            } => {
                matches!(problem.graph[*node].op, Op::Operand(own, _) if own == operand)
            }
            _ => false,
        };
        (0..self.instructions.len()).filter(reads).collect()
    }

    /// Of each encrypted operand, and then of the result.
    pub(super) fn layouts(&self, problem: &Problem, kept_bits: [u32; 2]) -> Vec<Layout> {
        let (interface, exact) = (&problem.interface, problem.tolerance().is_none());
        let copy = |spans: &[Span], lens: &[usize], scale: f64| TensorCopy {
            rows: spans
                .iter()
                .copied()
                .find(|span| span.free)
                .unwrap_or(Span::new(1, 0, 0)),
            columns: spans
                .iter()
                .copied()
                .zip(lens.iter().copied())
                .filter(|(of, _)| !of.free)
                .collect(),
            scale,
        };
        let inputs = interface.inputs.iter().map(|input| {
            let reading = self
                .copies(problem, input.operand)
                .into_iter()
                .map(|at| &self.instructions[at]);
            let copies = reading
                .map(|of| copy(&of.spans, &of.lens, of.scale))
                .collect();
            Layout::Tensor {
                copies,
                exact,
                kept_bits: None,
            }
        });
        let copies = vec![copy(&self.spans, &interface.shape, self.stored_scale())];
        inputs
            .chain([Layout::Tensor {
                copies,
                exact,
                kept_bits: Some(kept_bits),
            }])
            .collect()
    }

    /// The result is stored at the top level, and so is multiplied by all that was divided out.
    pub(super) fn stored_scale(&self) -> f64 {
        self.divisors
            .iter()
            .fold(self.last().scale, |scale, prime| scale * prime)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut products, mut rotations) = (0.0, 0.0);
        for of in &self.instructions {
            if let Kind::Product(from, _, turns) = &of.kind {
                let [babies, giants] = turns.steps().map(|steps| (steps - 1) as f64);
                products += of.ciphertexts() * of.terms();
                rotations += self.instructions[from.node].ciphertexts() * babies
                    + of.ciphertexts() * (giants + turns.folds.len() as f64);
            }
        }
        let tile: Vec<_> = self.spans.iter().map(|span| 1 << span.width).collect();
        let tile = crate::bounds::Shape(&tile);
        write!(
            f,
            "result tiles of {tile}, each block of rows in {products} products, "
        )?;
        write!(
            f,
            "{rotations} rotations and {} rescalings deep",
            self.last().depth
        )
    }
}
