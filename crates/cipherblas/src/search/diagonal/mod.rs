//! The search for a step of `diagonal`.

mod cost;
mod draft;
mod space;

pub(crate) use space::propose;
