//! Internal to cipherblas: a plan as plain data.
//!
//! These types are format version 2. A file stores a struct's fields in order, and a variant by its
//! position, so new variants go at the end. Nothing here has been checked: the crates `formula` and
//! `program` turn it into the live types, and refuse what does not hold.

#![allow(missing_docs, reason = "the crate is internal")]

mod kept;
mod layout;
mod parameters;
mod placement;
mod product;
mod program;
mod source;
mod span;
mod spread;

pub use cipherblas_base::encoding::{decode, encode};
pub use kept::{Errors, History, Holding, Keep, Kept, KeptForm, Room};
pub use layout::{KeptBits, Layout, Packing, PowerCopy, Scale, Secrets, Stagger, Stored, TileCopy};
pub use parameters::{AdditiveScheme, Key, Parameters, Purpose, WIDEST_PRIME};
pub use placement::Placement;
pub use product::{Chain, Factor, Product};
pub use program::{Body, Folding, FreeAxis, Input, Op, Output, Program, ValueId};
pub use source::{
    Curve, Equation, Node, NodeOp, Operand, Run, Scales, Selection, Source, Target, View, Window,
};
pub use span::{Span, TensorCopy};
pub use spread::Spread;
