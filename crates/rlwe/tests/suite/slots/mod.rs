//! CKKS and BFV with slots, against plain arithmetic.

mod moduli;
mod noise;
mod operations;
mod plain;
mod refusals;
mod room;
