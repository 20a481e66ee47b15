//! Products with a plain integer matrix from additions alone, over any additive [`Group`].
//!
//! [`Compressed`] is Cussen and Ullman's method for one vector, as Ramapragada and Banerjee apply
//! it in *Fast Plaintext-Ciphertext Matrix Multiplication from Additively Homomorphic Encryption*.
//! It needs no allocator. The `alloc` feature adds `Program`, a schedule for a whole matrix.
//!
//! ```
//! use cipherblas_cussen::{Compressed, Integers, buffer_len};
//!
//! let weights = [3, 1, 4, 1, 5, 9, 2, 6];
//! let compressed = Compressed::new(weights, 4, [0; buffer_len(8, 4)])?;
//! assert_eq!(compressed.counts().multiplications, 1);
//!
//! let (mut multiples, mut scratch) = ([0; 8], [0; 8]);
//! compressed.multiply(&Integers, &10, &mut multiples, &mut scratch)?;
//! assert_eq!(multiples, [30, 10, 40, 10, 50, 90, 20, 60]);
//! # Ok::<(), cipherblas_cussen::Error>(())
//! ```

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "alloc")]
mod compile;
mod compress;
mod error;
mod group;
#[cfg(feature = "alloc")]
mod matrix;
pub mod paper;
#[cfg(feature = "alloc")]
mod program;
#[cfg(feature = "alloc")]
mod schedule;

pub use compress::{Compressed, Counts, buffer_len};
pub use error::Error;
pub use group::{Counting, Group, Integers, ladder};
#[cfg(feature = "alloc")]
pub use {
    compile::full_table_operations,
    matrix::Matrix,
    program::{Program, Registers},
    schedule::Schedule,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cussen.md")]
struct ManualExamples;
