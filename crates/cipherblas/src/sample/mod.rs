//! What is learnt from a sample of an operand's data.

mod facts;
mod weights;

pub(crate) use facts::{Sample, Tally};
pub(crate) use weights::Weights;
