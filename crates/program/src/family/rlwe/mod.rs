//! RLWE with a power-of-two modulus, and values in the coefficients.

mod keys;
mod layouts;
mod lines;
mod power_of_two;

pub(crate) use keys::encryption_key;
pub use layouts::{flooded_values, params, parts, scale};
pub use lines::Lines;
pub use power_of_two::Rlwe;
