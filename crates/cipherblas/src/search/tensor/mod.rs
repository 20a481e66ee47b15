//! The search for a step of `tensor`.

mod cost;
mod space;
#[cfg(test)]
mod tests;

pub(crate) use space::propose;
