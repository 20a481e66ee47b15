//! Internal to cipherblas: all of its vector code and all of its `unsafe`.
//!
//! Each kernel is written once. [`Isa`] compiles it for AVX2, AVX-512, NEON and plain Rust, and
//! picks one at run time. Kernels run on one thread, and they panic on slices of the wrong length,
//! which only a fault in a calling crate can produce.
//!
//! ```
//! use cipherblas_kernels::{Grouped, Isa, Panels};
//!
//! // The row (1, 2) times the column (3, 4).
//! let mut left = Panels::new(Isa::best());
//! left.load([1, 2], |index, column| column[0] = [1.0, 2.0][index]);
//! let right = Grouped::new(vec![3.0, 4.0], 2);
//! assert!(left.multiply(&right, 0..1).map(|column| column[0]).eq([11.0]));
//! ```

#![allow(unsafe_code)]

mod bits;
mod edwards;
mod elementwise;
mod fft;
mod gaussian;
mod gemm;
mod inner_sums;
mod isa;
mod lanes;
mod memory;
mod modular_gemm;
mod modulus;
mod narrow;
mod ntt;
mod peak;
mod powers;
mod residue_gemm;
mod residues;
mod storage;
mod strassen;
mod subring_sums;
mod tensor_sums;
mod word;
mod word_sums;

pub use bits::{pack, packed_bytes, top_residues, unpack};
pub use edwards::{Addends, PointLanes, Points};
#[cfg(target_arch = "x86_64")]
pub use edwards::{Avx2Integers, Ifma};
pub use elementwise::{BINOMIAL_PAIRS, Digit, TRITS_PER_WORD};
pub use fft::Fft;
pub use gemm::{Grouped, Panels};
pub use inner_sums::{InnerSum, MOST_PAIRS, compact, interleave};
pub use isa::Isa;
pub use memory::{prefetch, zeros};
pub use modular_gemm::{Split, Strip};
pub use modulus::Modulus;
pub use narrow::{Dot, NarrowStrip, NarrowWeights};
pub use ntt::Ntt;
pub use powers::SquareModulus;
pub use residues::{Combined, Start};
pub use storage::{ArrayReader, ArrayWriter, Storage};
pub use subring_sums::SUBRING_GROUP;
pub use word::{Word, pow2};
pub use word_sums::{BitField, WORD_GROUP, WordBlock};
