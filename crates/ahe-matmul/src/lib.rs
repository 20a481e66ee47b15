//! A plain integer matrix times an additively encrypted one, exactly.
//!
//! This has the products of Ramapragada and Banerjee, *Fast Plaintext-Ciphertext Matrix
//! Multiplication from Additively Homomorphic Encryption*, and schedules that need fewer additions.
//!
//! ```
//! use cipherblas_ahe::ndarray::array;
//! use cipherblas_ahe::{Bounds, Entropy, Progress, Scheme, SecretKey};
//! use cipherblas_ahe_matmul::{Algorithm, Weights};
//!
//! let (mut entropy, progress) = (Entropy::from_os()?, Progress::new());
//! let key = SecretKey::generate(Scheme::Ristretto, &mut entropy)?;
//! let b = array![[7, -8], [9, 10], [-11, 12]];
//! let secret_b = key.encrypt(b.view(), Bounds::new(12, 1000)?, &mut entropy, &progress)?;
//!
//! let a = Weights::dense(array![[1, -2, 3], [0, 5, -6]].view(), Algorithm::Cheapest)?;
//! let secret_c = a.multiply(&secret_b, &mut entropy, &progress)?;
//!
//! assert_eq!(key.decrypt(&secret_c, &progress)?, array![[-44, 8], [111, -22]]);
//! # Ok::<(), cipherblas_ahe::Error>(())
//! ```

pub mod convolution;
mod error;
pub mod fixed_point;
mod kernel;
mod product;
mod strassen;
mod weights;

pub use cipherblas_cussen::{Matrix, Schedule};
pub use kernel::Algorithm;
pub use weights::Weights;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/additive.md")]
struct ManualExamples;
