//! Proves that two values of a graph are equal, whatever the operands hold.
//!
//! The planner rewrites a formula to make it cheap, and the plan stores the outcome. The checker
//! knows none of those rewrites. It multiplies both sides out into sums of products, until the terms
//! cancel. So a planner may use any identity of sums and products, and a stored plan cannot claim a
//! formula that it does not compute.
//!
//! Multiplying out a whole network would give too many terms. So the plan lists an
//! [equation](crate::graph::Equation) for each node that was rewritten. Each is proved from those
//! before it, and then replaces that node wherever it is met.

mod labelling;
mod prover;
mod term;

pub use prover::{Claim, Prover};
pub use term::Term;
