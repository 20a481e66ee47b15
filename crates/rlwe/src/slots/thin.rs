//! Thin slots, each of which holds one integer and no other coordinate.

use cipherblas_base::{Error, Result};

use super::{Engine, Layout, Plaintext};
use crate::numbers::{Numbers, zeros};

impl Engine {
    /// Puts one integer into each of the first slots, and zeros into the rest. Sums, products and rotations of such
    /// values keep the layout [`Layout::Thin`].
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, [`Error::Limit`] for more values than slots, and [`Error::OutOfBounds`] for a
    /// value that is past the [limit](Self::with_limit).
    pub fn encode_thin(&self, values: &[i64]) -> Result<Plaintext> {
        self.stride::<i64>()?;
        let cube = self.hypercube();
        if values.len() > cube.slots() {
            return Err(Error::Limit(format!(
                "a plaintext holds {} thin slots, not {}",
                cube.slots(),
                values.len()
            )));
        }
        let mut coordinates = zeros(cube.degree());
        for (slot, &value) in coordinates.chunks_mut(cube.coordinates()).zip(values) {
            slot[0] = value as f64;
        }
        self.encode_as(&coordinates, 1.0, Layout::Thin, 1)
    }
}

impl Plaintext {
    /// The integer in each thin slot, between -t/2 and t/2 for the plaintext modulus t.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, and [`Error::Mismatch`] if the slots may have other coordinates.
    pub fn decode_thin(&self) -> Result<Vec<i64>> {
        self.engine.stride::<i64>()?;
        let cube = self.engine.hypercube();
        self.check_layout(&cube.integer_layout())?;
        let coordinates = Numbers::new(self.coordinates());
        let slots = coordinates.chunks(cube.coordinates());
        Ok(slots.map(|slot| slot[0] as i64).collect())
    }
}
