//! Linear algebra on encrypted data, at close to the speed of unencrypted BLAS.
//!
//! Write a formula, say which operands are secret and how exact the answer must be. The planner
//! chooses the cryptography and promises an error bound before anything runs.
//!
//! ```
//! use cipherblas::ndarray::{Array2, array};
//! use cipherblas::{Client, Job, Operand, Server};
//!
//! let x = array![[0.5, -1.0, 0.25], [1.5, 0.0, -0.75]];
//! let w = array![[0.1, 0.2], [-0.3, 0.4], [0.5, -0.6]];
//! let b = array![1.0, -1.0];
//!
//! // The plan is public, and both sides hold it.
//! let plan = Job::new("x @ w + b")?
//!     .encrypted("x", Operand::real([2, 3], -2.0..=2.0))
//!     .plain("w", Operand::like(&w))
//!     .plain("b", Operand::like(&b))
//!     .tolerance(1e-4)
//!     .plan()?;
//!
//! let server = Server::builder(&plan).plain("w", &w)?.plain("b", &b)?.prepare()?;
//! let client = Client::generate(&plan)?;
//!
//! let secret_x = client.encrypt("x", &x)?;
//! let secret_y = server.eval(client.public_keys(), [&secret_x])?;
//! let y: Array2<f64> = client.decrypt(&secret_y)?;
//!
//! assert!((y - (x.dot(&w) + &b)).iter().all(|error| error.abs() <= plan.error_bound()));
//! # Ok::<(), cipherblas::Error>(())
//! ```
//!
//! Handles are `Send + Sync + 'static` and cheap to clone. Work runs on the current rayon pool.
//! [`Plan`], [`PublicKeys`] and [`Ciphertext`] each have `write_to` and `read_from` for crossing
//! a network or a disk. A table too tall for memory goes in row blocks: see [`Cut`].
//!
//! The server is trusted to follow the protocol: results are not verified. One RLWE result
//! can reveal the plain operands to the client, unless the job has [`Job::hide_plain`]. One that is
//! decrypted and shown to the server can reveal the key, unless it has [`Job::share_result`].
//!
//! The features `rlwe` and `additive` are on by default, and each has one family of [`Scheme`]s.
//! `gmp` runs Paillier on GMP.

#![cfg_attr(not(all(feature = "rlwe", feature = "additive")), allow(dead_code))]

#[cfg(not(any(feature = "rlwe", feature = "additive")))]
compile_error!("cipherblas needs the feature `rlwe` or `additive`");

mod blocks;
mod bounds;
mod ciphertext;
mod client;
mod diagonals;
mod element;
mod family;
mod flaw;
mod formula;
mod graph;
mod inspect;
mod interface;
mod job;
mod keys;
mod limits;
mod method;
mod operand;
mod plan;
mod planner;
mod problem;
mod product;
mod reference;
mod scales;
mod schedule;
mod server;
mod stored;
mod survey;
mod units;
mod values;
mod warning;

pub use blocks::{BlockReader, Cut, InputBlock, InputBlocks, Parts};
pub use cipherblas_base::container::FileKind;
pub use cipherblas_base::{Error, Fingerprint, Progress, Result, Security};
pub use ciphertext::Ciphertext;
pub use client::{Client, Encryptor};
pub use element::Element;
pub use family::Scheme;
pub use formula::Expr;
pub use inspect::{FileInfo, file_kind, inspect};
pub use job::Job;
pub use keys::PublicKeys;
pub use limits::Limits;
pub use method::Method;
pub use ndarray;
pub use operand::Operand;
pub use plan::{Memory, Plan, Sizes};
pub use planner::Goal;
pub use reference::Reference;
pub use server::{Server, ServerBuilder};
pub use warning::{LimitKind, Warning};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct GuideExamples;
