//! Asks every method for its offers, and takes the cheapest.
//!
//! Costs are estimates for a nominal core. They are fixed, so that a job gets the same plan on every
//! machine. `cargo bench -- --full planner` holds them against measurements.

mod choice;
mod explain;
mod refusal;

pub(crate) use choice::{Choice, Chosen, choose};
