//! The search for a product of the `blas` method modulo primes.

mod cost;
mod space;
#[cfg(test)]
mod tests;
mod tiles;

pub(super) use space::propose;
