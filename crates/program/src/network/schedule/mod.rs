//! Follows a network's settings layer by layer, and derives what each layer does and how far it can err.

mod entrywise;
mod maps;
mod scheduler;
mod stage;
mod whole;

pub use stage::{Activation, Stage, Work};
pub use whole::Schedule;
