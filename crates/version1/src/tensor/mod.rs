//! The step `tensor`, whose instructions follow from a list of choices and a precision.

mod choices;
mod instruction;
mod levels;
mod lower;
mod ops;

pub(crate) use instruction::{Kind, Program};
pub(crate) use lower::lower;
