//! The op that runs a whole [network](crate::network), from its inputs to its reply.

mod check;
mod entrywise;
mod maps;
mod memory;
mod pass;
mod prepare;
mod reply;
mod run;

pub use check::Network;
pub use memory::footprint;
