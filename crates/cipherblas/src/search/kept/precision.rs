//! The sizes that values need under CKKS, in bits. A *size* is a magnitude times its scale.

use cipherblas_rlwe::slots::noise::Model;

use crate::search::tables::bits;

/// The bits by which each factor is to be larger than its noise. A noise that depends on the secret counts as wide as the
/// blur that will hide it.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub(super) model: Model,
    pub(super) bits: i32,
}

impl Precision {
    pub(super) fn new(model: Model, bits: i32) -> Self {
        Self { model, bits }
    }

    /// The size of a value beside a noise of this `deviation`.
    pub(super) fn bits_beside(self, deviation: f64) -> i32 {
        bits(deviation * self.model.blur_gain()) + self.bits
    }

    pub(super) fn fresh_bits(self, public_encryption: bool) -> i32 {
        self.bits_beside(self.model.encryption(public_encryption))
    }

    pub(super) fn rescaled_bits(self) -> i32 {
        self.bits_beside(self.model.rounding())
    }
}

/// The bits to lift a factor by, before it is rescaled by a `prime` of this many. It has `spare` bits more than it needs.
/// `None` means that rescaling would not make room, since a square gains twice the spare bits and loses the prime.
pub(super) fn rescaling_lift(spare: i32, prime: i32) -> Option<i32> {
    (2 * spare > prime).then_some((prime - spare).max(0))
}
