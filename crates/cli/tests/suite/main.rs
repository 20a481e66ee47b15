//! The program as a script calls it.

mod commands;
mod harness;
mod refusals;
mod tables;
