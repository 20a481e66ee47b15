//! The subcommands. `run` and `demo` go through the same stages as the separate ones.

mod columns;
mod decrypt;
mod demo;
mod encrypt;
mod eval;
mod inspect;
mod keygen;
mod plan;
mod run;
mod stages;
mod tables;
mod trial;
mod vectors;

pub use decrypt::decrypt;
pub use demo::demo;
pub use encrypt::encrypt;
pub use eval::eval;
pub use inspect::inspect;
pub use keygen::keygen;
pub use plan::plan;
pub use run::run;
