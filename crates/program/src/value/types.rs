//! What the checker knows of a value.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_ir::{Errors, Layout};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::defence::Defences;
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::readout::{Noise, Readout};

use super::cut::Cut;
#[cfg(feature = "rlwe")]
use super::table::Table;
use crate::verdict::{Confinement, Test};

/// A value goes from an input, perhaps through tables, to a matrix and then to a reply.
pub enum Type {
    Input(Input),
    #[cfg(feature = "rlwe")]
    Table(Table),
    #[cfg(feature = "rlwe")]
    Matrix(Matrix),
    Reply(Reply),
}

/// An operand as the client has encrypted it. Its noise is fresh.
#[derive(Clone)]
pub struct Input {
    pub map: InputMap,
    pub layout: Layout,
}

/// Which result a matrix stands for, and how.
#[derive(Clone)]
pub struct Meaning {
    pub target: usize,
    pub folding: Folding,
    /// The root of the target is the matrix times this.
    pub factor: f64,
    /// The most that computing the plain parts in `f64` has moved an entry.
    pub rounding: f64,
}

/// A result whose ciphertexts still have all their bits.
#[cfg(feature = "rlwe")]
#[derive(Clone)]
pub struct Matrix {
    pub meaning: Meaning,
    pub layout: Layout,
    pub readout: Readout,
    pub noise: Noise,
    /// What it has to go through, by its statement and its layout.
    pub defences: Defences,
    /// Whether it shows the key's holder nothing but its entries.
    pub is_sanitised: bool,
}

/// A result in the form in which it is sent.
pub struct Reply {
    pub meaning: Meaning,
    pub layout: Layout,
    /// A bound on the error of each decrypted entry.
    pub error: f64,
    pub is_sanitised: bool,
    /// Whether that error depends on the secret key.
    pub is_noisy: bool,
    /// The deviation of the noise that decrypting adds to each coefficient. The error counts it.
    pub blur: Option<f64>,
    /// The errors of its stored values, if it is kept and not sent. The other fields then describe reading it.
    pub kept: Option<Errors>,
    pub watching: Watching,
}

/// What a network adds to a reply.
#[derive(Clone, Default)]
pub struct Watching {
    /// One for each witness.
    pub tests: Vec<Test>,
    /// It is there if no step moves a value between rows.
    pub confinement: Option<Arc<dyn Confinement>>,
    /// Whether a verdict is on one row of the result. Otherwise there is one for all of it.
    pub has_rows: bool,
    /// The largest error that the planner saw on its sample.
    pub measured_error: Option<f64>,
    /// The ciphertexts that are bootstrapped at the declared shapes.
    pub bootstraps: u64,
    /// The values that may be shown under one key, if its holder must count them.
    pub counted_values: Option<u64>,
}

/// The error for an op whose arguments or settings do not fit, which only a forged plan has.
pub fn mistyped() -> Error {
    Error::Invalid("an op does not fit its arguments".into())
}

/// The error for an op whose values or noise could wrap around.
#[cfg(feature = "rlwe")]
pub(crate) fn overflow() -> Error {
    Error::Invalid("an op could overflow its modulus".into())
}

impl Type {
    pub fn input(&self) -> Result<&Input> {
        match self {
            Self::Input(input) => Ok(input),
            _ => Err(mistyped()),
        }
    }

    #[cfg(feature = "rlwe")]
    pub fn table(&self) -> Result<&Table> {
        match self {
            Self::Table(table) => Ok(table),
            _ => Err(mistyped()),
        }
    }

    #[cfg(feature = "rlwe")]
    pub fn matrix(&self) -> Result<&Matrix> {
        match self {
            Self::Matrix(matrix) => Ok(matrix),
            _ => Err(mistyped()),
        }
    }

    pub fn reply(&self) -> Result<&Reply> {
        match self {
            Self::Reply(reply) => Ok(reply),
            _ => Err(mistyped()),
        }
    }

    /// The blocks that a table comes in, if it has rows of kept data.
    pub fn cut(&self) -> Option<&Cut> {
        match self {
            #[cfg(feature = "rlwe")]
            Self::Table(table) => table.home.cut(),
            _ => None,
        }
    }

    /// The layout of a value that is on its way out. Such a value has one reader.
    pub fn result_layout(&self) -> Option<&Layout> {
        match self {
            #[cfg(feature = "rlwe")]
            Self::Matrix(matrix) => Some(&matrix.layout),
            Self::Reply(reply) => Some(&reply.layout),
            _ => None,
        }
    }
}
