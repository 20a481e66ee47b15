//! The search for an op of `bicyclic`.

mod draft;
mod space;

pub(super) use space::propose;
