//! The client and the server of cipherblas, without the planner.
//!
//! A program that is given its plan as a file needs only this crate. The crate `cipherblas` has all
//! of it under the same names, and adds `Job`, which makes plans.
//!
//! ```no_run
//! use std::fs::File;
//!
//! use cipherblas_runtime::ndarray::array;
//! use cipherblas_runtime::{Client, Plan};
//!
//! let plan = Plan::read_from(File::open("job.plan")?)?.require_tolerance(1e-3)?;
//! let client = Client::generate(&plan)?;
//! client.save_secret_key("secret.key")?;
//! client.public_keys().write_to(File::create("public.key")?)?;
//! client.encrypt("x", &array![[0.5, -1.0]])?.write_to(File::create("x.ct")?)?;
//! # Ok::<(), cipherblas_runtime::Error>(())
//! ```
//!
//! The features `rlwe` and `additive` are on by default, and each has one family of [`Scheme`]s.
//! `gmp` runs Paillier on GMP. `serde` lets plans, public keys and ciphertexts be fields of your own messages, and
//! `tracing` opens a span for each stage.

mod answer;
mod bad_rows;
mod blocks;
mod blurring;
mod budget;
mod bytes;
mod ciphertext;
mod client;
mod count;
mod decryption;
mod description;
mod encryption;
mod encryptor;
mod inspect;
mod kept;
mod kept_description;
mod key_pair;
mod keys;
mod place;
mod plan;
mod prepared;
mod record;
mod reference;
mod reuse;
mod sealed;
#[cfg(feature = "serde")]
mod serialization;
mod server;
mod slices;
mod spans;
mod survey;
mod verdicts;
mod warning;

pub use answer::Answer;
pub use bad_rows::{BadRows, SkippedRows};
pub use blocks::{BlockReader, Cut, InputBlock, InputBlocks, Parts};
pub use cipherblas_base::container::FileKind;
pub use cipherblas_base::{BadEntry, Error, Fingerprint, Progress, Result, Security};
pub use cipherblas_formula::element::Element;
pub use cipherblas_formula::limits::Limits;
pub use cipherblas_program::method::Method;
pub use cipherblas_program::scheme::Scheme;
pub use cipherblas_program::verdict::Verdict;
pub use ciphertext::Ciphertext;
pub use client::Client;
pub use encryptor::Encryptor;
pub use inspect::{FileInfo, file_kind, inspect};
pub use kept::{Kept, Share};
pub use keys::PublicKeys;
pub use ndarray;
pub use plan::{Memory, OperandBounds, Plan, Selection, Sizes};
pub use prepared::Prepared;
pub use reference::Reference;
#[cfg(feature = "serde")]
pub use serialization::Unchecked;
pub use server::{Server, ServerBuilder};
pub use slices::{column_major, row_major};
#[cfg(feature = "tracing")]
#[doc(hidden)]
pub use tracing;
pub use warning::{LimitKind, Warning};
