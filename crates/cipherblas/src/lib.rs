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
//! [`Plan`], [`PublicKeys`] and [`Ciphertext`] each have `to_bytes` and `from_bytes`, and `write_to` and `read_from`, for crossing
//! a network or a disk. [`row_major`], [`column_major`] and [`Client::decrypt_vec`] take and give plain slices.
//! A table too tall for memory goes in row blocks: see [`Cut`].
//!
//! Data can also stay at the server, for any number of later plans: see [`Job::keep`] and [`Kept`].
//!
//! The server is trusted to follow the protocol: results are not verified. By default a reply shows
//! the client only the result, and a decrypted result may be shown to the server. [`Job::public_plain`]
//! and [`Job::private_result`] give those up for speed.
//!
//! The features `rlwe` and `additive` are on by default, and each has one family of [`Scheme`]s.
//! `gmp` multiplies Paillier's ciphertexts on GMP, and `proptest` adds strategies for data inside a plan's bounds. `serde` lets plans, public keys
//! and ciphertexts be fields of your own messages, and `tracing` opens a span for each stage. A program that makes no plans can depend on `cipherblas-runtime`,
//! which is this crate without the planner.

#![cfg_attr(not(all(feature = "rlwe", feature = "additive")), allow(dead_code))]

mod expr;
mod job;
mod measurement;
mod operand;
mod planner;
mod preferences;
mod sample;
mod search;
#[cfg(feature = "proptest")]
pub mod strategy;

/// ```
/// use cipherblas::ndarray::{Array2, array, s};
/// use cipherblas::{BlockReader, Client, Cut, InputBlocks, Job, Operand, Server};
///
/// let (x, w) = (Array2::<i64>::ones((70_000, 2)), array![[3], [4]]);
/// let job = Job::new("x @ w")?.encrypted("x", Operand::integer([70_000, 2], 0..=1));
/// let plan = job.plain("w", Operand::like(&w)).plan()?;
/// let client = Client::generate(&plan)?;
/// let server = Server::builder(&plan).plain("w", &w)?.prepare()?;
/// let (mut request, mut reply) = (Vec::new(), Vec::new());
///
/// let cut = Cut::new(&plan, "x", x.shape())?;
/// for (index, rows) in cut.blocks().enumerate() {
///     client.encrypt_block(&cut, index, &x.slice(s![rows, ..]))?.write_to(&mut request)?;
/// }
///
/// let input = BlockReader::new(&plan, "the request", &request[..])?;
/// for block in InputBlocks::new([input])? {
///     server.eval_block(client.public_keys(), &block?)?.write_to(&mut reply)?;
/// }
///
/// for block in BlockReader::new(&plan, "the reply", &reply[..])? {
///     let y: Array2<i64> = client.decrypt(&block?)?;
///     assert!(y.iter().all(|&sum| sum == 7));
/// }
/// # Ok::<(), cipherblas::Error>(())
/// ```
#[doc(inline)]
pub use cipherblas_runtime::Cut;
/// ```
/// use cipherblas::{Job, Limits, Operand, Plan};
///
/// let job = Job::new("x * x")?.encrypted("x", Operand::integer([5000, 30], 0..=9));
/// let mut file = Vec::new();
/// job.plan()?.write_to(&mut file)?;
///
/// let mut limits = Limits::default();
/// limits.entries = 100_000;
/// assert!(Plan::read_within(&file[..], limits).is_err());
/// # Ok::<(), cipherblas::Error>(())
/// ```
#[doc(inline)]
pub use cipherblas_runtime::Limits;
#[cfg(feature = "serde")]
#[doc(inline)]
pub use cipherblas_runtime::Unchecked;
#[doc(inline)]
pub use cipherblas_runtime::{
    Answer, BadEntry, BadRows, BlockReader, Ciphertext, Client, Element, Encryptor, Error,
    FileInfo, FileKind, Fingerprint, InputBlock, InputBlocks, Kept, LimitKind, Memory, Method,
    OperandBounds, Parts, Plan, Prepared, Progress, PublicKeys, Reference, Result, Scheme,
    Security, Selection, Server, ServerBuilder, Share, Sizes, SkippedRows, Verdict, Warning,
    column_major, file_kind, inspect, row_major,
};
pub use expr::Expr;
pub use job::Job;
pub use measurement::Measurement;
pub use ndarray;
pub use operand::Operand;
pub use preferences::Goal;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct GuideExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/keep-data-encrypted.md")]
#[doc = include_str!("../../../docs/kept.md")]
struct KeptExamples;

#[cfg(all(doctest, feature = "proptest"))]
#[doc = include_str!("../../../docs/testing.md")]
struct TestingExamples;
