//! Every family of products, against plain products and their noise estimates.

mod bicyclic;
mod blas;
mod by_hand;
mod diagonal;
mod primes;
mod stored;
