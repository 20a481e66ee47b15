//! How a matrix lies in ciphertexts.

mod kinds;
mod span;
mod spread;

pub use kinds::{Input, Layout, Packing, PowerCopy, Scale, TileCopy};
pub use span::{Span, TensorCopy};
pub use spread::Spread;
