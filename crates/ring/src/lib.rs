//! Internal to cipherblas: polynomials in Z_q\[X\]/(X^N + 1).
//!
//! For q a power of two, coefficients are the left-aligned [`Word`](cipherblas_kernels::Word)s of
//! the kernels crate. For q a product of primes, see [`rns`].
//!
//! ```
//! use cipherblas_kernels::Isa;
//! use cipherblas_ring::Packed;
//!
//! // One polynomial with two coefficients modulo 2^12, which are 1 and 2.
//! let packed = Packed::from_bytes(vec![0x01, 0x20, 0x00], 2, 12);
//! let mut words = [0u64; 2];
//! packed.read(Isa::best(), 0, 0, &mut words);
//! assert_eq!(words, [1 << 52, 2 << 52]);
//! ```

mod packed;
mod product;
pub mod rns;
pub mod sample;

pub use packed::Packed;
pub use product::{Ring, Ternary, Transformed};
