//! The search for a step of `bicyclic`.

mod draft;
mod space;

pub(crate) use space::propose;
