//! Powers modulo the square of an odd number, for four bases at once. Paillier's scheme spends most of its time on them.

mod digits;
mod square;

pub use square::SquareModulus;
