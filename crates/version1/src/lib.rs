//! Internal to cipherblas: reads a plan of format version 1 into a program for the live checker.
//!
//! Such a plan stores its formula as text, with the settings of one step. Its layouts, its ops and the
//! numbers that the client multiplies by follow from those by the rules of release 6e91057. This crate
//! is a frozen copy of just those rules: the formula's reader, the bounds that scales came from,
//! folding, fixed point, the recognition of products, and the lowering of `tensor`.
//!
//! **Never improve it.** Any other outcome would decrypt a stored reply wrongly. It has no search and
//! no noise analysis, and nothing else knows this version.

#![cfg_attr(not(feature = "rlwe"), allow(dead_code))]

mod digest;
mod graph;
mod language;
mod problem;
mod product;
mod program;
mod renumbering;
mod stored;
#[cfg(feature = "rlwe")]
mod tensor;

pub use digest::digest;
pub use program::programs;
