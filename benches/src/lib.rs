//! What the benchmarks share: their data, a job that checks its own answer, and peers.

mod additive;
pub mod data;
mod peer;
mod slots;
mod timing;
mod workload;

pub use additive::SquareProduct;
pub use peer::Peer;
pub use slots::MapJob;
pub use timing::{chosen, median, on_threads, peak_bytes, report_row, timed};
pub use workload::{Seconds, Workload};
