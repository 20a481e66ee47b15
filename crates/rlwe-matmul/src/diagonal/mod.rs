//! A plain matrix times encrypted vectors: the linear maps of Halevi and Shoup, *Faster
//! Homomorphic Linear Transformations in HElib*.
//!
//! Every map here is a sum of terms κ ⊙ θ(v), with a plain *diagonal* κ and an automorphism θ.
//! Each θ is split into a *baby step* that is applied to the input and a *giant step* that is
//! applied to a partial sum. The paper's algorithms are the ways to choose the split and the keys,
//! so one [`LinearMap`] runs them all, as its [`Options`] say. [`TiledMap`] makes those choices for you.
//!
//! ```
//! use cipherblas_rlwe::ndarray::{Array2, array};
//! use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
//! use cipherblas_rlwe::{Entropy, Security};
//! use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Tiling};
//!
//! let engine = Engine::bfv(Params::new(4096, &[33, 33], &[40], Security::Bits128)?, 65537)?;
//! let (matrix, vectors) = (array![[1.0, 2.0, 3.0], [0.0, -1.0, 5.0]], array![[10.0, 20.0, 30.0]]);
//! let tiling = Tiling::covering(engine.hypercube(), matrix.dim(), 1)?;
//! let map = LinearMap::tiled(&engine, matrix.view(), tiling, &Options::default())?;
//!
//! let mut entropy = Entropy::from_os()?;
//! let key = SecretKey::generate(&engine, &mut entropy);
//! let keys = key.evaluation_keys(&map.schedule().keys(), &mut entropy)?;
//! let input = key.encrypt(&tiling.encode_inputs(&engine, vectors.view(), 1.0)?, &mut entropy)?;
//!
//! let mut product = Array2::zeros((1, 2));
//! tiling.decode_outputs(&key.decrypt(&map.apply(&input, &keys)?)?, product.view_mut())?;
//! assert_eq!(product, array![[140.0, 130.0]]);
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod bound;
mod cache;
mod coefficients;
mod evaluate;
mod factored;
mod gain;
mod map;
mod matrices;
mod options;
mod schedule;
mod tiled_map;
mod tiling;
mod trace;
mod tree;

#[doc(hidden)]
pub use bound::Estimate;
pub use coefficients::Packing;
pub use factored::FactoredMap;
pub use map::LinearMap;
pub use matrices::Dimension;
pub use options::{Hoisting, KeyStrategy, Options, Split};
pub use schedule::{Schedule, Steps};
pub use tiled_map::TiledMap;
pub use tiling::Tiling;
pub use trace::Trace;
