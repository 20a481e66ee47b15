//! The op that runs a whole [network](crate::network), from its inputs to its reply.

mod bootstraps;
mod check;
mod entrywise;
mod kept;
mod maps;
mod memory;
mod pass;
mod prepare;
mod reply;
mod run;
mod weights;

pub use check::{Network, defences_of};
pub use memory::{footprint, key_bytes};
