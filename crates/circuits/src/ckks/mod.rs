//! Bootstrapping for CKKS, which lets a computation have any depth.
//!
//! Each product takes a level from a ciphertext. A [`Bootstrapper`] takes one that has none left, and gives one that has
//! nearly the same values and all its levels. It needs [`BootstrapKeys`], and no secret. Plans place their own bootstraps, so
//! this is for those who use `cipherblas_rlwe::slots` by hand.
//!
//! ```
//! use cipherblas_circuits::ckks::{Bootstrapper, Options};
//! use cipherblas_rlwe::slots::{KeyList, SecretKey};
//! use cipherblas_rlwe::{Entropy, Progress};
//!
//! // Two levels between bootstraps, for values up to 1. `Bootstrapper::new` takes a secure ring, whose keys fill a gigabyte.
//! let bootstrapper = Bootstrapper::insecure(256, Options::new(2).precision(20))?;
//! let engine = bootstrapper.engine();
//! let mut entropy = Entropy::from_os()?;
//! let key = SecretKey::generate(engine, &mut entropy);
//! let keys = key.evaluation_keys(&KeyList::default().with_relinearisation(), &mut entropy)?;
//! let bootstrap_keys = bootstrapper.keys(&key, &mut entropy, &Progress::new())?;
//!
//! let mut x = key.encrypt(&engine.encode(&[0.99, -0.9])?, &mut entropy)?;
//! for _ in 0..6 {
//!     if bootstrapper.levels_left(&x) == 0 {
//!         x = bootstrapper.bootstrap(&x, &bootstrap_keys)?;
//!     }
//!     x = x.multiply(&x)?.relinearise(&keys)?.rescale()?;
//! }
//!
//! let powers: Vec<f64> = key.decrypt_private(&x)?.decode()?;
//! assert!((powers[0] - 0.99f64.powi(64)).abs() < 1e-4);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

#[doc(hidden)]
pub mod bootstrap;
mod bootstrapper;
#[doc(hidden)]
pub mod chain;
#[doc(hidden)]
pub mod chebyshev;
#[doc(hidden)]
pub mod circuit;
mod evaluation;
mod files;
mod keys;
mod options;
mod parameters;
#[doc(hidden)]
pub mod widths;

pub use bootstrapper::Bootstrapper;
pub use keys::BootstrapKeys;
pub use options::Options;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/bootstrapping.md")]
struct ManualExamples;
