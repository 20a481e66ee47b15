//! Encryption in the coefficients and in slots, against plain arithmetic.

mod encryption;
mod flood;
mod slots;
