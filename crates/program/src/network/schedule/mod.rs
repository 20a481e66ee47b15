//! Follows a network's settings layer by layer, and derives what each layer does and how far it can err.

mod bootstraps;
mod entrywise;
mod inputs;
mod maps;
mod scheduler;
mod stage;
mod whole;

pub use scheduler::Outline;
pub use stage::{Activation, Bootstrapping, KeptWork, Stage, Work};
pub use whole::Schedule;
