//! Line numbers for a stream. The parser's own count goes astray on CR and on blank lines.

use std::collections::VecDeque;
use std::io::{self, Read};

/// One record is held whole, so these bound the memory: its bytes, its cells and its lines.
const MOST_BYTES: u64 = 30_000_000;
const MOST_CELLS: usize = 4_000_000;
const MOST_LINES: usize = 100_000;

/// Notes where lines start in the bytes that pass through it, and refuses an endless record.
pub struct Lines<R> {
    input: R,
    delimiter: u8,
    offset: u64,
    /// The bytes since the last record ended.
    pending_bytes: u64,
    /// The delimiters among those bytes.
    pending_cells: usize,
    number: usize,
    /// The last two bytes.
    previous: [u8; 2],
    /// The lines with content that are read but not yet asked for.
    starts: VecDeque<Start>,
}

#[derive(Clone, Copy)]
pub struct Start {
    offset: u64,
    pub number: usize,
    /// Whether the line starts with a quote.
    pub is_quoted: bool,
}

impl<R> Lines<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        Self {
            input,
            delimiter,
            offset: 0,
            pending_bytes: 0,
            pending_cells: 0,
            number: 1,
            previous: [b'\n'; 2],
            starts: VecDeque::new(),
        }
    }

    /// The line of the record that has just been read, and that starts at `offset`.
    pub fn at(&mut self, offset: u64) -> Start {
        self.pending_bytes = 0;
        self.pending_cells = 0;
        self.starts
            .drain(..self.starts.partition_point(|start| start.offset < offset));
        self.starts.front().copied().unwrap_or(Start {
            offset,
            number: self.number,
            is_quoted: false,
        })
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        for (offset, &byte) in (self.offset..).zip(&buffer[..len]) {
            match (self.previous, byte) {
                // Python's `csv` module ends each line with CR CR LF in a text file on Windows.
                ([b'\r', b'\r'], b'\n') => self.number -= 1,
                ([_, b'\r'], b'\n') => {}
                (_, b'\r' | b'\n') => self.number += 1,
                ([_, b'\r' | b'\n'], _) => self.starts.push_back(Start {
                    offset,
                    number: self.number,
                    is_quoted: byte == b'"',
                }),
                _ => {}
            }
            self.previous = [self.previous[1], byte];
        }
        self.offset += len as u64;
        self.pending_bytes += len as u64;
        self.pending_cells += buffer[..len]
            .iter()
            .filter(|&&byte| byte == self.delimiter)
            .count();
        if self.pending_bytes > MOST_BYTES
            || self.pending_cells > MOST_CELLS
            || self.starts.len() > MOST_LINES
        {
            return Err(io::Error::other(format!(
                "a row up to line {} passes {MOST_BYTES} bytes, {MOST_CELLS} cells or {MOST_LINES} lines; close its quote, or save the table as .npy",
                self.number
            )));
        }
        Ok(len)
    }
}
