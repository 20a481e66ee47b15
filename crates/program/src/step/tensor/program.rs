//! The operations that compute a formula, each on a table of ciphertexts.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use cipherblas_formula::bounds::Shape;
use cipherblas_formula::graph::{Labels, Op, View, Window, members};
use cipherblas_formula::problem::Problem;
use cipherblas_rlwe::slots::{Automorphism, Hypercube};

use crate::layout::{Layout, Span, TensorCopy};
use crate::parameters::Key;

pub struct Program {
    /// The last one is the result.
    pub instructions: Vec<Instruction>,
    /// It has the result's axes as labels.
    pub result: View,
    pub(crate) spans: Vec<Span>,
    /// The primes that rescaling divides by, in order.
    pub divisors: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub kind: Kind,
    /// The node of the graph whose value it has, with the same axes.
    pub node: usize,
    /// Of each label. The first `rank` are the axes of its table.
    pub(crate) spans: Vec<Span>,
    pub lens: Vec<usize>,
    pub rank: usize,
    /// The axes whose padding holds zeros.
    pub(crate) clean: Labels,
    /// The primes that have been divided out.
    pub depth: usize,
    pub scale: f64,
    /// A positive bound on its values.
    pub magnitude: f64,
}

/// The nodes in these views are instructions.
#[derive(Clone, Debug)]
pub enum Kind {
    Input,
    Add(View, Side),
    Product(View, Side, RotationBits),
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
pub enum Side {
    Secret(View),
    Plain(Plain),
}

/// A table of plaintexts, with zeros as its padding.
#[derive(Clone, Debug)]
pub struct Plain {
    /// A view of the graph, or `None` for ones.
    pub view: Option<View>,
    /// Those that the table has an axis for.
    pub(crate) labels: Labels,
    pub scale: f64,
    /// Whether each plaintext is one number in all slots.
    pub is_scalar: bool,
    /// Whether those numbers are integers before any rounding.
    pub is_exact: bool,
}

/// The rotations of a product, as bits of a slot's number.
///
/// With baby or giant steps, a summed label shares the top field with a label of the plain side,
/// which is then cut into Halevi and Shoup's diagonals. Every rotation is by a power of two, so
/// that all products share their keys.
#[derive(Clone, Debug, Default)]
pub struct RotationBits {
    pub babies: Range<u32>,
    pub giants: Range<u32>,
    pub folds: Range<u32>,
    /// The summed label and the plain side's.
    pub(crate) sharing: Option<[usize; 2]>,
}

impl RotationBits {
    /// The numbers of baby steps and of giant steps, each with the step of zero.
    pub fn steps(&self) -> [usize; 2] {
        [&self.babies, &self.giants].map(|bits| 1 << bits.len())
    }
}

/// What flips or carries into this bit of a slot's number. BFV's top bit tells its two rows apart.
pub fn turn(cube: Hypercube, bit: u32) -> Automorphism {
    if 1 << bit < cube.row_len() {
        cube.shift(1 << bit)
    } else {
        cube.conjugation()
    }
}

impl Plain {
    /// The table's axes under the instruction's labels.
    pub fn axes(&self) -> View {
        View {
            node: 0,
            axes: members(self.labels).map(Some).collect(),
        }
    }
}

impl Instruction {
    /// The places of its table along these labels.
    pub fn count(&self, labels: Labels) -> f64 {
        members(labels)
            .map(|label| self.spans[label].count as f64)
            .product()
    }

    pub fn ciphertexts(&self) -> f64 {
        self.spans[..self.rank]
            .iter()
            .map(|span| span.count as f64)
            .product()
    }

    /// The products in one of its sums, before any folds.
    pub fn terms(&self) -> f64 {
        let steps = if let Kind::Product(.., rotation_bits) = &self.kind {
            rotation_bits.steps()
        } else {
            [1; 2]
        };
        let counts = self.spans[self.rank..].iter().map(|span| span.count);
        counts.chain(steps).map(|count| count as f64).product()
    }

    /// Whether it is computed anew for each block of rows.
    pub fn varies(&self) -> bool {
        self.spans.iter().any(|span| span.free)
    }

    /// The largest number in its slots.
    pub fn size(&self) -> f64 {
        self.magnitude * self.scale
    }

    pub fn side(&self) -> Option<&Side> {
        if let Kind::Add(_, side) | Kind::Product(_, side, _) = &self.kind {
            Some(side)
        } else {
            None
        }
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = &View> {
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
    pub fn last(&self) -> &Instruction {
        &self.instructions[self.result.node]
    }

    /// The bits that are rotated by, and whether two ciphertexts are multiplied.
    fn switches(&self) -> (BTreeSet<u32>, bool) {
        let mut bits = BTreeSet::new();
        let mut relinearises = false;
        for instruction in &self.instructions {
            if let Kind::Product(
                _,
                side,
                RotationBits {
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
    pub fn rotates_factors(&self) -> bool {
        self.instructions
            .iter()
            .any(|instruction| match &instruction.kind {
                Kind::Product(_, Side::Plain(plain), rotation_bits) => {
                    !rotation_bits.babies.is_empty()
                        || plain.is_exact && !rotation_bits.folds.is_empty()
                }
                _ => false,
            })
    }

    pub fn key_count(&self) -> usize {
        let (bits, relinearises) = self.switches();
        bits.len() + usize::from(relinearises)
    }

    pub fn keys(&self, cube: Hypercube) -> Vec<Key> {
        let (bits, relinearises) = self.switches();
        let rotations = bits
            .into_iter()
            .map(|bit| Key::Automorphism(turn(cube, bit).exponent()));
        rotations
            .chain(relinearises.then_some(Key::Relinearisation))
            .collect()
    }

    /// For each instruction, the last one that reads it.
    pub(crate) fn last_uses(&self) -> Vec<usize> {
        let mut last = vec![usize::MAX; self.instructions.len()];
        for (at, instruction) in self.instructions.iter().enumerate() {
            instruction.reads().for_each(|read| last[read.node] = at);
        }
        last
    }

    /// The blocks of rows in a result of this shape.
    pub fn passes(&self, shape: &[usize]) -> usize {
        let free = self.spans.iter().zip(shape).find(|(span, _)| span.free);
        free.map_or(1, |(span, len)| len.div_ceil(span.room()))
    }

    /// The instructions that read one operand. Each has a copy of its own in the operand's file.
    pub(crate) fn copies(&self, problem: &Problem, operand: usize) -> Vec<usize> {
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
    pub fn layouts(&self, problem: &Problem, kept_bits: [u32; 2]) -> Vec<Layout> {
        let interface = &problem.interface;
        let exact = problem.tolerance().is_none();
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
                .filter(|(instruction, _)| !instruction.free)
                .collect(),
            scale,
        };
        let inputs = interface.inputs.iter().map(|input| {
            let reading = self
                .copies(problem, input.operand)
                .into_iter()
                .map(|at| &self.instructions[at]);
            let copies = reading
                .map(|instruction| copy(&instruction.spans, &instruction.lens, instruction.scale))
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
    pub(crate) fn stored_scale(&self) -> f64 {
        self.divisors
            .iter()
            .fold(self.last().scale, |scale, prime| scale * prime)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut products = 0.0;
        let mut rotations = 0.0;
        for instruction in &self.instructions {
            if let Kind::Product(from, _, rotation_bits) = &instruction.kind {
                let [babies, giants] = rotation_bits.steps().map(|steps| (steps - 1) as f64);
                products += instruction.ciphertexts() * instruction.terms();
                rotations += self.instructions[from.node].ciphertexts() * babies
                    + instruction.ciphertexts() * (giants + rotation_bits.folds.len() as f64);
            }
        }
        let tile: Vec<_> = self.spans.iter().map(|span| 1 << span.width).collect();
        let tile = Shape(&tile);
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
