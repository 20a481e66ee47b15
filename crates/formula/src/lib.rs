//! Internal to cipherblas: what a job computes, with no cryptography.
//!
//! A [`Source`](source::Source) has a formula, the bounds on its operands, and a [`graph`] with
//! bounds on every value. Loading one derives those bounds again, and has a [`proof`] that what the
//! server computes equals the formula. This crate rewrites nothing: that is the planner's work.
//!
//! Nothing here is a stable interface, except as another cipherblas crate re-exports it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "the crate is internal"
)]

mod bad_rows;
pub mod bounds;
pub mod curve;
pub mod diagonals;
pub mod element;
pub mod error_budget;
pub mod graph;
pub mod interface;
pub mod language;
pub mod limits;
pub mod magnitude;
pub mod matrix_norms;
pub mod meetings;
pub mod names;
pub mod naming;
pub mod product;
pub mod proof;
pub mod scales;
pub mod skipping;
pub mod source;
pub mod stages;
pub mod statement;
mod stored;
pub mod units;
pub mod values;
pub mod violation;
