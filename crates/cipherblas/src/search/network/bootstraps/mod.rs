//! Drafts a network that is bootstrapped.
//!
//! The chain has the bootstrap's bottom primes, then those that the layers go down, and then the bootstrap's top ones.
//! `placement` chooses the layers that go back up. All layers share one width of primes, so `precision` has only a few
//! numbers of bits to choose, and `sketch` turns those into a chain.

mod placement;
mod precision;
mod proposal;
mod sketch;

pub(super) use proposal::with_bootstraps;
