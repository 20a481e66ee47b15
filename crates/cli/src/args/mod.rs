//! The command line. Scripts depend on these spellings, so they can only be added to.

mod commands;
mod planning;
mod tables;
mod values;

pub use commands::{Args, Command, Decrypt, Encrypt, Eval, Keygen, Plan, Prepare, Run};
pub use planning::{Goal, Method, PlanOptions, Scheme};
pub use tables::{Setting, TableOptions, TextOptions};
pub use values::Named;
pub use values::split_output;
