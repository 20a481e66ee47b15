//! Bootstrapping for CKKS.

mod files;
mod fixture;
mod precision;
mod real_ring;
mod refusals;
mod secure;
