//! A formula as a graph, under the bounds of version 1: every term counts by its magnitude, and a zero
//! factor as 1. Scales and units came from those bounds. The live checker derives its own.

mod axes;
mod build;
mod fixed;
mod fold;
mod node;
mod norms;
mod scales;

pub(crate) use build::Graph;
#[cfg(feature = "rlwe")]
pub(crate) use node::Node;
pub(crate) use norms::NORM_SLACK;
