//! The operations that compute a formula, each on a table of ciphertexts.

use std::ops::Range;

use cipherblas_formula::graph::{Labels, View, members};
use cipherblas_ir::Span;

pub struct Program {
    pub instructions: Vec<Instruction>,
    /// It has the result's axes as labels.
    pub result: View,
    /// Of those axes.
    pub spans: Vec<Span>,
    /// The axis that may have any length.
    pub free: Option<usize>,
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
}

/// The nodes in these views are instructions.
#[derive(Clone, Debug)]
pub enum Kind {
    Input,
    Add(View, Side),
    Product(View, Side, RotationBits),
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
    /// Whether it is ones in place of a node of the graph.
    pub is_ones: bool,
    /// Those that the table has an axis for.
    pub labels: Labels,
    pub scale: f64,
    /// Whether each plaintext is one integer in all slots, with no rounding.
    pub is_exact: bool,
}

/// The rotations of a product, as bits of a slot's number.
#[derive(Clone, Debug, Default)]
pub struct RotationBits {
    pub babies: Range<u32>,
    pub giants: Range<u32>,
    pub folds: Range<u32>,
    /// With diagonals, the summed label and the plain side's.
    pub sharing: Option<[usize; 2]>,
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

    /// The largest number in its slots.
    pub fn size(&self) -> f64 {
        self.magnitude * self.scale
    }

    pub fn reads(&self) -> Vec<&View> {
        match &self.kind {
            Kind::Input => Vec::new(),
            Kind::Add(left, Side::Secret(right)) | Kind::Product(left, Side::Secret(right), _) => {
                vec![left, right]
            }
            Kind::Add(from, _)
            | Kind::Product(from, ..)
            | Kind::Windows(from)
            | Kind::Multiply(from, _)
            | Kind::Rescale(from) => vec![from],
        }
    }
}
