use cipherblas_kernels::{Isa, Word, packed_bytes, unpack};

/// The leading coefficients of several polynomials, stored with only their top bits.
/// Each polynomial starts on a byte of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed {
    bits: u32,
    stride: usize,
    bytes: Vec<u8>,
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
            bytes,
        }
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
        self.bytes.chunks_exact_mut(self.stride)
    }

    /// Reads polynomial `index` from coefficient `first` on, which must be a multiple of 8.
    pub fn read<W: Word>(&self, isa: Isa, index: usize, first: usize, out: &mut [W]) {
        debug_assert_eq!(first % 8, 0);
        let start = index * self.stride + packed_bytes(first, self.bits);
        unpack(isa, &self.bytes[start..], self.bits, out);
    }
}
