//! The search for CP-MM modulo a power of two.

mod cost;
mod space;

pub(super) use space::propose;
