//! Where ops leave what they prepare, or take it from.
//!
//! An op reads plain operands only inside [`Setup::cached`](crate::operation::Setup::cached). So preparing the same
//! ops again from a cache reads none, and meets its parts in the order in which they were written.

use std::io;

use cipherblas_kernels::{ArrayReader, ArrayWriter};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::slots::Plaintext;
#[cfg(feature = "rlwe")]
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{Array, Dimension};

use crate::family::Family;
#[cfg(feature = "rlwe")]
use crate::family::slots::Slots;

/// Writes one part of a cache.
pub type Store<'a> = &'a dyn Fn(&mut ArrayWriter) -> io::Result<()>;

/// `()` keeps nothing, a writer takes each part, and a reader has each.
pub trait Cache {
    fn reader(&mut self) -> Option<&mut ArrayReader> {
        None
    }

    fn write(&mut self, _: Store) -> io::Result<()> {
        Ok(())
    }
}

impl Cache for () {}

impl Cache for ArrayWriter<'_> {
    fn write(&mut self, store: Store) -> io::Result<()> {
        store(self)
    }
}

impl Cache for ArrayReader {
    fn reader(&mut self) -> Option<&mut ArrayReader> {
        Some(self)
    }
}

/// A part that needs only its family to be read again.
pub trait Cached: Sized {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()>;
    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self>;
}

impl Cached for f64 {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(*self)
    }

    fn restore(_: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        reader.value()
    }
}

#[cfg(feature = "rlwe")]
impl Cached for Plaintext {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        self.store(writer)
    }

    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        Self::restore(Slots::engine_of(family), reader)
    }
}

#[cfg(feature = "rlwe")]
impl Cached for Operand {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        self.store(writer)
    }

    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        Self::restore(Slots::engine_of(family), reader)
    }
}

impl<T: Cached> Cached for Vec<T> {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.list(self, |writer, item| item.store(writer))
    }

    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        reader.list(|reader| T::restore(family, reader))
    }
}

impl<T: Cached> Cached for Option<T> {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.list(self.as_slice(), |writer, item| item.store(writer))
    }

    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Vec::restore(family, reader)?.pop())
    }
}

impl<T: Cached, D: Dimension> Cached for Array<T, D> {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.array(self.shape())?;
        writer.value(self.len())?;
        self.iter().try_for_each(|item| item.store(writer))
    }

    fn restore(family: &dyn Family, reader: &mut ArrayReader) -> io::Result<Self> {
        let shape = reader.array::<usize>()?;
        let array = Array::from_shape_vec(&shape[..], Vec::restore(family, reader)?);
        array
            .and_then(Array::into_dimensionality)
            .map_err(io::Error::other)
    }
}
