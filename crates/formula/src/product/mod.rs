//! A formula that is one chain of matrix products plus a plain term. Every method but `tensor`
//! works from this form.

mod chain;
mod factors;
mod recognise;
mod sum;

pub use chain::ChainFactor;
pub use factors::{Factor, Product, Source};
pub use recognise::Subject;
