//! Leaves nothing in a reply but its entries.
//!
//! The mask of a bare result is a known function of the other parties' operands. Its spare slots hold
//! padding and partial sums, and the noise under its integers is that of the input times the weights.
//! So the server clears all that is not an entry, and adds a fresh encryption of zero with a wide error.

mod blocks;
mod clearing;
mod cover;
mod op;

pub use blocks::Sanitiser;
pub use op::Sanitise;
