//! The meaning of each supported operator.

mod activations;
mod arithmetic;
mod constants;
mod indexing;
mod norms;
mod pipelines;
mod products;
mod reductions;
mod reshaping;
mod sliding;
mod table;
mod windows;

pub(crate) use table::{is_standard, operator};
