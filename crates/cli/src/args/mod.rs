//! The command line. Scripts depend on these spellings, so they can only be added to.

mod commands;
mod planning;
mod service;
mod tables;
mod terms;
mod values;

pub use commands::{Args, Command, Decrypt, Encrypt, Eval, Keygen, Plan, Prepare, Run};
pub use planning::{Goal, Method, PlanOptions, Scheme};
pub use service::{Ask, Serve};
pub use tables::{Setting, TableOptions, TextOptions};
pub use values::{Depth, Named, split_output};
