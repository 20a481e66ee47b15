//! An open table of any format, read whole or a block of rows at a time.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use cipherblas::Limits;
use cipherblas::ndarray::{Axis, Slice};

use super::array::Table;
use super::binary::Stored;
use super::csv::{Csv, Hints};
use super::input::{self, Input};
use super::size::{check_entries, check_memory};
use super::tensors::{Wanted, locate};
use super::{npy, npz, safetensors};

/// A table to open for one operand.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// A file, with perhaps a colon and a tensor's name after it.
    pub argument: &'a Path,
    pub hints: Hints<'a>,
    /// The names of all the job's operands.
    pub operands: &'a [&'a str],
    /// Whether another operand is read from the same file.
    pub shares_file: bool,
}

/// Whether a table is text, by its file's name.
pub fn is_csv(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("csv") || extension.eq_ignore_ascii_case("tsv")
}

pub struct Source {
    pub shape: Vec<usize>,
    /// The names in a CSV header, or none.
    pub columns: Vec<String>,
    shown: String,
    limits: Limits,
    body: Body,
}

enum Body {
    Stored(Stored<Box<dyn Input>>),
    Csv(Box<Csv>),
    /// `None` once the whole table has been given out.
    Unpacked(Option<Table>),
}

impl Source {
    /// Opens the table that `request` names. `note` is told of what is skipped.
    pub fn open(request: Request, limits: Limits, note: &mut dyn FnMut(String)) -> Result<Self> {
        let shown = request.argument.display().to_string();
        let (path, name) = locate(request.argument);
        let wanted = Wanted {
            name,
            operand: request.hints.operand,
            operands: request.operands,
            shares_file: request.shares_file,
        };
        let mut body = Body::open(path, wanted, request.hints, limits, note)
            .with_context(|| path.display().to_string())?;
        let (shape, columns): (Vec<_>, _) = match &mut body {
            Body::Stored(stored) => (stored.layout.shape.clone(), Vec::new()),
            Body::Csv(csv) => (csv.shape.into(), std::mem::take(&mut csv.columns)),
            Body::Unpacked(table) => (
                table.iter().flat_map(Table::shape).copied().collect(),
                Vec::new(),
            ),
        };
        check_entries(&shape, limits).with_context(|| shown.clone())?;
        Ok(Self {
            shape,
            columns,
            shown,
            limits,
            body,
        })
    }

    /// Whether this is one row or one column of a CSV file, which is how CSV holds a vector too.
    pub fn may_be_vector(&self) -> bool {
        matches!(self.body, Body::Csv(_)) && matches!(self.shape[..], [1, _] | [_, 1])
    }

    /// Reads one row or one column of a CSV file as a vector. Any other table keeps its shape.
    pub fn flatten(&mut self) {
        if self.may_be_vector() {
            self.reshape(vec![self.shape.iter().product()]);
        }
    }

    /// Reads a CSV table as the vector or the scalar that a plan has `declared`, if it can be one.
    pub fn fit(&mut self, declared: &[usize]) {
        match declared {
            [] if self.may_be_vector() && self.shape == [1, 1] => self.reshape(Vec::new()),
            [_] => self.flatten(),
            _ => {}
        }
    }

    fn reshape(&mut self, shape: Vec<usize>) {
        self.shape = shape;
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
        check_memory(&shape, self.limits).with_context(|| self.shown.clone())?;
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
    fn open(
        path: &Path,
        wanted: Wanted,
        hints: Hints,
        limits: Limits,
        note: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let input = || input::open(path, limits);
        Ok(match extension.to_str() {
            Some("npy") => Self::Stored(npy::open(input()?)?),
            _ if is_csv(path) => Self::Csv(Csv::open(input()?, hints, limits, note)?.into()),
            Some("safetensors") => Self::Stored(safetensors::open(input()?, wanted)?),
            Some("npz") => Self::Unpacked(Some(npz::read(input()?, wanted, limits)?)),
            _ => bail!(
                "a table's name must end in .npy or .csv, or in .safetensors or .npz with perhaps a colon and a tensor's name"
            ),
        })
    }
}
