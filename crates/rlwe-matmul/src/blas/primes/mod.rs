//! The algorithms of Bae, Cheon, Hanrot, Park and Stehlé that switch keys, and so work modulo a
//! product of primes. They run on a CKKS [`Engine`](cipherblas_rlwe::slots::Engine), with values in
//! the coefficients as a [`Placement`] says.
//!
//! They are raw: their results carry no bounds, so they need an unchecked engine. The planner in the `cipherblas` crate
//! runs them with a bound.
//!
//! ```
//! use cipherblas_rlwe::ndarray::array;
//! use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
//! use cipherblas_rlwe::{Entropy, Progress};
//! use cipherblas_rlwe_matmul::blas::primes::{Placement, Transposition, cc_mm};
//!
//! // A toy ring keeps the example quick. `Params::new` gives secure ones.
//! let engine = Engine::ckks_unchecked(Params::insecure(64, &[25, 25], &[35])?, 1.0)?;
//! let (key, steps) = (SecretKey::generate(&engine, &mut Entropy::from_os()?), Transposition::Steps(2));
//! let list = steps.keys(engine.hypercube()).with_relinearisation();
//! let keys = key.evaluation_keys(&list, &mut Entropy::from_os()?)?;
//!
//! // The rows of x are the columns of xᵀ, so one encryption is both factors of xᵀ·x.
//! let x = array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
//! let encrypt = |plain| key.encrypt(&plain, &mut Entropy::from_os()?);
//! let rows = Placement::row(64).encode(&engine, x.view(), 1e6, encrypt)?;
//! let columns = cc_mm([rows.t(), rows.view()], [2, 2], (steps, &keys), &Progress::new())?;
//!
//! let gram = Placement::column(64).decode([2, 2], columns.view(), |column| key.decrypt_unchecked(column))?;
//! assert!((gram - x.t().dot(&x)).iter().all(|error| error.abs() < 1e-3));
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod batched;
mod bound;
mod cc_mm;
mod checks;
#[doc(hidden)]
pub mod constants;
mod gram;
mod lines;
mod merge;
mod mlwe;
mod packed;
mod packed_weights;
mod placement;
mod precomputed;
mod rgsw;
mod shared;
mod transpose;

pub use batched::Batched;
#[doc(hidden)]
pub use bound::Estimate;
pub use cc_mm::cc_mm;
#[doc(hidden)]
pub use gram::gram;
pub use lines::weighted_sums;
pub use mlwe::Mlwe;
pub use packed::Packed;
pub use packed_weights::PackedWeights;
pub use placement::Placement;
pub use precomputed::Precomputed;
pub use rgsw::Rgsw;
pub use shared::Shared;
pub use transpose::Transposition;
