//! Large arrays of plain numbers, which lie in memory or in a mapped file.
//!
//! A file of them is a cache for one machine. It has the processor's byte order, and each array starts on a
//! cache line.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;

const ALIGNMENT: usize = 64;

/// An array that is either owned or a part of a mapped file. Clones of the second kind share the file.
#[derive(Clone)]
pub struct Storage<T>(Place<T>);

#[derive(Clone)]
enum Place<T> {
    Owned(Vec<T>),
    Mapped(Arc<Mmap>, Range<usize>),
}

impl<T> From<Vec<T>> for Storage<T> {
    fn from(values: Vec<T>) -> Self {
        Self(Place::Owned(values))
    }
}

impl<T> Default for Storage<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Pod> Deref for Storage<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Place::Owned(values) => values,
            Place::Mapped(file, bytes) => bytemuck::cast_slice(&file[bytes.clone()]),
        }
    }
}

impl<T: Pod> Storage<T> {
    /// The values, to change them. A mapped array is copied first.
    #[inline]
    pub fn to_mut(&mut self) -> &mut [T] {
        if self.is_mapped() {
            *self = self.to_vec().into();
        }
        match &mut self.0 {
            Place::Owned(values) => values,
            Place::Mapped(..) => unreachable!("it has been copied"),
        }
    }

    /// Whether it lies in a file.
    pub fn is_mapped(&self) -> bool {
        matches!(self.0, Place::Mapped(..))
    }
}

impl<T: Pod + PartialEq> PartialEq for Storage<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod> fmt::Debug for Storage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({} values)", self.len())
    }
}

/// Writes arrays one after the other, for an [`ArrayReader`].
pub struct ArrayWriter<'a> {
    sink: &'a mut dyn Write,
    position: usize,
}

impl<'a> ArrayWriter<'a> {
    /// The `sink` is at this byte of its file.
    pub fn new(sink: &'a mut dyn Write, position: usize) -> Self {
        Self { sink, position }
    }

    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len();
        self.sink.write_all(bytes)
    }

    /// Writes one small value.
    pub fn value<T: Pod>(&mut self, value: T) -> io::Result<()> {
        self.bytes(bytemuck::bytes_of(&value))
    }

    /// Writes some items after their number.
    pub fn list<T>(
        &mut self,
        items: &[T],
        write: impl Fn(&mut Self, &T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.value(items.len())?;
        items.iter().try_for_each(|item| write(self, item))
    }

    /// Writes an array with its length.
    pub fn array<T: Pod>(&mut self, values: &[T]) -> io::Result<()> {
        self.value(size_of_val(values))?;
        let padding = self.position.next_multiple_of(ALIGNMENT) - self.position;
        self.bytes(&[0; ALIGNMENT][..padding])?;
        self.bytes(bytemuck::cast_slice(values))
    }
}

impl fmt::Debug for ArrayWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ArrayWriter(at {})", self.position)
    }
}

/// Gives the arrays of a file in the order in which they were written, and copies none.
#[derive(Clone, Debug)]
pub struct ArrayReader {
    file: Arc<Mmap>,
    position: usize,
}

impl ArrayReader {
    /// Maps a whole file. Nothing may write to it or shorten it while one of its arrays is alive.
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read, and any bits are a value of the types that it is read as. A file that is
        // replaced by renaming keeps its old content for this map.
        let file = Arc::new(unsafe { Mmap::map(file) }?);
        Ok(Self { file, position: 0 })
    }

    /// The bytes that have not been read.
    pub fn rest(&self) -> &[u8] {
        &self.file[self.position..]
    }

    /// Moves past `len` bytes, and gives their place in the file.
    pub fn skip(&mut self, len: usize) -> io::Result<Range<usize>> {
        if len > self.rest().len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.position += len;
        Ok(self.position - len..self.position)
    }

    /// Reverses [`ArrayWriter::value`].
    pub fn value<T: Pod>(&mut self) -> io::Result<T> {
        let bytes = self.skip(size_of::<T>())?;
        Ok(bytemuck::pod_read_unaligned(&self.file[bytes]))
    }

    /// Reverses [`ArrayWriter::list`].
    pub fn list<T>(&mut self, read: impl Fn(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        (0..self.value::<usize>()?).map(|_| read(self)).collect()
    }

    /// Reverses [`ArrayWriter::array`].
    pub fn array<T: Pod>(&mut self) -> io::Result<Storage<T>> {
        let len: usize = self.value()?;
        if !len.is_multiple_of(size_of::<T>()) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.skip(self.position.next_multiple_of(ALIGNMENT) - self.position)?;
        let bytes = self.skip(len)?;
        Ok(Storage(Place::Mapped(self.file.clone(), bytes)))
    }
}
