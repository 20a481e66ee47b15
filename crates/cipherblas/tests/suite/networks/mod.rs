//! Formulas with activations on the server.

mod activations;
mod layouts;
mod measured;
mod model;
mod sparse;
mod witnesses;
