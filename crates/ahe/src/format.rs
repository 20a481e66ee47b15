use cipherblas_base::{Error, Result, limits};

use crate::{Bounds, Scheme};

/// What a reader must know to make sense of a [`Batch`](crate::Batch)'s bytes.
///
/// Rows lie one after the other, and each has whole ciphertexts of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    scheme: Scheme,
    shape: [usize; 2],
    bounds: Bounds,
}

impl Format {
    /// Rows and columns of values. Either may be 0.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] for more than 2^32 values, or a capacity above the scheme's [largest
    /// value](Scheme::largest_value).
    pub fn new(scheme: Scheme, shape: [usize; 2], bounds: Bounds) -> Result<Self> {
        let entries = limits::entries(&shape.map(|len| len.max(1)));
        limits::check("the number of encrypted values", entries, limits::ENTRIES)?;
        if bounds.capacity() > scheme.largest_value() {
            let remedy = if bounds.capacity() <= i64::MAX as u64 {
                "; use paillier"
            } else {
                ""
            };
            return Err(Error::Limit(format!(
                "values could reach {}, but {scheme} decrypts only up to {}{remedy}",
                bounds.capacity(),
                scheme.largest_value()
            )));
        }
        Ok(Self {
            scheme,
            shape,
            bounds,
        })
    }

    /// The format of a result with this many rows and this bound. It keeps the scheme, the row
    /// length and the capacity.
    pub fn for_result(&self, rows: usize, bound: u64) -> Result<Self> {
        Self::new(
            self.scheme,
            [rows, self.shape[1]],
            Bounds::new(bound, self.bounds.capacity())?,
        )
    }

    /// The scheme.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Rows and columns of values.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The bounds on the values.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The number of ciphertexts in one row.
    pub fn row_ciphertexts(&self) -> usize {
        self.shape[1].div_ceil(self.scheme.slots(self.bounds))
    }

    /// The size of one row.
    pub fn row_bytes(&self) -> usize {
        self.row_ciphertexts() * self.scheme.ciphertext_bytes()
    }

    pub(crate) fn ciphertexts(&self) -> usize {
        self.shape[0] * self.row_ciphertexts()
    }

    /// The row and column of this slot, counting the slots of all ciphertexts in order. The last
    /// slots of a row may lie past its end.
    pub(crate) fn place(&self, slot: usize) -> [usize; 2] {
        let row_slots = self.row_ciphertexts() * self.scheme.slots(self.bounds);
        [slot / row_slots, slot % row_slots]
    }
}
