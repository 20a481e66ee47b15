//! CKKS and BFV modulo a product of primes, with values in the slots or in the coefficients.

mod arrangement;
mod grid;
mod keys;
mod matrix;
mod primes;
mod ring;
mod tensor;

pub(crate) use arrangement::tile_copy;
pub use grid::{Encoding, Grid};
pub use keys::Bundle;
pub use matrix::SlotMatrix;
pub use primes::Slots;
pub use ring::Ring;
pub(crate) use tensor::{are_apart, encode_packed, encode_slots};
pub use tensor::{copy_of, folding};
