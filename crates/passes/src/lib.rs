//! Internal to cipherblas: the rewrites that make a formula cheaper to compute encrypted.
//!
//! Only the planner uses them. A plan stores what they give, and its checker proves that equal to the
//! formula, so they can change from release to release. A rewrite must record an
//! [equation](cipherblas_formula::graph::Graph::equate) for each node that it replaces.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "the crate is internal"
)]

mod distribute;
mod fixed_point;
mod fold;
mod levelling;
mod problem;
mod product;

pub use fixed_point::Level;
pub use problem::{Problem, Rewrites};
pub use product::Recognised;
