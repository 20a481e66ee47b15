//! The benchmarks of cipherblas. `docs/benchmarks.md` says how to run them.

mod bench;
mod command;
pub mod data;
mod jobs;
mod kernels;
mod machine;
mod peer;
mod raspberry;
mod report;
mod suites;
mod timing;

pub use command::{Options, Request, run};
pub use jobs::{Task, Workload};
pub use kernels::{Kernel, each_kernel};
pub use timing::on_threads;
