//! Internal to cipherblas: how a formula is computed under encryption.
//!
//! A program is a list of [`ops`] on typed [`value`]s. The [`check`]er derives the type and the noise
//! of each value from those of the op's arguments, and from those the error bound and the keys. Then
//! [`exec`] runs the ops on ciphertexts, or [`sweeps`] does if those are [`kept`]. This crate has no search and no estimate of cost.
//!
//! Nothing here is a stable interface, except as another cipherblas crate re-exports it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "the crate is internal"
)]
#![cfg_attr(not(all(feature = "rlwe", feature = "additive")), allow(dead_code))]

#[cfg(not(any(feature = "rlwe", feature = "additive")))]
compile_error!("cipherblas needs the feature `rlwe` or `additive`");

pub mod cache;
pub mod check;
#[cfg(feature = "rlwe")]
pub mod defences;
pub mod exec;
pub mod family;
pub mod kept;
pub mod method;
#[cfg(feature = "rlwe")]
pub mod network;
pub mod operation;
pub mod ops;
pub mod reserve;
pub mod scheme;
pub mod sweeps;
pub mod value;
pub mod verdict;
