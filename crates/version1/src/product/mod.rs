//! A formula as one chain of matrix products plus a plain term, which every step but `tensor` works from.

mod chain;
mod recognise;
mod sum;

pub(crate) use recognise::{Product, Reading};
