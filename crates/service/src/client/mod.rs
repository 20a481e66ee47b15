//! The blocking client.

mod body;
mod builder;
mod http;
mod remote;
mod server;
mod transport;

pub use builder::RemoteBuilder;
pub use remote::Remote;
pub use server::RemoteServer;
