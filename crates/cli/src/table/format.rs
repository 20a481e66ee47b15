//! The formats of results.

use std::fmt::Debug;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use cipherblas::ndarray::ArrayD;
use npyz::AutoSerialize;

use super::{csv, npy};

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
        blocks: &mut dyn Iterator<Item = Result<ArrayD<T>>>,
        writer: &mut dyn Write,
    ) -> Result<()> {
        match self {
            Self::Npy => npy::write(shape, blocks, writer),
            Self::Csv => csv::write(shape, columns, blocks, writer),
        }
    }
}
