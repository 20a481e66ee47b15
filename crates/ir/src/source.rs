//! What a plan computes: its formula, and the graph that stands for it.

use serde::{Deserialize, Serialize};

use crate::kept::{Keep, Kept};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub formula: String,
    pub operands: Vec<Operand>,
    /// `None` for exact integers.
    pub tolerance: Option<f64>,
    /// Whether the planner chose the tolerance, because the user gave none.
    pub is_default_tolerance: bool,
    pub public_encryption: bool,
    pub hide_plain: bool,
    pub share_result: bool,
    /// Whether a reply may show the operands that the key's holder does not have.
    pub public_plain: bool,
    /// Whether a decrypted result may show the key.
    pub private_result: bool,
    /// Whether the key's holder may decrypt values that tell more than the results.
    pub client_steps: bool,
    /// If given, the results stay with the server.
    pub keep: Option<Keep>,
    /// Whether the planner had a sample, so that the server takes any step that the client may not.
    pub is_sampled: bool,
    /// Whether the tolerance holds only for the largest error on that sample.
    pub is_measured: bool,
    /// Each node comes after those that it reads.
    pub nodes: Vec<Node>,
    /// The steps by which the planner rewrote the formula. The checker proves each in turn.
    pub equations: Vec<Equation>,
    /// In fixed point, the unit of each rounding, in the order of the nodes that round.
    pub units: Option<Vec<f64>>,
    /// One for each reply.
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    pub name: String,
    pub encrypted: bool,
    pub shape: Vec<usize>,
    pub integer: bool,
    pub range: [f64; 2],
    pub row_norm: Option<f64>,
    pub column_norm: Option<f64>,
    pub spectral_norm: Option<f64>,
    pub column_one_norm: Option<f64>,
    /// If given, all other diagonals are zero.
    pub diagonals: Option<Vec<i64>>,
    pub scales: Option<Scales>,
    /// What the client subtracts from every entry before it encrypts them.
    pub centre: Option<f64>,
    /// The names of its columns in the order in which they are given, or none. Its bounds have them in
    /// the order of the first operand that it meets with those names.
    pub columns: Vec<String>,
    /// Whether the client scales each row to a unit norm.
    pub any_size: bool,
    /// If given, it was encrypted or computed under an earlier plan.
    pub kept: Option<Kept>,
}

/// The entries at place i of `axis` have a magnitude up to 2^`exponents[i]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scales {
    pub axis: usize,
    pub exponents: Vec<i16>,
}

/// One operation in index notation. Its first `rank` labels are its axes, and it sums over the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub op: NodeOp,
    /// The length of each label.
    pub lens: Vec<usize>,
    pub rank: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NodeOp {
    /// An operand less its centre, divided by these scales, and then in whole multiples of this unit.
    Operand {
        index: usize,
        scales: Option<Scales>,
        unit: Option<f64>,
    },
    /// A number that this many roundings of `f64` went into.
    Number {
        value: f64,
        roundings: u32,
    },
    Ones,
    Identity,
    /// A vector of powers of two, by their exponents.
    Powers(Vec<i32>),
    Add([View; 2]),
    Product([View; 2]),
    Windows(View, Window),
    /// A plain value in whole multiples of a unit.
    Rounded(View, f64),
    Reciprocal(View),
    Curve(View, Curve),
    Selection(Selection),
    /// A square matrix with ones on and below its diagonal.
    Triangle,
}

/// A node's value, with a label of its reader for each axis. An axis of length 1 may have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub node: usize,
    pub axes: Vec<Option<usize>>,
}

/// How a kernel slides over the last two axes of an image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub image: [usize; 2],
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

/// The claim that `node` equals `value` times powers of two along its axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Equation {
    pub node: usize,
    pub value: View,
    /// For each axis, the exponents or an empty list. With no powers at all, it may be empty.
    pub exponents: Vec<Vec<i32>>,
}

/// The way from one result as it is written to what the server computes for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub shape: Vec<usize>,
    pub written: View,
    /// What the client adds last.
    pub centre: Option<f64>,
    /// The written value less that centre.
    pub centred: View,
    /// For each axis, the exponents of the powers of two that the client multiplies by, or none.
    pub exponents: Vec<Vec<i32>>,
    /// The centred value without those powers.
    pub levelled: View,
    /// In fixed point, what the integer 1 stands for.
    pub unit: Option<f64>,
    /// The levelled value, in that unit if there is one. The ops compute this.
    pub root: View,
}

/// An array of zeros and ones whose leading axes count its outputs in row-major order, and whose other axes count its
/// inputs. It has a one wherever an output takes an input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub output_axes: usize,
    /// In the order of their outputs.
    pub runs: Vec<Run>,
}

/// Evenly spaced outputs that take evenly spaced inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    pub output: usize,
    pub output_step: usize,
    pub input: usize,
    pub input_step: isize,
    pub count: usize,
}

impl Run {
    /// Neighbouring outputs that take neighbouring inputs.
    pub fn new(output: usize, input: usize, count: usize) -> Self {
        Self {
            output,
            output_step: 1,
            input,
            input_step: 1,
            count,
        }
    }
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Curve {
    Abs,
    Exp,
    Log,
    Relu,
    Sigmoid,
    Sqrt,
    Tanh,
    Gelu,
    /// GELU as it is approximated with `tanh`.
    TanhGelu,
    Silu,
    Reciprocal,
    InverseSqrt,
    /// The number itself, which is expected between the two whose bits these are.
    Watched([u64; 2]),
}
