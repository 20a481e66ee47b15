//! The router, and all that a request passes through.
//!
//! A body is first stored whole, in memory or in a temporary file. The work then runs a row block at a time, and its reply
//! is stored in the same way before it is sent. So a slow client holds no thread, and every failure gets its own status.

mod caller;
mod catalog;
mod download;
mod evaluation;
mod keys;
mod lanes;
mod limits;
mod meter;
mod metrics;
mod pace;
mod quota;
mod refusal;
mod routes;
mod service;
mod spool;
mod state;
mod upload;

pub use caller::Caller;
pub use limits::{Allowance, ServiceLimits};
pub(crate) use meter::{Lease, Meter};
pub(crate) use refusal::Refusal;
pub use service::Service;
pub(crate) use upload::discard;
