//! Any formula as a step, on tables of ciphertexts whose slots are cut into fields of bits.
//!
//! Each axis of a value has a [field](crate::layout::Span), and the value repeats along all other bits. So
//! elementwise operations and broadcasting need no rotations. An axis that is summed over takes the
//! bits above all others, where rotating and adding leaves the sum in every slot, with no junk to
//! mask. Layouts are handed down from the result, and the client encrypts each operand in those
//! that reach it. The tiles are those of Aharoni et al., *HeLayers*.

mod audit;
mod choices;
mod levels;
mod lower;
mod memory;
mod noise;
mod prepared;
mod program;
mod settings;
mod tables;

pub use choices::LayoutChoices;
pub use levels::{Levels, bits, nominal_prime};
pub use lower::lower;
pub use memory::{plaintexts, working_bytes};
pub use noise::{Noise, largest_integer};
pub use program::{Instruction, Kind, Program, Side};
pub use settings::{LARGEST_DEGREE, MOST_LIMBS, MOST_PRECISION, TensorProgram, models};
