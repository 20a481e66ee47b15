//! The program as a script calls it.

mod blocks;
mod commands;
#[cfg(target_os = "linux")]
mod faults;
mod harness;
mod headers;
mod misreads;
mod outputs;
mod refusals;
mod tables;
mod tensors;
