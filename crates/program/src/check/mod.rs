//! The checker: all that a loaded plan trusts, with the ops' own checks and the source's.
//!
//! It goes through the ops once. Each derives the type and the noise of its value from those of its
//! arguments, and shows that it computes its node of the graph. The error bounds, the keys and the
//! memory follow from that. Nothing here searches, and nothing knows what an op costs.

mod checked;
mod checker;

pub use checked::{Checked, Output, Step};
pub use checker::{Checker, check};
