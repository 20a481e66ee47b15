//! Runs a router on a port, for programs that have no HTTP server of their own.

mod builder;
mod connections;
mod gate;
mod running;

pub use builder::ListenerBuilder;
pub use running::Listener;
