//! An open table of any format, read whole or a block of rows at a time.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use cipherblas::Limits;
use cipherblas::ndarray::{ArrayD, Axis, Slice};
use cipherblas_formula::names::listed;

use super::binary::Stored;
use super::csv::Csv;
use super::frame::Frame;
use super::hints::Hints;
use super::input::{Input, Seekable};
use super::sheet::{Numbers, Sheet};
use super::size::{check_entries, check_memory, reserve};
use super::tensors::{Wanted, is_model, locate};
use super::{npy, npz, safetensors};

/// A table to open for one operand.
pub struct Request<'a> {
    /// A file, with perhaps a colon and a tensor's name after it.
    pub argument: &'a Path,
    pub hints: Hints,
    /// The names of all the job's operands.
    pub operands: &'a [&'a str],
    /// Whether another operand is read from the same file.
    pub shares_file: bool,
}

impl Request<'_> {
    /// The tensor that it asks for, if its file holds several.
    pub fn wanted(&self) -> Wanted<'_> {
        Wanted {
            name: locate(self.argument).1,
            operand: self.hints.operand.as_deref().unwrap_or_default(),
            operands: self.operands,
            shares_file: self.shares_file,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Npy,
    Npz,
    Safetensors,
    Parquet,
    Text,
}

impl Kind {
    fn by_name(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "safetensors" => Some(Self::Safetensors),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    fn by_content(start: &[u8]) -> Result<Self> {
        Ok(match start {
            _ if start.starts_with(npy::MAGIC) => Self::Npy,
            // A row group's first page follows, which starts with the byte 0x15 and never with text.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Self::Parquet,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!(
                    "this is a workbook or an archive; save the table as CSV, or end an .npz file's name in .npz"
                )
            }
            _ if start.starts_with(b"CIPHBLAS") => {
                bail!(
                    "this is a file of cipherblas, and no table; only `plan -e` and `eval -e` take kept data"
                )
            }
            _ => Self::Text,
        })
    }
}

/// Whether a table may be text, by its file's name.
pub fn is_text(path: &Path) -> bool {
    Kind::by_name(path).is_none() && !is_model(path)
}

/// The names of the tensors in a `.safetensors` or `.npz` file.
pub fn tensor_names(path: &Path, limits: Limits) -> Result<Vec<String>> {
    let names = || {
        let input = Input::open(path, limits)?.seekable(limits)?;
        match Kind::by_name(path) {
            Some(Kind::Npz) => npz::names(input),
            _ => safetensors::names(input),
        }
    };
    names().with_context(|| path.display().to_string())
}

pub struct Source {
    /// As the user wrote it.
    pub shown: String,
    limits: Limits,
    body: Body,
    /// The rank of a sheet, which is 1 or 0 if its single row or column stands for a vector or a number.
    rank: usize,
    /// The rows that are read, if they are picked by their labels.
    picked_rows: Option<Vec<usize>>,
}

enum Body {
    Stored(Stored<Box<dyn Seekable>>),
    Unpacked {
        values: ArrayD<f64>,
        is_integer: bool,
    },
    /// With the rows that follow those that were read last.
    Sheet(Frame, Option<Numbers>),
}

impl Source {
    /// Opens the table that `request` names. `note` is told of the lines that are not data.
    pub fn open(request: Request, limits: Limits, note: &mut dyn FnMut(String)) -> Result<Self> {
        let shown = request.argument.display().to_string();
        let path = locate(request.argument).0;
        let body = Body::open(request, limits, note).with_context(|| path.display().to_string())?;
        let source = Self::new(shown, limits, body);
        check_entries(&source.shape(), limits).with_context(|| source.shown.clone())?;
        Ok(source)
    }

    /// A table of text that is in memory.
    pub fn of_text(text: &[u8], hints: Hints, note: &mut dyn FnMut(String)) -> Result<Self> {
        let limits = Limits::default();
        let sheet = Csv::open(Input::of_bytes(text), hints, limits, note)?;
        Ok(Self::new("the table".into(), limits, Body::of_sheet(sheet)))
    }

    /// A table whose values are in memory.
    pub fn of_array(values: ArrayD<f64>) -> Self {
        let is_integer = false;
        Self::new(
            "the table".into(),
            Limits::default(),
            Body::Unpacked { values, is_integer },
        )
    }

    fn new(shown: String, limits: Limits, body: Body) -> Self {
        Self {
            shown,
            limits,
            body,
            rank: 2,
            picked_rows: None,
        }
    }

    /// Its columns, unless it is an array.
    pub fn frame(&self) -> Option<&Frame> {
        match &self.body {
            Body::Sheet(frame, _) => Some(frame),
            _ => None,
        }
    }

    pub fn frame_mut(&mut self) -> Option<&mut Frame> {
        match &mut self.body {
            Body::Sheet(frame, _) => Some(frame),
            _ => None,
        }
    }

    pub fn shape(&self) -> Vec<usize> {
        match &self.body {
            Body::Stored(stored) => stored.layout.shape.clone(),
            Body::Unpacked { values, .. } => values.shape().into(),
            Body::Sheet(frame, _) => {
                let [all_rows, columns] = frame.shape();
                let rows = self.picked_rows.as_ref().map_or(all_rows, Vec::len);
                match self.rank {
                    0 => Vec::new(),
                    1 => vec![rows * columns],
                    _ => vec![rows, columns],
                }
            }
        }
    }

    /// The axis that a sheet's rows lie along. A single row that is read as a vector has none.
    pub fn row_axis(&self) -> Option<usize> {
        let [rows, _] = self.frame()?.shape();
        (self.rank == 2 || rows > 1).then_some(0)
    }

    /// The names of the last axis, or none.
    pub fn names(&self) -> Vec<String> {
        let has_columns = self.rank == 2 || self.rank == 1 && self.row_axis().is_none();
        self.frame()
            .filter(|_| has_columns)
            .map(Frame::names)
            .unwrap_or_default()
    }

    /// Reads only these rows of a sheet, in this order. `note` is told of that, with the `labels` of the others.
    pub fn pick_rows(&mut self, rows: Vec<usize>, labels: &[String], note: &mut dyn FnMut(String)) {
        let mut others = Vec::from_iter(labels.iter().map(Some));
        rows.iter().for_each(|&row| others[row] = None);
        let others = Vec::from_iter(others.into_iter().flatten().cloned());
        let rest = if others.is_empty() {
            String::new()
        } else {
            format!(", and left out {}", listed(&others))
        };
        note(format!(
            "note: {}: matched the rows by their labels{rest}",
            self.shown
        ));
        self.picked_rows = Some(rows);
    }

    /// Whether this is one row or one column of a sheet, which is how a sheet holds a vector too.
    pub fn may_be_vector(&self) -> bool {
        self.frame().is_some() && matches!(self.shape()[..], [1, _] | [_, 1])
    }

    /// Reads one row or one column of a sheet as a vector. Any other table keeps its shape.
    pub fn flatten(&mut self) {
        if self.may_be_vector() {
            self.rank = 1;
        }
    }

    /// Reads a sheet as the vector or the scalar that a plan has `declared`, if it can be one.
    pub fn fit(&mut self, declared: &[usize]) {
        match declared {
            [] if self.may_be_vector() && self.shape() == [1, 1] => self.rank = 0,
            [_] => self.flatten(),
            _ => {}
        }
    }

    /// Whether all values are written or stored as integers. It refuses a sheet whose columns cannot be read.
    pub fn is_integer(&self) -> Result<bool> {
        Ok(match &self.body {
            Body::Stored(stored) => stored.layout.is_integer(),
            Body::Unpacked { is_integer, .. } => *is_integer,
            Body::Sheet(frame, _) => {
                frame
                    .numbers()
                    .with_context(|| self.shown.clone())?
                    .are_integers
            }
        })
    }

    /// Whether its rows are read as they stand in the file.
    pub fn has_all_rows(&self) -> bool {
        self.picked_rows.is_none()
    }

    /// Whether it can be read a block at a time.
    pub fn streams(&self) -> bool {
        self.shape().len() > 1 && self.has_all_rows()
    }

    pub fn read_all(&mut self) -> Result<ArrayD<f64>> {
        self.read(0..self.shape().first().copied().unwrap_or(1))
    }

    /// Reads it whole, for the last time.
    pub fn into_array(mut self) -> Result<ArrayD<f64>> {
        match self.body {
            Body::Unpacked { values, .. } => Ok(values),
            _ => self.read_all(),
        }
    }

    /// Reads a range of the first axis, which starts at 0 or where the one before it ended.
    pub fn read(&mut self, rows: Range<usize>) -> Result<ArrayD<f64>> {
        self.read_range(rows).with_context(|| self.shown.clone())
    }

    fn read_range(&mut self, rows: Range<usize>) -> Result<ArrayD<f64>> {
        let mut shape = self.shape();
        shape.iter_mut().take(1).for_each(|len| *len = rows.len());
        check_memory(&shape, self.limits)?;
        let streams = self.streams();
        match &mut self.body {
            Body::Stored(stored) => stored.read(rows),
            Body::Unpacked { values, .. } if shape.is_empty() => Ok(values.clone()),
            Body::Unpacked { values, .. } => {
                Ok(values.slice_axis(Axis(0), Slice::from(rows)).to_owned())
            }
            Body::Sheet(frame, numbers) => {
                let numbers = match numbers {
                    Some(numbers) if rows.start > 0 => numbers,
                    _ => numbers.insert(frame.numbers()?),
                };
                let [all_rows, columns] = frame.shape();
                let count = if streams { rows.len() } else { all_rows };
                let mut values = reserve(count * columns)?;
                for _ in 0..count {
                    (numbers.next_row)(&mut values)?;
                }
                if let Some(picked) = &self.picked_rows {
                    let row = |&row: &usize| &values[row * columns..][..columns];
                    values = picked.iter().flat_map(row).copied().collect();
                }
                Ok(ArrayD::from_shape_vec(shape, values)?)
            }
        }
    }
}

impl Body {
    fn of_sheet(sheet: impl Sheet + 'static) -> Self {
        Self::Sheet(Frame::new(Box::new(sheet)), None)
    }

    fn open(request: Request, limits: Limits, note: &mut dyn FnMut(String)) -> Result<Self> {
        let path = locate(request.argument).0;
        let wanted = request.wanted();
        let input = Input::open(path, limits)?;
        let kind = match Kind::by_name(path) {
            Some(kind) => kind,
            None => Kind::by_content(&input.start()?)?,
        };
        Ok(match kind {
            Kind::Text => Self::of_sheet(Csv::open(input, request.hints, limits, note)?),
            Kind::Npy => Self::Stored(npy::open(input.seekable(limits)?)?),
            Kind::Safetensors => Self::Stored(safetensors::open(input.seekable(limits)?, wanted)?),
            Kind::Npz => {
                let (layout, values) = npz::read(input.seekable(limits)?, wanted, limits)?;
                let is_integer = layout.is_integer();
                Self::Unpacked { values, is_integer }
            }
            #[cfg(feature = "parquet")]
            Kind::Parquet => Self::of_sheet(super::parquet::Parquet::open(
                input.seekable(limits)?,
                request.hints,
            )?),
            #[cfg(not(feature = "parquet"))]
            Kind::Parquet => {
                bail!("this program was built without the feature `parquet`; save the table as CSV")
            }
        })
    }
}
