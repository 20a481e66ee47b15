//! The search for an op of `diagonal`.

mod cost;
mod draft;
mod space;

pub(super) use space::propose;
