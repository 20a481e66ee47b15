//! Ciphertexts that outlive their plan: their sizes, their first errors, and making and adding their blocks.
//!
//! A kept array has one of three [forms](cipherblas_ir::KeptForm). A table lies in *rows*: each column has its own
//! ciphertexts, with the rows along their slots. So work on columns rotates nothing, and more rows are just more blocks.
//! A small array, or one that came from a sum over rows, is *packed* into coefficients.

mod blocks;
mod geometry;
mod history;
#[cfg(feature = "rlwe")]
mod rescaling;

pub use blocks::{add, encrypt, zeros};
pub use geometry::Geometry;
pub use history::{history_of, reading_error};
#[cfg(feature = "rlwe")]
pub(crate) use rescaling::Rescaling;
