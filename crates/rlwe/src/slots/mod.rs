//! CKKS and BFV with slots, rotations and levels, on one layer of RLWE modulo a product of primes.
//!
//! An [`Engine`] is one scheme with one set of [`Params`]. Its slots form a [`Hypercube`]: complex
//! numbers under CKKS, and elements of GF(p^d) under BFV, or of its lift modulo p^r. Rings other than X^N + 1 are
//! not supported.
//!
//! Each [`Ciphertext`] knows a bound on its values and on their error. An operation whose result could overflow,
//! drown in noise or mix layouts is refused, with the remedy.
//!
//! ```
//! use cipherblas_rlwe::Entropy;
//! use cipherblas_rlwe::slots::{Engine, KeyList, Needs, SecretKey};
//!
//! // One product of values up to 4, to within 0.00001.
//! let engine = Engine::new(Needs::reals(1, 4.0, 1e-5))?;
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

mod add;
mod bgv;
mod bootstrapped;
mod ciphertext;
mod decrypt;
mod encode;
mod engine;
mod evaluation_keys;
mod facts;
mod files;
mod flood;
mod hypercube;
mod key_set;
mod keys;
mod layout;
mod levels;
mod limits;
mod multiply;
mod needs;
pub mod noise;
mod params;
mod plaintext;
mod prime_power;
mod reply;
mod room;
mod rotate;
mod shortened;
mod stored;
mod sums;
mod switching;
mod thin;

pub use bgv::BgvCiphertext;
pub use ciphertext::Ciphertext;
#[doc(hidden)]
pub use encode::SlotField;
pub use engine::Engine;
pub use evaluation_keys::{EvaluationKeys, KeyList};
#[doc(hidden)]
pub use facts::{Facts, Mapping};
pub use hypercube::{Automorphism, Hypercube};
pub use key_set::KeySet;
pub use keys::{EncryptionKey, PublicKey, SecretKey};
pub use layout::Layout;
pub use needs::Needs;
pub use num_complex::Complex64;
pub(crate) use params::MOST_PRIMES;
pub use params::Params;
pub use plaintext::{Plaintext, Slot};
pub use stored::Format;
pub(crate) use stored::take_seed;
#[doc(hidden)]
pub use sums::{Factors, Multiplier, ProductSums};
#[doc(hidden)]
pub use switching::{Digits, SwitchingKey};
