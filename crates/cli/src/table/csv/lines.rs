//! Line numbers for a stream. The parser's own count goes astray on CR and on blank lines.

use std::collections::VecDeque;
use std::io::{self, Read};

/// Notes where lines start in the bytes that pass through it.
pub struct Lines<R> {
    input: R,
    offset: u64,
    number: usize,
    previous: u8,
    /// The offset and number of each line with content that is read but not yet asked for.
    starts: VecDeque<(u64, usize)>,
}

impl<R> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, offset: 0, number: 1, previous: b'\n', starts: VecDeque::new() }
    }

    /// The first line with content from `offset` on. Offsets must not decrease.
    pub fn at(&mut self, offset: u64) -> usize {
        self.starts.drain(..self.starts.partition_point(|&(start, _)| start < offset));
        self.starts.front().map_or(self.number, |&(_, number)| number)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        for (offset, &byte) in (self.offset..).zip(&buffer[..len]) {
            match (self.previous, byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => self.number += 1,
                (b'\r' | b'\n', _) => self.starts.push_back((offset, self.number)),
                _ => {}
            }
            self.previous = byte;
        }
        self.offset += len as u64;
        Ok(len)
    }
}
