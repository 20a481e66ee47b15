//! The formats of results.

use std::path::Path;

use anyhow::{Result, bail};

use super::{npy, npz};

/// A kind of file that results are written to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path
            .extension()
            .map(|extension| extension.to_ascii_lowercase())
        {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "npz" => Ok(Self::Npz),
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            _ => bail!(
                "{}: a result's name must end in .npy, .csv or .npz",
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
        if start.starts_with(npz::MAGIC) {
            return Some(Self::Npz);
        }
        (is_utf16 || !start.iter().any(is_binary)).then_some(Self::Csv)
    }
}
