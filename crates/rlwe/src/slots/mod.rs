//! CKKS and BFV with slots, rotations and levels, on one layer of RLWE modulo a product of primes.
//!
//! An [`Engine`] is one scheme with one set of [`Params`]. Its slots form a [`Hypercube`]: complex
//! numbers under CKKS, and elements of GF(p^d) under BFV. BGV, prime-power plaintext moduli, rings
//! other than X^N + 1 and bootstrapping are not supported.
//!
//! Levels and scales are checked, but the size of your data is not. [`noise`] has the estimates.
//!
//! ```
//! use cipherblas_rlwe::slots::{Engine, KeyList, Params, SecretKey};
//! use cipherblas_rlwe::{Entropy, Security};
//!
//! let params = Params::new(8192, &[50, 40], &[50], Security::Bits128)?;
//! let engine = Engine::ckks(params, 2f64.powi(40))?;
//! let mut entropy = Entropy::from_os()?;
//! let key = SecretKey::generate(&engine, &mut entropy);
//! let wanted = KeyList::new(engine.hypercube().rotation_keys(1)).with_relinearisation();
//! let keys = key.evaluation_keys(&wanted, &mut entropy)?;
//!
//! let x = key.encrypt(&engine.encode(&[1.5, -2.0, 4.0])?, &mut entropy)?;
//! let neighbours = x.multiply(&x.rotate(1, &keys)?)?.relinearise(&keys)?.rescale()?;
//!
//! let products: Vec<f64> = key.decrypt(&neighbours)?.decode()?;
//! assert!((products[0] + 3.0).abs() < 1e-5 && (products[1] + 8.0).abs() < 1e-5);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod ciphertext;
mod encode;
mod engine;
mod evaluation_keys;
mod flood;
mod hypercube;
mod key_set;
mod keys;
mod magnitude;
mod multiply;
pub mod noise;
mod numbers;
mod params;
mod plaintext;
mod rotate;
mod stored;
mod sums;
mod switching;
mod wide;

pub use ciphertext::Ciphertext;
#[doc(hidden)]
pub use encode::SlotField;
pub use engine::Engine;
pub use evaluation_keys::{EvaluationKeys, KeyList};
pub use hypercube::{Automorphism, Hypercube};
pub use key_set::KeySet;
pub use keys::{PublicKey, SecretKey};
pub use num_complex::Complex64;
pub use params::Params;
pub use plaintext::{Plaintext, Slot};
pub use stored::Format;
#[doc(hidden)]
pub use sums::{Factors, Multiplier, ProductSums};
#[doc(hidden)]
pub use switching::{Digits, SwitchingKey};
