//! Internal to cipherblas: how a problem is computed under encryption.
//!
//! A [`Schedule`](schedule::Schedule) has the parameters, the keys, the layouts and the steps. Its
//! audit derives the error bound from those alone. This crate has no search and no estimate of cost.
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

pub mod family;
pub mod layout;
pub mod method;
pub mod parameters;
pub mod schedule;
pub mod scheme;
pub mod step;
pub mod stored;
