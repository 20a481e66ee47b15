//! The library as its users call it. One binary, so that it is linked once.

mod accuracy;
mod additive;
mod attacks;
mod bad_rows;
mod bicyclic;
mod blocks;
mod centres;
mod coefficients;
mod corners;
mod covers;
mod default_tolerance;
mod defaults;
mod diagonal;
mod division;
mod files;
mod formulas;
mod harness;
mod hints;
mod limits;
mod matrix_norms;
mod names;
mod planner;
mod privacy;
mod programs;
mod proofs;
mod random;
mod refusals;
mod samples;
mod sanitiser;
mod service;
mod uneven;
mod warnings;
mod whole;
#[path = "../common/writer.rs"]
mod writer;
