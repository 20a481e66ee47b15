//! Imports models that are built here, and compares their formulas with plain computations.

mod bad_input;
mod build;
#[path = "../../examples/clear/evaluate.rs"]
mod evaluate;
mod networks;
mod pipelines;
