use cipherblas_rlwe::readout::{Noise, Readout};

/// The share of the modulus Q that the scales give to the largest result.
///
/// Nothing wraps around while (result + error)·scale < Q/2. With result·scale = 0.46·Q, that
/// leaves room for an error of up to 0.5/0.46 - 1, or 8.7% of the largest result. Each bound checks
/// the inequality itself, so this share decides only which scales are tried.
pub(crate) const RESULT_SHARE: f64 = 0.46;

/// What is known about the operands. Norms are 2-norms along the inner dimension.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// Terms in each inner sum.
    pub inner: usize,
    /// The largest norm in the encrypted factor.
    pub input_norm: f64,
    /// The largest norm in the plain factor.
    pub weight_norm: f64,
    /// The largest magnitude in the bias.
    pub bias: f64,
    /// Whether the weights are integers, which need no rounding unless they are scaled down.
    pub integer_weights: bool,
    /// Whether the input may have been encrypted with a public key.
    pub public_encryption: bool,
}

impl Bounds {
    /// Real weights, no bias, and an input encrypted with the secret key.
    pub fn new(inner: usize, input_norm: f64, weight_norm: f64) -> Self {
        Self {
            inner,
            input_norm,
            weight_norm,
            bias: 0.0,
            integer_weights: false,
            public_encryption: false,
        }
    }

    /// The largest magnitude that a result can have, by the Cauchy–Schwarz inequality.
    pub fn largest_result(&self) -> f64 {
        self.input_norm * self.weight_norm + self.bias
    }
}

/// What is known about one factor of a product.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FactorBounds {
    /// The length of each row of the first factor, and of each column of any other.
    pub len: usize,
    /// The largest 2-norm of those lines. It is positive.
    pub norm: f64,
    /// The largest error that an entry has before it is encoded.
    pub error: f64,
    /// The largest magnitude of a plain term that is added to its ciphertexts, or else 0. The norm is that of the sum.
    pub offset: f64,
    /// Whether its entries are integers.
    pub integer: bool,
    /// Whether it is a ciphertext.
    pub encrypted: bool,
    /// Whether that may have been made with a public key.
    pub public_encryption: bool,
}

impl FactorBounds {
    /// Reals without error, encrypted with the secret key.
    pub fn new(len: usize, norm: f64) -> Self {
        Self {
            len,
            norm,
            error: 0.0,
            offset: 0.0,
            integer: false,
            encrypted: true,
            public_encryption: false,
        }
    }
}

/// The bound on a result that is shrunk to these bits, if it has one.
pub(crate) fn stored_bound(result: Option<(Readout, Noise)>, kept_bits: [u32; 2]) -> Option<f64> {
    let (readout, noise) = result?;
    readout.bound(readout.stored(noise, kept_bits)?)
}

/// A cover may take this share of the largest result before the scales are lowered for it.
const COVER_SHARE: f64 = 0.04;

/// Lower scales widen the cover in turn, so each try leaves this many times the room that the last one needed.
const ROOM_AHEAD: f64 = 1.25;

/// The scales for results up to `largest`, lowered until they leave room for the result's cover.
/// That grows with the error, but only as the root of what the scales are lowered by.
pub(crate) fn leaving_room<Scales>(
    mut largest: f64,
    scales: impl Fn(f64) -> Scales,
    noise: impl Fn(&Scales) -> Option<(Readout, Noise)>,
) -> Scales {
    for _ in 0..12 {
        let tried = scales(largest);
        match noise(&tried).map(|(readout, noise)| readout.covered_peak(noise)) {
            Some(needed) if needed > (1.0 + COVER_SHARE) * largest => largest = ROOM_AHEAD * needed,
            _ => return tried,
        }
    }
    scales(largest)
}
