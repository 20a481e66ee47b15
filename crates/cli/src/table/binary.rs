//! Arrays of fixed-width numbers, as `.npy` and `.safetensors` store them.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use anyhow::{Result, ensure};
use cipherblas::ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::half::{bf16, f16};

use super::size::{entries, reserve};

#[derive(Clone, Copy)]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
}

impl Element {
    fn bytes(self) -> u64 {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 | Self::Bool => 1,
        }
    }
}

/// How an array lies in bytes.
#[derive(Clone)]
pub struct Layout {
    pub element: Element,
    pub big_endian: bool,
    pub fortran: bool,
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn entries(&self) -> u64 {
        entries(&self.shape)
    }

    /// Refuses data that is not the array's size.
    pub fn check_size(&self, found: u64) -> Result<()> {
        check_size(found, self.entries().saturating_mul(self.element.bytes()))
    }

    pub fn is_integer(&self) -> bool {
        !matches!(
            self.element,
            Element::F64 | Element::F32 | Element::F16 | Element::Bf16
        )
    }

    /// Reads the whole array, whose size has been checked.
    pub fn read(&self, input: &mut dyn Read) -> Result<ArrayD<f64>> {
        macro_rules! decoded {
            ($stored:ty) => {
                self.decode(input, |bytes| <$stored>::from_le_bytes(bytes).into())
            };
        }
        match self.element {
            Element::F64 => decoded!(f64),
            Element::F32 => decoded!(f32),
            Element::F16 => decoded!(f16),
            Element::Bf16 => decoded!(bf16),
            // An integer that f64 rounds is past the library's limit, and is refused there by its place.
            Element::I64 => self.decode(input, |bytes| i64::from_le_bytes(bytes) as f64),
            Element::U64 => self.decode(input, |bytes| u64::from_le_bytes(bytes) as f64),
            Element::I32 => decoded!(i32),
            Element::I16 => decoded!(i16),
            Element::I8 => decoded!(i8),
            Element::U32 => decoded!(u32),
            Element::U16 => decoded!(u16),
            Element::U8 => decoded!(u8),
            Element::Bool => self.decode(input, |[byte]| f64::from(byte != 0)),
        }
    }

    fn decode<const N: usize>(
        &self,
        input: &mut dyn Read,
        convert: impl Fn([u8; N]) -> f64,
    ) -> Result<ArrayD<f64>> {
        const CHUNK: usize = 1 << 14;
        let count = usize::try_from(self.entries())?;
        let mut values = reserve(count)?;
        let mut chunk = vec![[0; N]; CHUNK.min(count)];
        while values.len() < count {
            let chunk = &mut chunk[..CHUNK.min(count - values.len())];
            input.read_exact(chunk.as_flattened_mut())?;
            if self.big_endian {
                chunk.iter_mut().for_each(|bytes| bytes.reverse());
            }
            values.extend(chunk.iter().map(|&bytes| convert(bytes)));
        }
        Ok(ArrayD::from_shape_vec(
            IxDyn(&self.shape).set_f(self.fortran),
            values,
        )?)
    }
}

pub fn check_size(found: u64, expected: u64) -> Result<()> {
    ensure!(
        found >= expected,
        "the file is truncated: it has {found} of {expected} bytes of data"
    );
    ensure!(
        found == expected,
        "more bytes follow the data that the file's header declares"
    );
    Ok(())
}

/// An array at `start` in a file that is long enough for it.
pub struct Stored<R> {
    pub input: R,
    pub start: u64,
    pub layout: Layout,
}

impl<R: Read + Seek> Stored<R> {
    /// Reads a range of the first axis.
    pub fn read(&mut self, rows: Range<usize>) -> Result<ArrayD<f64>> {
        let Self {
            input,
            start,
            layout,
        } = self;
        let total = layout.shape.first().copied().unwrap_or(1);
        if rows.len() == total {
            input.seek(SeekFrom::Start(*start))?;
            return layout.read(input);
        }
        let mut block = layout.clone();
        block.shape[0] = rows.len();
        let size = layout.element.bytes();
        let per_row = layout.entries() / total as u64;
        if !layout.fortran {
            input.seek(SeekFrom::Start(*start + rows.start as u64 * per_row * size))?;
            return block.read(input);
        }
        let mut bytes = reserve(usize::try_from(block.entries() * size)?)?;
        for column in 0..per_row {
            let first = column * total as u64 + rows.start as u64;
            input.seek(SeekFrom::Start(*start + first * size))?;
            input
                .take(rows.len() as u64 * size)
                .read_to_end(&mut bytes)?;
        }
        block.read(&mut &bytes[..])
    }
}
