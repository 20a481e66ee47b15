//! The pass over all rows, which checks their lengths and tallies each column.

use anyhow::{Result, bail, ensure};
use cipherblas::Limits;

use super::body::{Body, Row};
use super::cells::is_among;
use super::header::Header;
use super::records::Line;
use super::tally::{Sign, Tally};
use crate::table::hints::Hints;
use crate::table::sheet::{Column, Role};
use crate::table::size::check_entries;

/// Names for a first column that only numbers the rows.
const INDEX_NAMES: [&str; 8] = ["index", "idx", "row", "rownames", "no", "no.", "nr", "#"];

/// What the rows have shown.
#[derive(Default)]
pub struct Survey {
    pub rows: usize,
    pub tallies: Vec<Tally>,
    pub first_line: usize,
    pub last_line: usize,
    /// The first line on which every cell is empty.
    pub empty_line: Option<usize>,
    /// The line with the fewest cells, and their number.
    shortest: Option<(usize, usize)>,
    /// The first line that has a cell in every column.
    longest_line: usize,
    /// Rows with a number that is not written as an integer.
    real_rows: usize,
    /// Rows whose first cell is their own number, counting from 0 and from 1.
    numbered_rows: [usize; 2],
}

impl Survey {
    /// `note` is told of the lines that are not data.
    pub fn of(
        mut body: Body,
        header: &Header,
        hints: &Hints,
        limits: Limits,
        note: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let mut survey = Self {
            tallies: vec![Tally::default(); header.names.len()],
            longest_line: header.line,
            ..Self::default()
        };
        while let Some(row) = body.next()? {
            match row {
                Row::Cells(line) => survey.push(line, header, hints)?,
                Row::Empty(line) => survey.empty_line = survey.empty_line.or(Some(line)),
            }
            survey.rows += 1;
            check_entries(&[survey.rows, survey.tallies.len()], limits)?;
        }
        ensure!(survey.first_line > 0, "the file has no rows of numbers");
        if let Some((line, len)) = body.comment_like_row {
            ensure!(
                len != survey.tallies.len() || survey.tallies[0].role() != Role::Text,
                "line {line} may be a comment, or a row whose text starts like one; remove it, or put that text in quotes"
            );
        }
        match body.comments {
            0 => {}
            1 => note("skipped a comment".into()),
            count => note(format!("skipped {count} comments")),
        }
        if header.names.is_empty()
            && survey
                .shortest
                .is_some_and(|(_, len)| len > survey.tallies.len())
        {
            note("left out the empty cells that end each row".into());
        }
        if let Some(line) = body.trailing_empty_line() {
            note(format!(
                "skipped the empty rows at the end, from line {line} on"
            ));
        }
        Ok(survey)
    }

    fn push(&mut self, line: &Line, header: &Header, hints: &Hints) -> Result<()> {
        let number = line.number;
        if self.first_line == 0 {
            self.first_line = number;
        }
        self.last_line = number;
        let used = line.used_len();
        if used > self.tallies.len() {
            ensure!(
                header.names.is_empty(),
                "line {number} has {used} cells, but line {} names {} columns; put text that holds the separator in quotes, and make all rows equally long",
                header.line,
                header.names.len()
            );
            let mut new = Tally::default();
            if number > self.first_line {
                new.note(Sign::Missing, self.first_line);
            }
            self.tallies.resize(used, new);
            self.longest_line = number;
        }
        let (short_line, len) = self
            .shortest
            .filter(|&(_, len)| len <= line.len())
            .unwrap_or((number, line.len()));
        self.shortest = Some((short_line, len));
        if len < self.tallies.len() {
            bail!(
                "line {short_line} has {len} cells, but line {} has {}; make all rows equally long{}",
                self.longest_line,
                self.tallies.len(),
                self.aside(short_line, header, hints)
            );
        }

        let mut is_real = false;
        for (tally, cell) in self.tallies.iter_mut().zip(line.cells()) {
            is_real |= tally.push(number, cell);
        }
        self.real_rows += usize::from(is_real);
        let first_cell = line.cell(0).parse();
        for (start, numbered) in self.numbered_rows.iter_mut().enumerate() {
            *numbered += usize::from(first_cell == Ok(start + self.rows));
        }
        Ok(())
    }

    /// A second remedy for a fault on a `line` that is the first row, which may be no row at all.
    pub fn aside(&self, line: usize, header: &Header, hints: &Hints) -> String {
        if line != self.first_line
            || hints.header_row.is_some()
            || header.line > 0 && !header.is_comment
        {
            return String::new();
        }
        format!(
            ". If this is no row of data, pass {}, where N is the header's line",
            hints.header_option("N")
        )
    }

    /// Whether the first column counts 0, 1, … beside reals, as an index with no header does.
    pub fn may_start_with_index(&self) -> bool {
        self.numbered_rows[0] == self.rows && self.rows > 2 && self.real_rows * 2 >= self.rows
    }

    pub fn columns(&self, header: &Header) -> Vec<Column> {
        let is_numbered = self.rows > 1 && self.numbered_rows.contains(&self.rows);
        let first_used = self
            .tallies
            .iter()
            .position(|tally| tally.role() != Role::Empty);
        let column = |(place, tally): (usize, &Tally)| {
            let name = header.names.get(place);
            let is_index =
                |name: &String| name.is_empty() || is_numbered && is_among(&INDEX_NAMES, name);
            let role = match tally.role() {
                // With no names, a column that is left out would move all later ones.
                Role::Empty
                    if name.is_none()
                        && first_used.is_none_or(|first| place > first || self.rows == 1) =>
                {
                    Role::Data
                }
                Role::Data | Role::Text if place == 0 && name.is_some_and(is_index) => Role::Index,
                role => role,
            };
            Column::new(name.cloned().unwrap_or_default(), role)
        };
        self.tallies.iter().enumerate().map(column).collect()
    }
}
