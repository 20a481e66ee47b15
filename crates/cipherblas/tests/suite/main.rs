//! The library as its users call it. One binary, so that it is linked once.

mod accuracy;
mod additive;
mod attacks;
mod bad_rows;
mod bicyclic;
mod blocks;
mod centres;
mod client_steps;
mod coefficients;
mod corners;
mod counting;
mod covers;
mod default_tolerance;
mod defaults;
mod diagonal;
mod division;
mod files;
mod fixed_masks;
mod formulas;
mod glue;
mod harness;
mod hints;
mod index;
mod kept;
mod limits;
mod matrix_norms;
mod names;
mod neighbours;
mod networks;
mod planner;
mod prepared;
mod privacy;
mod programs;
mod proofs;
mod random;
#[path = "../common/programs.rs"]
mod random_programs;
mod refusals;
mod row_counts;
mod samples;
mod sanitiser;
mod service;
#[cfg(feature = "proptest")]
mod strategies;
mod uneven;
mod warnings;
mod whole;
mod wide;
mod words;
#[path = "../common/writer.rs"]
mod writer;
