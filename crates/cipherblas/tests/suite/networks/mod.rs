//! Formulas with activations on the server.

mod activations;
mod bootstraps;
mod layouts;
mod measured;
pub mod model;
mod sparse;
mod witnesses;
