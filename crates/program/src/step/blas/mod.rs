//! CP-MM as a step: the product, its bias and the shrinking of its result, fused so
//! that each tile is finished while it is in cache.

mod audit;
mod prepared;
mod settings;
mod shortening;

pub use settings::{MOST_GEMMS, PlainProduct};
