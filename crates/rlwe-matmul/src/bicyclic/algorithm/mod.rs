//! Whole products behind one interface: the paper's algorithms, and those that it compares with.

mod interface;
mod jkls;
mod lu;
mod segmented;
mod tiled;

pub use interface::{Algorithm, Side};
pub use jkls::Jkls;
pub use lu::Lu;
pub use segmented::Segmented;
pub use tiled::Tiled;
