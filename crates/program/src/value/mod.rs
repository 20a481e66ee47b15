//! The values of a program: what the checker knows of each, and how the server holds it.

mod cut;
mod live;
#[cfg(feature = "rlwe")]
mod table;
mod types;

pub use cut::{Cut, blocks_of};
#[cfg(feature = "rlwe")]
pub use live::Block;
pub use live::{Live, Passes, Piece, Produced};
#[cfg(feature = "rlwe")]
pub use table::{Errors, Home, RealErrors, Table};
#[cfg(feature = "rlwe")]
pub use types::Matrix;
#[cfg(feature = "rlwe")]
pub(crate) use types::overflow;
pub use types::{Input, Meaning, Reply, Type, Watching, mistyped};
