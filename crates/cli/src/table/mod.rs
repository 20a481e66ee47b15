//! Arrays in `.npy` and `.csv` files, and among the tensors of `.safetensors` and `.npz` files.

mod binary;
pub mod csv;
mod npy;
mod npz;
#[cfg(any(test, fuzzing))]
pub mod oracle;
mod safetensors;
mod source;
mod tensors;

use std::borrow::Borrow;
use std::fmt::Debug;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cipherblas::Limits;
use cipherblas::ndarray::{ArrayD, ShapeBuilder};
use npyz::AutoSerialize;
pub use source::{Request, Source, is_csv};
pub use tensors::locate;

/// A whole array in C or Fortran order, whose type says whether it was stored as integers.
#[derive(Debug, PartialEq)]
pub enum Table {
    Real(ArrayD<f64>),
    Integer(ArrayD<i64>),
}

/// Evaluates `$body` with `$array` bound to the table's array, whatever its element type.
macro_rules! with_array {
    ($table:expr, $array:ident => $body:expr) => {
        match $table {
            $crate::table::Table::Real($array) => $body,
            $crate::table::Table::Integer($array) => $body,
        }
    };
}
pub(crate) use with_array;

impl Table {
    pub fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }

    /// The size of the copy that the library makes of a borrowed table. Only integers need one.
    pub fn widened_bytes(&self) -> u64 {
        match self {
            Self::Real(_) => 0,
            Self::Integer(array) => bytes(array.shape()),
        }
    }

    /// The table as reals, in the memory that it has. The library takes integers in that form too.
    pub fn into_reals(self) -> Result<ArrayD<f64>> {
        match self {
            Self::Real(array) => Ok(array),
            Self::Integer(array) => {
                let shape = array.raw_dim().set_f(!array.is_standard_layout());
                let (integers, _) = array.into_raw_vec_and_offset();
                let reals = integers.into_iter().map(|integer| integer as f64).collect();
                Ok(ArrayD::from_shape_vec(shape, reals)?)
            }
        }
    }
}

/// A kind of file that results are written to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path
            .extension()
            .map(|extension| extension.to_ascii_lowercase())
        {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            _ => bail!(
                "{}: a result's name must end in .npy or .csv",
                path.display()
            ),
        }
    }

    /// The format of a file that starts with these bytes. Any text counts as CSV.
    pub fn of_content(start: &[u8]) -> Option<Self> {
        let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        if start.starts_with(npy::MAGIC) {
            return Some(Self::Npy);
        }
        (is_utf16 || !start.iter().any(is_binary)).then_some(Self::Csv)
    }

    /// Writes an array of this shape from its row blocks. Only CSV keeps the column names.
    pub fn write<T: AutoSerialize + Copy + Debug>(
        self,
        shape: &[usize],
        columns: &[String],
        blocks: impl IntoIterator<Item = Result<impl Borrow<ArrayD<T>>>>,
        writer: &mut dyn Write,
    ) -> Result<()> {
        match self {
            Self::Npy => npy::write(shape, blocks, writer),
            Self::Csv => csv::write(shape, columns, blocks, writer),
        }
    }
}

/// Whether `text` is a sign and digits, with no point or exponent.
pub fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// The memory that a table of this shape takes.
pub fn bytes(shape: &[usize]) -> u64 {
    entries(shape).saturating_mul(8)
}

/// It saturates, since a file may declare anything.
fn entries(shape: &[usize]) -> u64 {
    shape
        .iter()
        .fold(1, |total: u64, &len| total.saturating_mul(len as u64))
}

fn check_entries(shape: &[usize], limits: Limits) -> Result<()> {
    let most = limits.entries;
    // numpy has no more either. The library's own limit is lower, and comes with its operand's name.
    ensure!(shape.len() <= 64, "the table has {} axes", shape.len());
    ensure!(
        entries(shape) <= most,
        "the table passes the limit of {most} entries"
    );
    Ok(())
}

/// For an array that is about to be read whole.
fn check_memory(shape: &[usize], limits: Limits) -> Result<()> {
    let (bytes, most) = (bytes(shape), limits.memory_bytes);
    ensure!(
        bytes <= most,
        "the table takes {bytes} bytes, and the limit is {most}; raise --limit memory"
    );
    Ok(())
}

/// Room for `count` values. Reserved pages cost nothing until a file really fills them.
fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let reserved = values.try_reserve_exact(count).ok();
    reserved
        .map(|()| values)
        .with_context(|| format!("{count} entries do not fit in memory"))
}
