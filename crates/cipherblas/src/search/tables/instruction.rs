//! A draft of ops on tables, in a form that is quick to build and to price.

use std::collections::BTreeSet;

use cipherblas_formula::graph::{Labels, View, members};
use cipherblas_ir::Span;
use cipherblas_program::ops::tables::Rotations;

pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The instruction that gives each result.
    pub results: Vec<usize>,
    /// The primes that rescaling divides by, in order.
    pub divisors: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub kind: Kind,
    /// The node of the graph whose value it has, with the same axes.
    pub node: usize,
    /// Of each label. The first `rank` are the axes of its table.
    pub spans: Vec<Span>,
    pub lens: Vec<usize>,
    pub rank: usize,
    /// The axes whose padding holds zeros.
    pub clean: Labels,
    /// The primes that have been divided out.
    pub depth: usize,
    pub scale: f64,
    /// A positive bound on its values.
    pub magnitude: f64,
    /// What the cover of a result adds to its magnitude.
    pub headroom: f64,
}

/// The nodes in these views are instructions.
#[derive(Clone, Debug)]
pub enum Kind {
    Input,
    Add(View, Side),
    Product(View, Side, Rotations),
    Windows(View),
    /// By an integer.
    Multiply(View, f64),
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
    pub labels: Labels,
    pub scale: f64,
    /// Whether each plaintext is one number in all slots.
    pub is_scalar: bool,
    /// Whether those numbers are integers before any rounding.
    pub is_exact: bool,
}

impl Instruction {
    /// What its modulus must hold.
    pub fn room(&self) -> f64 {
        (self.magnitude + self.headroom) * self.scale
    }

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
        let steps = if let Kind::Product(.., rotations) = &self.kind {
            rotations.steps()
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

    pub fn reads(&self) -> impl Iterator<Item = &View> {
        let first = match &self.kind {
            Kind::Input => None,
            Kind::Add(from, _)
            | Kind::Product(from, ..)
            | Kind::Windows(from)
            | Kind::Multiply(from, _)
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
    /// The bits that are rotated by, and whether two ciphertexts are multiplied.
    fn switches(&self) -> (BTreeSet<u32>, bool) {
        let mut bits = BTreeSet::new();
        let mut relinearises = false;
        for instruction in &self.instructions {
            if let Kind::Product(_, side, rotations) = &instruction.kind {
                bits.extend(rotations.bits());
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
                Kind::Product(_, Side::Plain(plain), rotations) => {
                    !rotations.babies.is_empty() || plain.is_exact && !rotations.folds.is_empty()
                }
                _ => false,
            })
    }

    pub fn key_count(&self) -> usize {
        let (bits, relinearises) = self.switches();
        bits.len() + usize::from(relinearises)
    }

    /// For each instruction, the last one that reads it.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last = vec![usize::MAX; self.instructions.len()];
        for (at, instruction) in self.instructions.iter().enumerate() {
            instruction.reads().for_each(|read| last[read.node] = at);
        }
        last
    }

    /// The blocks of rows in a result of this shape, which has this `free` axis.
    pub fn passes(&self, shape: &[usize], free: Option<usize>) -> usize {
        let spans = &self.instructions[self.results[0]].spans;
        let block = spans.iter().find(|span| span.free).zip(free);
        block.map_or(1, |(span, axis)| shape[axis].div_ceil(span.room()))
    }
}
