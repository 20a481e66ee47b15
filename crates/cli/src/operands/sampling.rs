//! Reads a table for its bounds, a block at a time, and reads it again without its bad rows.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::{ArrayD, Axis};
use cipherblas::{BadRows, Measurement, Operand};
use cipherblas_formula::bounds::Bounds;
use cipherblas_formula::magnitude::magnitude_limit;
use cipherblas_formula::names::first_few;
use cipherblas_formula::scales::Scales;
use cipherblas_formula::skipping::Filler;

use crate::table::{self, Source};
use crate::{console, memory};

/// A table is measured in blocks of this many entries. The norms of a whole matrix are measured only up to
/// this size, so a smaller block would lose them.
const BLOCK_ENTRIES: usize = 1 << 22;
const SMALLER_TABLE: &str = "use a smaller table";

/// Reads all of a table, if that fits in memory.
pub fn read_whole(what: &str, source: Source) -> Result<ArrayD<f64>> {
    memory::check(
        &format!("reading {what}"),
        table::bytes(&source.shape()),
        SMALLER_TABLE,
    )?;
    source.into_array()
}

/// Lists the `rows` of an operand that were skipped or clipped.
pub fn note_bad_rows(name: &str, policy: BadRows, rows: &[usize]) {
    let verb = if policy == BadRows::Clip {
        "clipped"
    } else {
        "skipped"
    };
    let noun = if rows.len() == 1 { "row" } else { "rows" };
    if !rows.is_empty() {
        let listed = first_few(rows.iter().map(usize::to_string));
        console::note(format_args!(
            "note: {verb} {noun} {listed} of `{name}` (counting from 0)"
        ));
    }
}

/// A table, with the rows in it that no plan could take.
pub struct Sampled<'a> {
    pub name: &'a str,
    pub source: Source,
    pub policy: BadRows,
    /// They are known once the table has been measured.
    pub bad_rows: Vec<usize>,
    /// What has been declared of it, or else what the library takes at all.
    admitted: Bounds,
    limits: Option<Vec<f64>>,
}

impl<'a> Sampled<'a> {
    /// `limits` are those of its columns, if they have been declared.
    pub fn new(
        name: &'a str,
        source: Source,
        policy: BadRows,
        limits: Option<Vec<f64>>,
    ) -> Result<Self> {
        let integer = source.is_integer()?;
        let shape = source.shape();
        let largest = limits
            .as_ref()
            .map(|limits| limits.iter().copied().fold(0.0, f64::max));
        let end = largest.unwrap_or(magnitude_limit(integer).0);
        let end = if integer { end.floor() } else { end };
        let mut admitted = Bounds::new(shape.clone(), integer, [0.0 - end, end]);
        let limits_of_several = limits.iter().find(|limits| limits.len() > 1);
        admitted.scales =
            limits_of_several.map(|limits| Scales::above(shape.len() - 1, limits.iter().copied()));
        Ok(Self {
            name,
            source,
            policy,
            bad_rows: Vec::new(),
            admitted,
            limits,
        })
    }

    /// The operand for this table with all of its rows, where others stand in for the bad ones.
    pub fn measure_all(&mut self) -> Result<Operand> {
        self.measure(true)
    }

    /// The operand for this table as [`read`](Self::read) gives it.
    pub fn measure_kept(&mut self) -> Result<Operand> {
        self.measure(false)
    }

    fn measure(&mut self, keeps_count: bool) -> Result<Operand> {
        let mut shape = self.source.shape();
        let total = shape.first().copied().unwrap_or(1);
        let row_entries: usize = shape.iter().skip(1).product();
        let step = if self.source.streams() {
            BLOCK_ENTRIES / row_entries.max(1)
        } else {
            total
        };
        let mut measurement = None::<Measurement>;
        for start in (0..total.max(1)).step_by(step.max(1)) {
            let mut rows = self.read_range(start..total.min(start + step.max(1)))?;
            let bad = if self.policy == BadRows::Refuse {
                Vec::new()
            } else {
                self.admitted.bad_rows(rows.view())
            };
            match self.policy {
                BadRows::Clip => self.admitted.clip(rows.view_mut()),
                _ if bad.is_empty() => {}
                _ if !keeps_count => rows = without(&rows, &bad),
                _ => {
                    let has_mean = !self.admitted.integer && bad.len() < rows.len_of(Axis(0));
                    self.admitted.fill(
                        &mut rows,
                        &bad,
                        if has_mean {
                            Filler::Mean
                        } else {
                            Filler::Zeros
                        },
                    );
                }
            }
            self.bad_rows.extend(bad.into_iter().map(|row| start + row));
            match &mut measurement {
                Some(measurement) => measurement.add(&rows)?,
                None if self.admitted.integer => {
                    measurement = Some(Measurement::of_integers(&rows))
                }
                None => measurement = Some(Measurement::new(&rows)),
            }
        }
        note_bad_rows(self.name, self.policy, &self.bad_rows);
        ensure!(
            total == 0 || self.skipped().len() < total,
            "every row of `{}` has a value that is missing or out of range",
            self.name
        );

        let Some(limits) = &self.limits else {
            return Ok(measurement.context("the table has no rows")?.finish());
        };
        if !keeps_count {
            shape = self.shape();
        }
        let [low, high] = self.admitted.range;
        let operand = if self.admitted.integer {
            Operand::integer(shape, low as i64..=high as i64)
        } else {
            Operand::real(shape, low..=high)
        };
        Ok(if limits.len() > 1 {
            operand.column_limits(limits.iter().copied())
        } else {
            operand
        })
    }

    fn read_range(&mut self, rows: Range<usize>) -> Result<ArrayD<f64>> {
        let mut shape = self.source.shape();
        shape.iter_mut().take(1).for_each(|len| *len = rows.len());
        memory::check(
            &format!("reading `{}`", self.name),
            table::bytes(&shape),
            SMALLER_TABLE,
        )?;
        self.source.read(rows)
    }

    /// The rows that are left out.
    pub fn skipped(&self) -> &[usize] {
        if self.policy == BadRows::Skip {
            &self.bad_rows
        } else {
            &[]
        }
    }

    /// Its shape without those rows.
    pub fn shape(&self) -> Vec<usize> {
        let mut shape = self.source.shape();
        shape
            .iter_mut()
            .take(1)
            .for_each(|rows| *rows -= self.skipped().len());
        shape
    }

    /// The rows of the file that a range of the `kept` ones covers, and the skipped ones among them,
    /// counting from the first. A skipped row goes with the kept one above it.
    pub fn span(&self, kept: &Range<usize>) -> (Range<usize>, Vec<usize>) {
        let skipped = self.skipped();
        let in_file = |kept: usize| {
            let above = skipped
                .iter()
                .enumerate()
                .take_while(|&(index, &row)| row - index <= kept);
            if kept == 0 { 0 } else { kept + above.count() }
        };
        let rows = in_file(kept.start)..in_file(kept.end);
        let inside = skipped
            .iter()
            .filter(|&row| rows.contains(row))
            .map(|row| row - rows.start)
            .collect();
        (rows, inside)
    }

    /// Reads a range of the rows that are kept, which starts at 0 or where the one before it ended.
    pub fn read(&mut self, kept: &Range<usize>) -> Result<ArrayD<f64>> {
        let (rows, skipped) = self.span(kept);
        let mut values = self.read_range(rows)?;
        if self.policy == BadRows::Clip {
            self.admitted.clip(values.view_mut());
        }
        Ok(if skipped.is_empty() {
            values
        } else {
            without(&values, &skipped)
        })
    }
}

fn without(values: &ArrayD<f64>, rows: &[usize]) -> ArrayD<f64> {
    let kept = (0..values.len_of(Axis(0))).filter(|row| rows.binary_search(row).is_err());
    values.select(Axis(0), &Vec::from_iter(kept))
}
