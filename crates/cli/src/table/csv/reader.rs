//! Opens a CSV file, has it checked, and reads its values.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result, ensure};
use cipherblas::Limits;
use cipherblas::ndarray::ArrayD;
use csv::{Reader, ReaderBuilder, StringRecord};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::cells::{bare, number, used_len};
use super::hints::{Decimal, Hints};
use super::lines::Lines;
use super::{separator, survey};
use crate::table::array::Table;
use crate::table::input::Input;
use crate::table::size::reserve;

/// Reads a whole table.
pub fn read(text: &str, hints: Hints, note: &mut dyn FnMut(String)) -> Result<Table> {
    let mut csv = Csv::open(
        Box::new(Cursor::new(text.to_owned())),
        hints,
        Limits::default(),
        note,
    )?;
    csv.read(&csv.shape.clone())
}

/// A table that has been checked from end to end, and is read again for its values.
pub struct Csv {
    pub shape: [usize; 2],
    /// The header's names, or none.
    pub columns: Vec<String>,
    /// Whether every cell is written as an integer.
    is_integer: bool,
    decimal: Option<Decimal>,
    reader: Reader<DecodeReaderBytes<Box<dyn Input>, Vec<u8>>>,
    record: StringRecord,
    /// The cells of `record` that have been given out.
    used: usize,
}

impl Csv {
    /// Checks the whole file. `note` is told of the lines that are not data.
    pub fn open(
        mut input: Box<dyn Input>,
        hints: Hints,
        limits: Limits,
        note: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let len = input.seek(SeekFrom::End(0))?;
        ensure!(
            len <= limits.file_bytes,
            "the file has {len} bytes, and the limit is {}; raise --limit file",
            limits.file_bytes
        );
        let separator = separator::find(text(&mut input)?, hints)?;
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true);
        let lines = Lines::new(text(&mut input)?, separator);
        let contents = survey::survey(builder.from_reader(lines), separator, hints, limits, note)?;

        let mut numbers = text(input)?;
        io::copy(&mut (&mut numbers).take(contents.start), &mut io::sink())?;
        Ok(Self {
            shape: contents.shape,
            columns: contents.columns,
            is_integer: contents.is_integer,
            decimal: hints.decimal,
            reader: builder.from_reader(numbers),
            record: StringRecord::new(),
            used: contents.shape[1],
        })
    }

    /// Fills an array of this shape with the next cells.
    pub fn read(&mut self, shape: &[usize]) -> Result<Table> {
        const CHANGED: &str = "the file changed while it was read";
        let count = shape.iter().product();
        let mut values = reserve::<f64>(count)?;
        while values.len() < count {
            if self.used == self.shape[1] {
                ensure!(self.reader.read_record(&mut self.record)?, CHANGED);
                if used_len(&self.record) == 0 {
                    continue;
                }
                self.used = 0;
            }
            let cell = self
                .record
                .get(self.used)
                .and_then(|cell| number(bare(cell), self.decimal));
            values.push(cell.context(CHANGED)?.value);
            self.used += 1;
        }
        let array = ArrayD::from_shape_vec(shape, values)?;
        if self.is_integer {
            // An integer that f64 rounds is past the library's limit, and is refused there.
            return Ok(Table::Integer(array.mapv_into_any(|value| value as i64)));
        }
        Ok(Table::Real(array))
    }
}

/// Rewinds the file, and gives it as UTF-8. It may be stored as UTF-16 with a byte-order mark.
fn text<R: Read + Seek>(mut input: R) -> io::Result<DecodeReaderBytes<R, Vec<u8>>> {
    input.rewind()?;
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input))
}
