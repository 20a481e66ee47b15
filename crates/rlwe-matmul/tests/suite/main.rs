//! Every family of products, against plain products and their noise estimates.

mod bicyclic;
mod blas;
mod diagonal;
mod primes;
