//! The bootstrap itself, in either kind of ring. It tracks nothing at run time: a [`Schedule`] has derived every scale and error.
//!
//! 1. The *descent* moves the slots into the coefficients, and down to the lowest prime q. A value x of at most 1 is then the
//!    coefficient q·x·a/2π, for a small *angle* a.
//! 2. The ciphertext is read under all primes. Over q, each coefficient is now t = I + x·a/2π, with a small whole *overflow* I.
//! 3. The *ascent* moves the coefficients into the slots.
//! 4. A polynomial gives sin 2πt, which is about a·x.
//!
//! That is the order of section 6.2 of the BLAS paper, which leaves room for products between steps 1 and 2. A [`Design`] chooses
//! the primes and the [`Settings`] for some precision.

#![allow(missing_docs, reason = "the module is internal")]

mod design;
mod factor;
mod linear;
mod overflow;
mod prepared;
mod promise;
mod schedule;
mod settings;
mod sine;
mod squarings;

pub use design::{Design, Target};
pub use linear::Stage;
pub use overflow::{FAILURE, Overflow};
pub use prepared::{Ascent, Descent};
pub use promise::Promise;
pub use schedule::Schedule;
pub use settings::Settings;
