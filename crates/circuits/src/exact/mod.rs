//! Bootstrapping of exact ciphertexts, after section 8 of Halevi and Shoup, *Faster Homomorphic Linear Transformations
//! in HElib*.
//!
//! A [`Bootstrapper`] takes a BFV ciphertext whose noise has grown, and gives one with the same slots and less noise.
//! [`Settings`] chooses between thin and fully packed slots, and finds secure parameters.
//!
//! ```
//! use cipherblas_circuits::exact::{Bootstrapper, Settings};
//! use cipherblas_rlwe::Entropy;
//! use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
//!
//! // This ring is far too small to be secure. `Settings::engine` gives one that is.
//! let engine = Engine::bfv(Params::insecure(64, &[50; 8], &[50; 2])?, 127)?;
//! let bootstrapper = Bootstrapper::new(&engine, &Settings::thin())?;
//! let mut entropy = Entropy::from_os()?;
//! let key = SecretKey::generate(&engine, &mut entropy);
//! let keys = bootstrapper.keys(&key, &mut entropy)?;
//!
//! let mut x = key.encrypt(&engine.encode_thin(&[2, 3])?, &mut entropy)?;
//! for _ in 0..30 {
//!     x = x.multiply(&x)?.relinearise(keys.evaluation())?;
//!     x = bootstrapper.bootstrap(&x, &keys)?;
//! }
//!
//! // 2^30 is 64 modulo 126, and 3 is not a square modulo 127.
//! assert_eq!(key.decrypt(&x)?.decode_thin()?[..2], [2, -3]);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod arithmetic;
mod bootstrapper;
mod digits;
mod estimate;
mod extraction;
mod keys;
mod maps;
mod noise;
mod parameters;
mod polynomial;
mod raise;
mod settings;
mod tracked;

pub use bootstrapper::Bootstrapper;
#[doc(hidden)]
pub use bootstrapper::Stage;
pub use extraction::{DigitRemoval, Extraction};
pub use keys::BootstrapKeys;
pub use settings::Settings;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/exact-bootstrapping.md")]
struct ManualExamples;
