//! Ops on tables of ciphertexts whose slots are cut into fields of bits. They compute any formula,
//! node by node.
//!
//! Each axis of a value has a [field](cipherblas_ir::Span), and the value repeats along all other
//! bits. So elementwise operations and broadcasting need no rotations. An axis that is summed over
//! takes the bits above all others, where rotating and adding leaves the sum in every slot, with no
//! junk to mask. The tiles are those of Aharoni et al., *HeLayers*.
//!
//! Kept data fixes its own layout. `load` and `keep` are its ways in and out, and `pack` and `turn` convert it.
//!
//! `docs/error-bound.md` derives the rules for noise. They use only IEEE 754 operations, so that every
//! platform computes the same bound.

pub mod add;
pub mod add_plain;
mod arrays;
mod contraction;
pub mod expand;
pub mod gather;
pub mod keep;
pub mod load;
pub mod mask;
pub mod multiply;
pub mod multiply_plain;
mod noise;
pub mod pack;
mod placement;
mod plain;
pub mod rescale;
mod rotations;
mod run;
pub mod scale;
pub mod shift;
pub mod sum;
mod tally;
pub mod turn;
pub mod windows;

pub use noise::{ExactFactor, exact_fresh, exact_product};
pub use placement::{LARGEST_DEGREE, LARGEST_EXACT_DEGREE, Placement, padded};
pub use rotations::{Diagonals, Rotations};
