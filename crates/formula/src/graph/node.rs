//! One operation of a graph, and what is known of its value.

use cipherblas_base::limits;

use super::form::Form;
use super::interval::Interval;
use super::norms::Norms;
use super::view::{Labels, View, first};
use super::window::Window;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Operand(usize, Form),
    /// The bits of a number, and the roundings that went into it.
    Number(u64, u32),
    Ones,
    Identity,
    /// A vector of powers of two.
    Powers(Vec<i32>),
    Add([View; 2]),
    Product([View; 2]),
    /// Its axes are those of the view, with a window's place for the last two, and then the
    /// place in the window.
    Windows(View, Window),
    /// A plain value in whole multiples of the number with these bits.
    Rounded(View, u64),
    /// One over each entry of a plain value.
    Reciprocal(View),
}

impl Op {
    pub fn reads(&self) -> &[View] {
        match self {
            Self::Add(sides) | Self::Product(sides) => sides,
            Self::Windows(value, _) | Self::Rounded(value, _) | Self::Reciprocal(value) => {
                std::slice::from_ref(value)
            }
            _ => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    /// The length of each label.
    pub lens: Vec<usize>,
    pub rank: usize,
    pub encrypted: bool,
    pub integer: bool,
    pub norms: Norms,
    /// Signed bounds on every entry. [`Graph::insert`](super::Graph::insert) derives them.
    pub interval: Interval,
    /// A bound on every partial sum that goes into an entry.
    pub partial_sums: f64,
    /// Computing the plain parts in `f64` moves an entry by this many roundings of its bound.
    pub(crate) roundings: f64,
}

impl Node {
    pub fn shape(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    pub fn summed(&self) -> Labels {
        first(self.lens.len()) & !first(self.rank)
    }

    pub fn magnitude(&self) -> f64 {
        self.norms.magnitude()
    }

    /// The most that computing the plain parts in `f64` moves an entry.
    pub(crate) fn rounding_error(&self) -> f64 {
        self.roundings * f64::EPSILON * self.magnitude()
    }

    pub fn number(&self) -> Option<f64> {
        if let Op::Number(bits, _) = self.op {
            Some(f64::from_bits(bits))
        } else {
            None
        }
    }

    /// Whether scales and errors that are derived from its bound stay inside the range of `f64`.
    pub(crate) fn is_moderate(&self) -> bool {
        let is_zero = self.magnitude() == 0.0 && self.interval == Interval::ZERO;
        !matches!(self.op, Op::Product(_)) || is_zero || is_moderate(self.magnitude())
    }
}

pub(crate) fn is_moderate(magnitude: f64) -> bool {
    (1.0 / limits::PRODUCT_MAGNITUDE..limits::PRODUCT_MAGNITUDE).contains(&magnitude)
}
