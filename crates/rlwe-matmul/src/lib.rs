//! Products of RLWE-encrypted matrices, as plain functions: [`blas`] for
//! many rows at once, [`diagonal`] for a few vectors, and [`bicyclic`] for two encrypted factors.
//!
//! Nothing here checks your data against bounds. The `cipherblas` crate does, and it also picks
//! the parameters and settings.
//!
//! ```
//! use cipherblas_rlwe::ndarray::array;
//! use cipherblas_rlwe::{Entropy, Params, Progress, SecretKey, Security};
//! use cipherblas_rlwe_matmul::blas::{self, Settings, Weights};
//! use cipherblas_rlwe_matmul::{Bounds, EncryptedMatrix, Orientation::ColumnWise};
//!
//! let (x, w) = (array![[1.0, 2.0], [3.0, 4.0]], array![[0.5], [-0.25]]);
//!
//! // Rows of x have a 2-norm up to 5, and columns of w up to 1.
//! let params = Params::new(2048, 53, Security::Bits128)?;
//! let (bounds, settings) = (Bounds::new(2, 5.0, 1.0), Settings::new(params, 20));
//! let encoding = blas::real_encoding(params, &bounds, &settings).expect("the noise fits");
//! let bound = blas::error_bound(params, &bounds, &settings, encoding).expect("nothing wraps");
//!
//! let (mut entropy, progress) = (Entropy::from_os()?, Progress::new());
//! let key = SecretKey::generate(params, &mut entropy);
//! let secret_x = EncryptedMatrix::encrypt(&key, x.view(), ColumnWise, encoding, &mut entropy, &progress)?;
//! let secret_y = blas::cp_mm(&secret_x, &Weights::right(w.view(), settings)?, &progress)?;
//!
//! let y = secret_y.decrypt::<f64>(&key, &progress)?;
//! assert!((y - x.dot(&w)).iter().all(|error| error.abs() <= bound) && bound < 1e-4);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

pub mod bicyclic;
pub mod blas;
mod bounds;
pub mod diagonal;
mod grid;
mod matrix;

pub use bounds::Bounds;
#[doc(hidden)]
pub use bounds::FactorBounds;
pub use matrix::{EncryptedMatrix, Orientation};
