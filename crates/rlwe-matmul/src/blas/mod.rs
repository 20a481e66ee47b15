//! Products with a plain matrix by reduction to GEMM: Algorithm 6 of Bae, Cheon, Hanrot, Park
//! and Stehlé, *Fast Homomorphic Linear Algebra with BLAS*.
//!
//! Stack the masks of a column-wise encryption of M into A and its bodies into B. Then (A·U, B·U)
//! encrypts M·U for any integer matrix U. That is two modular products, and it needs no key.
//!
//! We depart from the paper in two ways. There is no rescaling: the result is rounded to the bits
//! that matter, which does the same job for a power-of-two modulus. And the product of the masks
//! may be truncated too, where the paper computes it exactly.
//!
//! [`Product`] chooses the ring and the scales for you. The paper's other algorithms are in [`primes`].
//!
//! With parameters of your own:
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
//! // These parameters leave no room for the noise that would let the result be shown.
//! let y = secret_y.decrypt_private::<f64>(&key, &progress)?;
//! assert!((y - x.dot(&w)).iter().all(|error| error.abs() <= bound) && bound < 1e-4);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod bound;
mod facts;
mod planned;
pub mod primes;
mod product;
mod settings;
mod strips;
mod weights;

pub use bound::{error_bound, integer_encoding, real_encoding};
#[doc(hidden)]
pub use bound::{noise_deviation, request_noise, result_noise};
pub use planned::{InputFormat, Product};
pub use product::{cp_mm, cp_mm_sum, pc_mm};
pub use settings::Settings;
pub use weights::Weights;
