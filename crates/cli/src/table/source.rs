//! An open table of any format, read whole or a block of rows at a time.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use cipherblas::Plan;
use cipherblas::ndarray::{Axis, Slice};

use super::binary::Stored;
use super::csv::Csv;
use super::tensors::{Wanted, locate};
use super::{Table, npy, npz, safetensors};
use crate::console;

trait Input: Read + Seek {}
impl<T: Read + Seek> Input for T {}

pub struct Source {
    pub shape: Vec<usize>,
    /// The names in a CSV header, or none.
    pub columns: Vec<String>,
    shown: String,
    body: Body,
}

enum Body {
    Stored(Stored<Box<dyn Input>>),
    Csv(Csv<Box<dyn Input>>),
    /// `None` once the whole table has been given out.
    Unpacked(Option<Table>),
}

impl Source {
    /// Opens the table that `argument` names for `operand`.
    pub fn open(operand: &str, argument: &Path) -> Result<Self> {
        let ((path, name), shown) = (locate(argument), argument.display().to_string());
        let mut body = Body::open(path, Wanted { name, operand })
            .with_context(|| path.display().to_string())?;
        let (shape, columns) = match &mut body {
            Body::Stored(stored) => (stored.layout.shape.clone(), Vec::new()),
            Body::Csv(csv) => (csv.shape.into(), std::mem::take(&mut csv.columns)),
            Body::Unpacked(table) => {
                (table.iter().flat_map(Table::shape).copied().collect(), Vec::new())
            }
        };
        Ok(Self { shape, columns, shown, body })
    }

    /// CSV has no way to write a vector or a scalar, so one row or one column stands for it where
    /// `plan` wants one.
    pub fn fit(&mut self, plan: &Plan, operand: &str) {
        let Body::Csv(csv) = &self.body else { return };
        match (plan.operand_shape(operand), csv.shape) {
            (Some([]), [1, 1]) => self.shape = Vec::new(),
            (Some([_]), [1, len] | [len, 1]) => self.shape = vec![len],
            _ => {}
        }
        if self.shape.last() != Some(&self.columns.len()) {
            self.columns.clear();
        }
    }

    pub fn read_all(&mut self) -> Result<Table> {
        self.read(0..self.shape.first().copied().unwrap_or(1))
    }

    /// Reads a range of the first axis. Each range starts where the one before it ended.
    pub fn read(&mut self, rows: Range<usize>) -> Result<Table> {
        let mut shape = self.shape.clone();
        shape.iter_mut().take(1).for_each(|len| *len = rows.len());
        let read = match &mut self.body {
            Body::Stored(stored) => stored.read(rows),
            Body::Csv(csv) => csv.read(&shape),
            Body::Unpacked(Some(table)) if shape != self.shape => Ok(copy_rows(table, rows)),
            Body::Unpacked(table) => table.take().context("it has been read already"),
        };
        read.with_context(|| self.shown.clone())
    }
}

fn copy_rows(table: &Table, rows: Range<usize>) -> Table {
    match table {
        Table::Real(all) => Table::Real(all.slice_axis(Axis(0), Slice::from(rows)).to_owned()),
        Table::Integer(all) => {
            Table::Integer(all.slice_axis(Axis(0), Slice::from(rows)).to_owned())
        }
    }
}

impl Body {
    fn open(path: &Path, wanted: Wanted) -> Result<Self> {
        let mut note = |note| console::note(format_args!("note: {}: {note}", path.display()));
        Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Self::Stored(npy::open(input(path)?)?),
            Some("csv") => Self::Csv(Csv::open(input(path)?, &mut note)?),
            Some("safetensors") => Self::Stored(safetensors::open(input(path)?, wanted)?),
            Some("npz") => Self::Unpacked(Some(npz::read(input(path)?, wanted)?)),
            _ => bail!(
                "a table's name must end in .npy or .csv, or in .safetensors or .npz with perhaps a colon and a tensor's name"
            ),
        })
    }
}

/// A pipe cannot seek, so it is held in memory.
fn input(path: &Path) -> Result<Box<dyn Input>> {
    Ok(match path.is_file() {
        true => Box::new(File::open(path)?),
        false => Box::new(Cursor::new(std::fs::read(path)?)),
    })
}
