//! Internal to cipherblas: polynomials in Z_q\[X\]/(X^N + 1), for q a power of two.
//!
//! Coefficients are the left-aligned [`Word`](cipherblas_kernels::Word)s of the kernels crate.

mod packed;
mod product;
pub mod sample;

pub use packed::Packed;
pub use product::{Ring, Ternary, Transformed};
