//! Internal to cipherblas: what a job computes, with no cryptography.
//!
//! A [`Statement`](statement::Statement) has a formula's text and the bounds on its operands. Reading
//! it gives a [`graph`] with bounds on every value, and then a [`Problem`](problem::Problem): what
//! the server computes, and what the client does before and after.
//!
//! Nothing here is a stable interface, except as another cipherblas crate re-exports it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "the crate is internal"
)]

pub mod bounds;
pub mod diagonals;
pub mod element;
pub mod error_budget;
pub mod graph;
pub mod interface;
pub mod language;
pub mod limits;
pub mod magnitude;
pub mod matrix_norms;
pub mod problem;
pub mod product;
pub mod scales;
pub mod statement;
pub mod units;
pub mod values;
pub mod violation;
