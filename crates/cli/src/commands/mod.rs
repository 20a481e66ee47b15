//! The subcommands. `run` and `demo` go through the same stages as the separate ones.

mod answers;
mod ask;
mod checking;
mod decrypt;
mod demo;
mod destinations;
mod encrypt;
mod eval;
mod gaps;
mod headers;
mod ids;
mod inspect;
mod kept;
mod keygen;
mod plan;
mod prepare;
mod run;
mod serve;
mod signals;
mod stages;
mod tokens;
mod trial;
mod verdicts;

pub use ask::ask;
pub use decrypt::decrypt;
pub use demo::demo;
pub use encrypt::encrypt;
pub use eval::eval;
pub use inspect::inspect;
pub use keygen::keygen;
pub use plan::plan;
pub use prepare::prepare;
pub use run::run;
pub use serve::serve;
