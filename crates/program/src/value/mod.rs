//! The values of a program: what the checker knows of each, and how the server holds it.

mod live;
#[cfg(feature = "rlwe")]
mod table;
mod types;

#[cfg(feature = "rlwe")]
pub use live::Block;
pub use live::{Live, Passes, Produced};
#[cfg(feature = "rlwe")]
pub use table::{Errors, RealErrors, Table};
#[cfg(feature = "rlwe")]
pub use types::Matrix;
pub use types::{Input, Meaning, Reply, Type, mistyped};
