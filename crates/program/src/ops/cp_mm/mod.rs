//! CP-MM modulo a power of two. The product, its bias and the shrinking of its result are fused, so
//! that each tile is finished while it is in cache.

mod op;
mod prepared;
mod settings;
mod shortening;

pub use op::CpMm;
pub use settings::{MOST_GEMMS, Settings};
