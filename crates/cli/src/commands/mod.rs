//! The subcommands. `run` and `demo` go through the same stages as the separate ones.

mod demo;
mod inspect;
mod run;
mod separate;
mod stages;

pub use demo::demo;
pub use inspect::inspect;
pub use run::run;
pub use separate::{decrypt, encrypt, eval, keygen, plan};
