//! Products of RLWE-encrypted matrices, as plain functions: [`blas`] for
//! many rows at once, [`diagonal`] for a few vectors, and [`bicyclic`] for two encrypted factors.
//!
//! Each has one call that chooses its own tiles and scales: [`blas::Product`], [`diagonal::TiledMap`] and
//! [`bicyclic::Product`]. A result knows a bound on its error, and a product that could be wrong is refused.
//!
//! ```
//! use cipherblas_rlwe::ndarray::array;
//! use cipherblas_rlwe::{Entropy, Progress, SecretKey};
//! use cipherblas_rlwe_matmul::blas::Product;
//!
//! let (x, w) = (array![[1.0, 2.0], [3.0, 4.0]], array![[0.5], [-0.25]]);
//!
//! // Entries of x reach 5, and the result may err by 0.0001.
//! let product = Product::reals(w.view(), 5.0, 1e-4)?;
//! let key = SecretKey::generate(product.input().params(), &mut Entropy::from_os()?);
//! let secret_y = product.multiply(&product.input().encrypt(&key, x.view())?)?;
//!
//! let y = secret_y.decrypt::<f64>(&key, &Progress::new())?;
//! assert!((y - x.dot(&w)).iter().all(|error| error.abs() <= secret_y.error_bound()));
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod arrangement;
pub mod bicyclic;
pub mod blas;
mod bounds;
pub mod diagonal;
mod grid;
mod matrix;
mod slot_matrix;

pub use bounds::Bounds;
#[doc(hidden)]
pub use bounds::FactorBounds;
pub use matrix::{EncryptedMatrix, Orientation};
pub use slot_matrix::SlotMatrix;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/linear-maps.md")]
#[doc = include_str!("../../../docs/bicyclic.md")]
#[doc = include_str!("../../../docs/blas.md")]
struct ManualExamples;
