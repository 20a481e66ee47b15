//! How a plan computes its source: a list of ops on encrypted values.

use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::parameters::Parameters;
use crate::source::{Source, Window};

/// The number of a value. The inputs come first, and each op adds one.
pub type ValueId = usize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub source: Source,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    pub parameters: Parameters,
    /// The axes that may have other lengths than the declared ones.
    pub free: Vec<FreeAxis>,
    /// One for each encrypted operand, in their order.
    pub inputs: Vec<Input>,
    pub ops: Vec<Op>,
    /// One for each target of the source.
    pub results: Vec<Output>,
}

/// An axis of an encrypted operand, and the axis of the result that it becomes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FreeAxis {
    pub operand: usize,
    pub axis: usize,
    pub result: usize,
}

/// An array as a matrix. Its other axes have length 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Folding {
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

/// How the client encodes an operand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The operand's node, which has its scales and its unit.
    pub node: usize,
    /// If given, the client copies out these windows.
    pub window: Option<Window>,
    pub folding: Folding,
    /// How often the matrix, which then has one row, is stacked on itself.
    pub repeats: usize,
    pub layout: Layout,
}

/// One operation, which is about as large as a layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Op {
    /// The name under which its kind is registered.
    pub kind: String,
    pub args: Vec<ValueId>,
    /// The struct of that kind, encoded as the plan is.
    pub settings: Vec<u8>,
}

/// How the client decodes a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: ValueId,
    pub layout: Layout,
    pub folding: Folding,
    /// What the client multiplies every entry by.
    pub factor: f64,
}
