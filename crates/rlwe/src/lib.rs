//! RLWE encryption: in coefficient encoding with a power-of-two modulus here, and CKKS and BFV
//! with slots and rotations in [`slots`].
//!
//! A ciphertext is a mask `a` and a body `b` in Z_q\[X\]/(X^N + 1), and its phase `b + a·s` holds
//! one scaled value in each coefficient. Reals come back approximately, as in CKKS, and integers
//! exactly, as in BFV.
//!
//! A ciphertext carries a bound on its values and on its noise, so what could give a wrong number is refused.
//! Only calls with `unchecked` in their names skip that. To compute on ciphertexts, start with [`slots`].
//!
//! ```
//! use cipherblas_rlwe::ndarray::{Array2, array};
//! use cipherblas_rlwe::{Encoding, EncryptionKey, Entropy, Params, Progress, SecretKey, Security};
//!
//! let params = Params::new(2048, 53, Security::Bits128)?;
//! let mut entropy = Entropy::from_os()?;
//! let key = SecretKey::generate(params, &mut entropy);
//!
//! // Each column becomes one ciphertext.
//! let values = array![[1.0, -2.0], [3.0, 127.0]];
//! let batch = key.encrypt(values.view(), Encoding::integer(8)?, &mut entropy, &Progress::new())?;
//!
//! let mut decrypted = Array2::<i64>::zeros((2, 2));
//! key.decrypt(&batch, decrypted.view_mut(), &Progress::new())?;
//! assert_eq!(decrypted, array![[1, -2], [3, 127]]);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod batch;
mod decrypt;
#[doc(hidden)]
pub mod defence;
mod embedding;
mod encoding;
mod encrypt;
mod facts;
mod files;
mod fixed;
mod keys;
#[doc(hidden)]
pub mod levelled;
mod magnitude;
mod model;
pub mod noise;
mod numbers;
mod panel;
mod params;
#[doc(hidden)]
pub mod readout;
mod refresh;
mod sealed;
mod security;
pub mod slots;
mod ternary;
#[doc(hidden)]
pub mod usefulness;
mod wide;

pub use batch::{Batch, Format};
pub use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Security};
pub use encoding::{Decoded, Encoding};
pub use encrypt::EncryptionKey;
#[doc(hidden)]
pub use facts::{Facts, Origin};
#[doc(hidden)]
pub use fixed::FixedMasks;
pub use keys::{PublicKey, SecretKey};
pub use ndarray;
#[doc(hidden)]
pub use panel::copy_tiled;
pub use params::Params;
pub use refresh::ZeroKey;
#[doc(hidden)]
pub use security::security_of;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rlwe.md")]
struct ManualExamples;
