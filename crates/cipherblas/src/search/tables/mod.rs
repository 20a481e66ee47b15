//! Drafts ops on tables of ciphertexts, which compute any formula node by node.
//!
//! Layouts are handed down from the results, and the client encrypts each operand in those that reach
//! it. At each product with a sum, the methods in `offers` say where its summed labels could go. A
//! descent over all those choices finds the cheapest program.

mod choices;
mod cost;
mod descent;
mod emit;
mod instruction;
mod levels;
mod lower;
mod memory;
mod moduli;
mod offers;
mod space;
#[cfg(test)]
mod tests;

pub(super) use levels::{RESULT_SHARE, bits};
pub(super) use space::propose;
