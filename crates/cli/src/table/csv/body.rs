//! The rows below the header, among comments and empty lines.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Result, ensure};

use super::header::Header;
use super::number::is_number;
use super::records::{Line, Records};

pub enum Row<'a> {
    Cells(&'a Line),
    /// The number of a line on which every value is missing. Dropping it would move the later rows up,
    /// against those of other tables.
    Empty(usize),
}

pub struct Body {
    records: Records,
    first_line: usize,
    /// With one column, a row whose value is missing is a blank line.
    is_single: bool,
    /// The line after the last one that has been read, once a blank line would be inside the table.
    next_line: Option<usize>,
    /// Empty rows, which count only if another row follows them.
    held: VecDeque<Range<usize>>,
    /// Whether `records` has a row that is given out after those.
    is_waiting: bool,
    has_rows: bool,
    /// The number of comments so far.
    pub comments: usize,
    /// The line of the first comment that has numbers as a row does, and the number of its cells.
    pub comment_like_row: Option<(usize, usize)>,
}

impl Body {
    pub fn new(records: Records, header: &Header) -> Self {
        let has_plain_header = header.line > 0 && !header.is_comment;
        Self {
            records,
            first_line: header.first_row_line,
            is_single: header.is_single,
            next_line: has_plain_header.then_some(header.first_row_line),
            held: VecDeque::new(),
            is_waiting: false,
            has_rows: false,
            comments: 0,
            comment_like_row: None,
        }
    }

    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        while !self.is_waiting {
            if !self.records.advance()? {
                return Ok(None);
            }
            self.sort_line()?;
        }
        while let Some(lines) = self.held.front_mut() {
            match lines.next() {
                Some(line) => return Ok(Some(Row::Empty(line))),
                None => self.held.pop_front(),
            };
        }
        self.is_waiting = false;
        let line = &self.records.line;
        Ok(Some(if line.used_len() == 0 {
            Row::Empty(line.number)
        } else {
            Row::Cells(line)
        }))
    }

    fn sort_line(&mut self) -> Result<()> {
        let line = &self.records.line;
        let number = line.number;
        if number < self.first_line || line.is_blank() {
            return Ok(());
        }
        let blanks = self
            .next_line
            .filter(|_| self.is_single)
            .map_or(0..0, |next| next..number);
        let end = line.end();
        self.next_line = self.next_line.map(|_| end);
        if !blanks.is_empty() {
            hold(&mut self.held, blanks);
        }
        if line.is_comment() {
            ensure!(
                end == number + 1,
                "line {number} is a comment that opens a quote; remove the quote"
            );
            let words = Vec::from_iter(line.cells().take(2)).join(" ");
            ensure!(
                !self.has_rows || !words.starts_with("# name:"),
                "line {number} starts another of Octave's variables; save one to each file"
            );
            self.comments += 1;
            if line.cells().skip(1).any(is_number) {
                self.comment_like_row.get_or_insert((number, line.len()));
            }
        } else if line.used_len() == 0 && !(self.is_single && line.len() == 1) {
            hold(&mut self.held, number..end);
        } else {
            self.is_waiting = true;
            self.has_rows = true;
            self.next_line = Some(end);
        }
        Ok(())
    }

    /// At the end, the first of the empty rows that follow the last row.
    pub fn trailing_empty_line(&self) -> Option<usize> {
        self.held
            .front()
            .filter(|_| !self.is_single)
            .map(|lines| lines.start)
    }
}

fn hold(held: &mut VecDeque<Range<usize>>, lines: Range<usize>) {
    match held.back_mut() {
        Some(last) if last.end == lines.start => last.end = lines.end,
        _ => held.push_back(lines),
    }
}
