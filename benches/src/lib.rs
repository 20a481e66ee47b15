//! What the benchmarks share: their data, a job that checks its own answer, and peers.

pub mod data;
mod peer;
mod timing;
mod workload;

pub use peer::Peer;
pub use timing::{median, on_threads, timed};
pub use workload::{Seconds, Workload};
