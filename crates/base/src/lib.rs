//! Internal to cipherblas: what every scheme shares.
//!
//! Nothing here is a stable interface, except as another cipherblas crate re-exports it.
//!
//! ```
//! use cipherblas_base::{Error, limits};
//!
//! assert!(limits::check("the number of rows", 10, 10).is_ok());
//! assert!(matches!(limits::check("the number of rows", 11, 10), Err(Error::Limit(_))));
//! ```

pub mod container;
pub mod encoding;
mod error;
mod fingerprint;
pub mod limits;
pub mod parallel;
mod progress;
mod random;
mod security;
pub mod standalone;

pub use error::{BadEntry, Error, Result};
pub use fingerprint::Fingerprint;
pub use progress::Progress;
pub use random::{Entropy, Keystream, Seed, derive_seed};
pub use security::Security;
