//! One operation of a graph, and what is known of its value.

use cipherblas_base::limits;

use super::form::Form;
use super::interval::Interval;
use super::norms::Norms;
use super::view::{Labels, View, first};
use super::window::Window;
use crate::curve::Curve;

/// Up to here, the roundings in plain parts stay inside the slack of every norm.
const MOST_ROUNDINGS: f64 = (1u64 << 31) as f64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Operand(usize, Form),
    /// The bits of a number, and the roundings that went into it.
    Number(u64, u32),
    Ones,
    Identity,
    /// A square matrix with ones on and below its diagonal.
    Triangle,
    Selection(cipherblas_ir::Selection),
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
    /// A function of each entry of an encrypted value, which the server approximates by a polynomial.
    Curve(View, Curve),
}

impl Op {
    pub fn reads(&self) -> &[View] {
        match self {
            Self::Add(sides) | Self::Product(sides) => sides,
            Self::Windows(value, _)
            | Self::Rounded(value, _)
            | Self::Reciprocal(value)
            | Self::Curve(value, _) => std::slice::from_ref(value),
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
    /// Signed bounds on every entry.
    pub interval: Interval,
    /// A bound on every partial sum that goes into an entry.
    pub partial_sums: f64,
    /// Computing the plain parts in `f64` moves an entry by this many roundings of its bound.
    pub roundings: f64,
    pub parts: Parts,
}

/// What holds of a node together with all that it depends on.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    /// The size in `f64` of the largest plain part that the server makes.
    pub largest_bytes: u64,
    /// Whether all stay within the range and the precision of `f64`.
    pub are_computable: bool,
    /// Whether `f64` computes every plain part of integers exactly.
    pub are_exact: bool,
}

impl Parts {
    pub(super) const NONE: Self = Self {
        largest_bytes: 0,
        are_computable: true,
        are_exact: true,
    };

    /// Those of a new `node`, which reads these others.
    pub(super) fn of(node: &Node, reads: &[&Node]) -> Self {
        // Rounding gives a whole float however large it is, and fixed point counts its error.
        let is_plain_integer =
            !node.encrypted && node.integer && !matches!(node.op, Op::Rounded(..));
        let own = Self {
            largest_bytes: if node.is_plain_part() {
                node.bytes()
            } else {
                0
            },
            are_computable: node.is_moderate() && node.roundings <= MOST_ROUNDINGS,
            are_exact: !is_plain_integer || node.partial_sums <= limits::INTEGER_MAGNITUDE,
        };
        reads.iter().fold(own, |all, read| Self {
            largest_bytes: all.largest_bytes.max(read.parts.largest_bytes),
            are_computable: all.are_computable && read.parts.are_computable,
            are_exact: all.are_exact && read.parts.are_exact,
        })
    }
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

    /// The least magnitude that an entry can have once `f64` has computed it, or else less than 0.
    pub(crate) fn least_magnitude(&self) -> f64 {
        self.interval.low.max(-self.interval.high) - self.rounding_error()
    }

    /// Whether `f64` holds the reciprocal of every entry.
    pub(crate) fn is_invertible(&self) -> bool {
        let least = self.least_magnitude();
        least > 0.0 && least.recip().is_normal()
    }

    /// The most that computing the plain parts in `f64` moves an entry.
    pub fn rounding_error(&self) -> f64 {
        self.roundings * f64::EPSILON * self.magnitude()
    }

    /// Whether the server makes it in the clear, as opposed to being given it.
    pub(crate) fn is_plain_part(&self) -> bool {
        !self.encrypted && !matches!(self.op, Op::Operand(..))
    }

    /// The size of its value in `f64`.
    pub(crate) fn bytes(&self) -> u64 {
        limits::entries(self.shape()).saturating_mul(8)
    }

    pub fn number(&self) -> Option<f64> {
        if let Op::Number(bits, _) = self.op {
            Some(f64::from_bits(bits))
        } else {
            None
        }
    }

    /// Whether scales and errors that are derived from its bound stay inside the range of `f64`.
    pub fn is_moderate(&self) -> bool {
        let is_zero = self.magnitude() == 0.0 && self.interval == Interval::ZERO;
        !matches!(self.op, Op::Product(_)) || is_zero || is_moderate(self.magnitude())
    }
}

pub(crate) fn is_moderate(magnitude: f64) -> bool {
    (1.0 / limits::PRODUCT_MAGNITUDE..limits::PRODUCT_MAGNITUDE).contains(&magnitude)
}
