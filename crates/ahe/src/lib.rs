//! Additively homomorphic encryption of signed integers, under one interface for three schemes.
//!
//! A [`Batch`] holds encrypted rows with a public bound on their values. Whoever holds it can add
//! and subtract ciphertexts, through its key's [`CiphertextGroup`]. All schemes give 128-bit
//! security against classical attacks, and all are malleable by design.
//!
//! ```
//! use cipherblas_ahe::ndarray::array;
//! use cipherblas_ahe::{Bounds, Entropy, Progress, Scheme, SecretKey};
//!
//! let (mut entropy, progress) = (Entropy::from_os()?, Progress::new());
//! let key = SecretKey::generate(Scheme::Ristretto, &mut entropy)?;
//!
//! // Values reach 100, and sums of them may reach 1,000.
//! let (values, bounds) = (array![[-70, 8]], Bounds::new(100, 1000)?);
//! let batch = key.public_key().encrypt(values.view(), bounds, &mut entropy, &progress)?;
//! let doubled = batch.add(&batch.rerandomise(&mut entropy, &progress)?)?;
//!
//! assert_eq!(key.decrypt(&doubled, &progress)?, array![[-140, 16]]);
//! # Ok::<(), cipherblas_ahe::Error>(())
//! ```

mod batch;
mod bounds;
mod cryptosystem;
mod elgamal;
mod encryption;
mod files;
mod format;
mod group;
mod keys;
mod paillier;
mod scheme;

pub use batch::Batch;
pub use bounds::Bounds;
pub use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result};
pub use format::Format;
pub use group::{CiphertextGroup, GroupTask};
pub use keys::{PublicKey, SecretKey};
pub use scheme::Scheme;
pub use {ndarray, num_bigint};
