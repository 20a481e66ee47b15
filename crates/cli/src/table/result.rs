//! A decrypted result on its way to a file.

use anyhow::Result;
use cipherblas::ndarray::ArrayD;

use super::sheet::Texts;

/// All of a result but its values.
pub struct Heading<'a> {
    pub shape: &'a [usize],
    /// The names of the last axis, or none.
    pub columns: &'a [String],
    /// Columns of text that go before the values.
    pub ids: Vec<Ids>,
    /// Whether a header may be written.
    pub has_header: bool,
}

/// A column that labels the rows of a result.
pub struct Ids {
    pub name: String,
    pub rows: usize,
    pub cells: Texts,
}

/// One row block. All blocks of a result are of one kind.
#[derive(Clone)]
pub enum Rows {
    Real(ArrayD<f64>),
    Integer(ArrayD<i64>),
    Boolean(ArrayD<bool>),
    /// Integers, where any row may have been skipped and be NaN.
    IntegerOrNan(ArrayD<f64>),
}

impl Rows {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Real(values) | Self::IntegerOrNan(values) => values.shape(),
            Self::Integer(values) => values.shape(),
            Self::Boolean(values) => values.shape(),
        }
    }
}

pub type Blocks<'a> = &'a mut dyn Iterator<Item = Result<Rows>>;
