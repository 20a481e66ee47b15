//! The subcommands. `run` and `demo` go through the same stages as the separate ones.

mod columns;
mod demo;
mod inspect;
mod run;
mod setup;
mod stages;
mod streamed;
mod tables;
mod trial;
mod vectors;

pub use demo::demo;
pub use inspect::inspect;
pub use run::run;
pub use setup::{keygen, plan};
pub use streamed::{decrypt, encrypt, eval};
