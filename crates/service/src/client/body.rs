//! The body of a request, which can be sent more than once.

use std::io::{self, Read, Seek, SeekFrom};

/// Whole files, one after the other.
pub(super) struct Files<'a, R> {
    files: &'a mut [R],
    lengths: Vec<u64>,
    current: usize,
    /// The bytes of the current file that have been read.
    position: u64,
}

impl<'a, R: Read + Seek> Files<'a, R> {
    /// Starts each file from its first byte.
    pub(super) fn rewound(files: &'a mut [R]) -> io::Result<Self> {
        let mut lengths = Vec::new();
        for file in &mut *files {
            lengths.push(file.seek(SeekFrom::End(0))?);
            file.rewind()?;
        }
        Ok(Self {
            files,
            lengths,
            current: 0,
            position: 0,
        })
    }

    pub(super) fn lengths(&self) -> &[u64] {
        &self.lengths
    }
}

impl<R: Read> Read for Files<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lengths.get(self.current) == Some(&self.position) {
            self.current += 1;
            self.position = 0;
        }
        let Some(file) = self.files.get_mut(self.current) else {
            return Ok(0);
        };
        let remaining = self.lengths[self.current] - self.position;
        let count = file.take(remaining).read(buffer)?;
        // The length has been declared, so both sides would wait for the rest.
        if count == 0 && !buffer.is_empty() {
            return Err(io::Error::other("a file shrank while it was sent"));
        }
        self.position += count as u64;
        Ok(count)
    }
}
