use cipherblas_base::{Error, Result};

/// Public limits on the magnitudes of encrypted values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    values: u64,
    capacity: u64,
}

impl Bounds {
    /// No value is above `values`, and no result computed from them will be above `capacity`.
    ///
    /// The capacity sets the width of Paillier's slots. A slot that overflows cannot be noticed
    /// afterwards, so the capacity is fixed at encryption and a larger result is refused.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if `values` is above `capacity`.
    pub fn new(values: u64, capacity: u64) -> Result<Self> {
        if values > capacity {
            return Err(Error::Limit(format!(
                "values could reach {values}, but the ciphertexts hold only up to {capacity}; \
                 encrypt with a larger capacity"
            )));
        }
        Ok(Self { values, capacity })
    }

    /// The largest magnitude of a value.
    pub fn values(&self) -> u64 {
        self.values
    }

    /// The largest magnitude that the values may grow to.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }
}
