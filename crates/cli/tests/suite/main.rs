//! The program as a script calls it.

mod accuracy;
mod blocks;
mod commands;
#[cfg(target_os = "linux")]
mod defaults;
mod faults;
mod harness;
mod headers;
#[cfg(target_os = "linux")]
mod memory;
mod misreads;
mod outputs;
mod refusals;
mod tables;
mod tensors;
