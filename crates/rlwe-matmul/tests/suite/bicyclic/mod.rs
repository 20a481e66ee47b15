//! Products of two encrypted matrices, on the plain model and under encryption.

mod algorithms;
mod counts;
mod harness;
mod matrices;
mod noise;
mod refusals;
