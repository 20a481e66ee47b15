use std::io;

use cipherblas_kernels::{ArrayReader, ArrayWriter, Isa, Storage, Word, packed_bytes, unpack};

/// The leading coefficients of several polynomials, stored with only their top bits.
/// Each polynomial starts on a byte of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    bits: u32,
    stride: usize,
    bytes: Storage<u8>,
}

impl Packed {
    /// `count` zero polynomials of `len` coefficients.
    pub fn zeros(count: usize, len: usize, bits: u32) -> Self {
        Self::from_bytes(
            cipherblas_kernels::zeros(count * packed_bytes(len, bits)),
            len,
            bits,
        )
    }

    /// Takes over stored polynomials. Every bit pattern is a valid residue.
    pub fn from_bytes(bytes: Vec<u8>, len: usize, bits: u32) -> Self {
        Self {
            bits,
            stride: packed_bytes(len, bits),
            bytes: bytes.into(),
        }
    }

    /// The first `len` coefficients of each polynomial.
    pub fn truncated(&self, len: usize) -> Self {
        let stride = packed_bytes(len, self.bits);
        let leading = self
            .bytes
            .chunks(self.stride)
            .map(|polynomial| &polynomial[..stride]);
        Self::from_bytes(Vec::from_iter(leading).concat(), len, self.bits)
    }

    /// Writes them to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.bits)?;
        writer.value(self.stride)?;
        writer.array(&self.bytes)
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            bits: reader.value()?,
            stride: reader.value()?,
            bytes: reader.array()?,
        })
    }

    /// Bits kept of each coefficient.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// All polynomials, one after the other.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes of each polynomial, for writers that share them out among threads.
    pub fn polynomials_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.bytes.to_mut().chunks_exact_mut(self.stride)
    }

    /// Reads polynomial `index` from coefficient `first` on, which must be a multiple of 8.
    pub fn read<W: Word>(&self, isa: Isa, index: usize, first: usize, out: &mut [W]) {
        debug_assert_eq!(first % 8, 0);
        let start = index * self.stride + packed_bytes(first, self.bits);
        unpack(isa, &self.bytes[start..], self.bits, out);
    }
}
