//! The BLAS paper's algorithms modulo primes, against plain products and their noise estimates.

mod formats;
mod harness;
mod products;
mod transposition;
