//! Products of two encrypted matrices, after Chen, Yang, Wu, Liu and Feng, *Homomorphic Matrix
//! Operations under Bicyclic Encoding*.
//!
//! For coprime n and m, slot k holds the entry in row k mod n and column k mod m. A matrix and its
//! transpose then have the same slots, and a product takes only rotations and one level.
//!
//! [`Product`] chooses the tiles for you. Below it, a [`Matrix`] can be transposed, multiplied, repeated and converted to row order, and a
//! [`Chain`] lays out several products at once. An
//! [`Algorithm`] is one whole product: [`Tiled`] for BMM-I and BMM-II, [`Segmented`] for BMM-III,
//! and the baselines [`Jkls`] and [`Lu`]. All run on any [`Evaluator`], so a run on the plain
//! [`Model`] gives the operation counts and the keys for a [`Homomorphic`] run.
//!
//! ```
//! use cipherblas_rlwe::ndarray::array;
//! use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
//! use cipherblas_rlwe::{Entropy, Security};
//! use cipherblas_rlwe_matmul::bicyclic::{
//!     Blocks, Cycle, Homomorphic, Lanes, Matrix, Model, Operand, Schedule, Slots, Tile,
//! };
//!
//! let engine = Engine::bfv(Params::new(8192, &[45, 45], &[50], Security::Bits128)?, 65537)?;
//! let (cycle, x) = (Cycle::of(&engine)?, array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
//!
//! // The dimensions 2, 3 and 2 of xᵀ·x are not coprime, so one copy of x is padded to 5 columns.
//! let narrow = Matrix::encode(cycle, Tile::new([3, 2], Lanes::Same)?, x.view())?;
//! let wide = Matrix::encode(cycle, Tile::new([3, 5], Lanes::Same)?, x.view())?;
//! let model = Model::new(cycle);
//! narrow.t().multiply(&model, &wide, Schedule::BMM_I, Blocks::SHARED)?;
//!
//! let key = SecretKey::generate(&engine, &mut Entropy::from_os()?);
//! let keys = key.evaluation_keys(&model.counts().keys(engine.hypercube()), &mut Entropy::from_os()?)?;
//! let encrypt = |slots: &Slots| {
//!     key.encrypt(&slots.encode(&engine, 1.0)?, &mut Entropy::from_os()?).map(Operand::from)
//! };
//! let (narrow, wide) = (narrow.try_map(encrypt)?, wide.try_map(encrypt)?);
//!
//! let server = Homomorphic::new(&engine, &keys)?;
//! let gram = narrow.t().multiply(&server, &wide, Schedule::BMM_I, Blocks::SHARED)?;
//!
//! let gram = gram.try_map(|tile| Slots::decode(&key.decrypt(tile.ciphertext()?)?))?;
//! assert_eq!(gram.decode()?, x.t().dot(&x));
//! # Ok::<(), cipherblas_rlwe::Error>(())
//! ```

mod algorithm;
mod blocks;
mod bound;
mod chain;
mod evaluator;
mod homomorphic;
mod matrix;
mod model;
mod moves;
mod product;
mod schedule;
mod slots;
mod tile;

pub use algorithm::{Algorithm, Jkls, Lu, Segmented, Side, Tiled};
pub use blocks::Blocks;
pub(crate) use blocks::grid_product;
#[doc(hidden)]
pub use bound::Estimate;
pub use chain::Chain;
pub use evaluator::Evaluator;
pub use homomorphic::{Homomorphic, Operand};
pub use matrix::Matrix;
pub use model::{Counts, Model};
pub use moves::long_rotate;
pub use product::Product;
pub use schedule::Schedule;
pub use slots::{Cycle, Slots};
pub use tile::{Lanes, Tile, pad};
