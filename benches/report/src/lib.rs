//! The benchmarks of cipherblas. `docs/benchmarks.md` says how to run them.

mod bench;
mod command;
pub mod data;
mod driver;
mod jobs;
mod kernels;
mod machine;
mod page;
mod peer;
mod raspberry;
mod report;
mod suite;
mod suites;
mod svg;
mod timing;

pub use command::{Options, Request};
pub use driver::run;
pub use jobs::{Task, Workload};
pub use kernels::{Kernel, each_kernel};
pub use timing::on_threads;
