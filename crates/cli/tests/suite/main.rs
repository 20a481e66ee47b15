//! The program as a script calls it.

mod blocks;
mod commands;
mod harness;
mod headers;
mod refusals;
mod tables;
mod tensors;
