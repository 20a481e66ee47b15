//! Internal to cipherblas: polynomials in Z_q\[X\]/(X^N + 1).
//!
//! For q a power of two, coefficients are the left-aligned [`Word`](cipherblas_kernels::Word)s of
//! the kernels crate. For q a product of primes, see [`rns`].

mod packed;
mod product;
pub mod rns;
pub mod sample;

pub use packed::Packed;
pub use product::{Ring, Ternary, Transformed};
