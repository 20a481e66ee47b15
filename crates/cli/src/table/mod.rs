//! Arrays in `.npy` and `.csv` files.

pub mod csv;
mod npy;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use cipherblas::Plan;
use cipherblas::ndarray::ArrayD;

use crate::console;

/// An array whose type says whether it was stored as integers.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            _ => bail!("{}: a table's name must end in .npy or .csv", path.display()),
        }
    }
}

/// Whether `text` is a sign and digits, with no point or exponent.
pub fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl Table {
    pub fn read(path: &Path) -> Result<Self> {
        let format = Format::of(path)?;
        let attempt = || {
            let bytes = std::fs::read(path)?;
            if format == Format::Npy {
                return npy::read(&bytes);
            }
            let text = std::str::from_utf8(&bytes)
                .context("the file is not UTF-8 text; save it as \"CSV UTF-8\"")?;
            csv::read(text, &mut |note| {
                console::note(format_args!("note: {}: {note}", path.display()))
            })
        };
        attempt().with_context(|| path.display().to_string())
    }

    /// Reads the operand `name` of `plan`. CSV has no way to write a vector or a scalar, so one
    /// row or one column stands for it where the plan wants one.
    pub fn read_operand(plan: &Plan, name: &str, path: &Path) -> Result<Self> {
        let mut table = Self::read(path)?;
        if let Some(planned @ ([] | [_])) = plan.operand_shape(name)
            && Format::of(path)? == Format::Csv
        {
            with_array!(&mut table, array => {
                if array.shape().contains(&1) && let Ok(flat) = array.to_shape(planned) {
                    *array = flat.into_owned();
                }
            });
        }
        Ok(table)
    }

    pub fn write(&self, format: Format, writer: &mut dyn Write) -> Result<()> {
        with_array!(self, array => match format {
            Format::Npy => npy::write(array, writer),
            Format::Csv => csv::write(array, writer),
        })
    }

    pub fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }
}
