//! Internal to cipherblas: what every scheme shares.
//!
//! Nothing here is a stable interface, except as another cipherblas crate re-exports it.

pub mod container;
mod error;
mod fingerprint;
pub mod limits;
mod progress;
mod random;
mod security;

pub use error::{Error, Result};
pub use fingerprint::Fingerprint;
pub use progress::Progress;
pub use random::{Entropy, Keystream, Seed, derive_seed};
pub use security::Security;
