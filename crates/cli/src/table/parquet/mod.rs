//! Parquet files, read a batch of rows at a time.

mod cells;
mod pages;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::ColumnDescPtr;

use self::cells::{Cells, Kind};
use self::pages::{DAMAGED, File, Shared};
use super::hints::Hints;
use super::input::Seekable;
use super::sheet::{Column, Numbers, Role, Sheet, Texts};

pub struct Parquet {
    file: Arc<File>,
    rows: usize,
    columns: Vec<Column>,
    kinds: Vec<Kind>,
    hints: Hints,
}

impl Parquet {
    pub fn open(input: Box<dyn Seekable>, hints: Hints) -> Result<Self> {
        let bytes = Arc::new(Shared::new(input)?);
        let metadata = pages::guarded(|| ParquetMetaDataReader::new().parse_and_finish(&*bytes))?;
        let mut counts = metadata
            .row_groups()
            .iter()
            .map(|group| usize::try_from(group.num_rows()).ok());
        let rows = counts
            .try_fold(0, |sum: usize, count| sum.checked_add(count?))
            .context(DAMAGED)?;
        ensure!(rows > 0, "the file has no rows of numbers");

        let leaves = metadata.file_metadata().schema_descr().columns();
        let kinds = Vec::from_iter(leaves.iter().map(|leaf| Kind::of(leaf)));
        let column = |(leaf, kind): (&ColumnDescPtr, &Kind)| {
            let role = match kind {
                Kind::Text | Kind::Other => Role::Text,
                Kind::Date | Kind::Moment { .. } => Role::Date,
                Kind::Null => Role::Empty,
                // A list is refused with its remedy, since it may be the very data.
                _ => Role::Data,
            };
            let name = if *kind == Kind::List {
                leaf.path().parts()[0].clone()
            } else {
                leaf.path().string()
            };
            Column::new(name.trim().into(), role)
        };
        Ok(Self {
            columns: leaves.iter().zip(&kinds).map(column).collect(),
            file: Arc::new(File { bytes, metadata }),
            rows,
            kinds,
            hints,
        })
    }

    fn cells(&self, place: usize) -> Result<Cells> {
        let column = &self.columns[place];
        ensure!(
            self.kinds[place] != Kind::List,
            "{} holds lists; give each entry a column of its own, or pass {}",
            column.shown(place),
            self.hints.drop_option(&column.name, place)
        );
        Ok(Cells::new(self.file.clone(), place, self.kinds[place]))
    }
}

impl Sheet for Parquet {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn numbers(&self, picked: &[usize], _: &[usize]) -> Result<Numbers> {
        let mut columns = Vec::new();
        for &place in picked {
            let cells = self.cells(place)?;
            let shown = self.columns[place].shown(place);
            ensure!(
                self.kinds[place].is_numeric(),
                "{shown} does not hold numbers; convert it, or leave it out"
            );
            columns.push((cells, shown));
        }
        let hints = self.hints.clone();
        let mut row = 0;
        let next_row = move |values: &mut Vec<f64>| {
            for (cells, shown) in &mut columns {
                let value = cells.next()?.number();
                if value.is_nan() && !hints.takes_missing() {
                    bail!(
                        "row {row} (counting from 0), {shown}: the value is missing; {}",
                        hints.missing_remedy()
                    );
                }
                values.push(value);
            }
            row += 1;
            Ok(())
        };
        Ok(Numbers {
            are_integers: picked.iter().all(|&place| self.kinds[place].is_integer()),
            next_row: Box::new(next_row),
        })
    }

    fn texts(&self, column: usize) -> Result<Texts> {
        let mut cells = self.cells(column)?;
        Ok(Box::new(
            (0..self.rows).map(move |_| Ok(cells.next()?.text())),
        ))
    }
}
