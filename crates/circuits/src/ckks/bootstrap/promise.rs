//! What a bootstrap takes and gives.

use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

/// A *size* is the largest value times its scale. The errors are shares of that value. In the usual ring they hold for each
/// of a slot's two parts.
#[derive(Clone, Copy, Debug)]
pub struct Promise {
    /// The slots after which its values repeat.
    pub period: usize,
    pub input_limbs: usize,
    pub input_size: f64,
    pub output_limbs: usize,
    pub output_size: f64,
    /// In radians, that of the largest value under the sine.
    pub angle: f64,
    /// The deviation of its noise.
    pub noise: f64,
    /// The part of that which the descent adds. Unlike the rest, it may be shared between slots.
    pub descent_noise: f64,
    /// The deviation that a blur must be sized for. An error that depends on the sparse secret counts N/h times in its square,
    /// because that secret has so much less to give away.
    pub keyed: f64,
    /// A bound on the rest of its error, apart from the [bend](Self::bend) of the sine.
    pub drift: f64,
}

impl Promise {
    /// The share of itself that a value loses to the sine, if it is this `share` of the largest.
    pub fn bend(&self, share: f64) -> f64 {
        let angle = self.angle * share;
        angle * angle / 6.0
    }

    /// A bound on its whole error. It fails with a probability of 2^-75 for each slot, and with [`FAILURE`](super::FAILURE).
    pub fn error(&self) -> f64 {
        PRODUCT_TAIL * self.noise + self.drift + self.bend(1.0)
    }
}
