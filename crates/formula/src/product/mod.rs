//! A result as one chain of matrix products plus a plain term, which is what the ops on whole inputs
//! compute. The planner states it, and here it is checked and its factors are bounded.

mod bounded;
mod chain;
mod derive;

pub use bounded::{Factor, Product, Use};
pub use chain::Piece;
