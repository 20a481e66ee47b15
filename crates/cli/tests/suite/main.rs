//! The program as a script calls it.

mod accuracy;
mod bad_rows;
mod blocks;
mod columns;
mod commands;
mod counting;
#[cfg(target_os = "linux")]
mod defaults;
mod exports;
mod faults;
mod harness;
mod headers;
#[cfg(target_os = "linux")]
mod kept;
mod memory;
mod misreads;
mod models;
mod networks;
mod outputs;
mod prepared;
mod programs;
mod refusals;
#[cfg(target_os = "linux")]
mod service;
mod tables;
mod tensors;
