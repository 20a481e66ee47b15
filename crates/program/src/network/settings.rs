//! What a plan stores for each layer. Every `limbs` counts the primes under which a step starts.

use cipherblas_ir::KeptBits;
use serde::{Deserialize, Serialize};

use super::polynomial::Polynomial;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The slots for each row in one ciphertext.
    pub columns: usize,
    pub layers: Vec<Setting>,
    /// For the result, and then for each witness.
    pub sendings: Vec<Sending>,
    /// Under a measured tolerance, the largest error that the planner saw on its sample.
    pub measured_error: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Setting {
    /// With more than one of these `copies`, it is [staggered](cipherblas_ir::Stagger).
    Input {
        scale: f64,
        copies: usize,
    },
    Map(MapSetting),
    Product(ProductSetting),
    Activation(ActivationSetting),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapSetting {
    pub limbs: usize,
    /// The primes that its sums are divided by.
    pub drops: usize,
    /// That of its value. The weights get the scale that leads to it.
    pub scale: f64,
    /// For each layer that it reads, the rotations of that layer which its diagonals share.
    pub babies: Vec<usize>,
    /// If it is [streamed](super::Layers::stream_after), the ciphertexts that are computed at a time.
    pub run: Option<usize>,
    /// What it puts in the spare slots of a row.
    pub filler: f64,
    pub watch: Option<Watch>,
    /// Under a measured tolerance, the noise in its value that a blur is to be sized for.
    pub measured_noise: Option<f64>,
}

/// Witnesses Σ T_d(u)², over the entries u of a row as they lie when `range` is mapped onto ±1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub range: [f64; 2],
    /// The largest witness of a row that must be accepted.
    pub limit: f64,
    /// log2 d for each witness, from the least. Each proves that the next one does not wrap around.
    pub doublings: Vec<u32>,
    /// The deviation of the noise that hides a witness, if the reply is protected.
    pub cover: f64,
    pub limbs: usize,
    /// The scale that each doubling comes down to.
    pub scale: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProductSetting {
    pub limbs: usize,
    pub drops: usize,
    /// The whole number that it is multiplied by first.
    pub lift: f64,
    /// Whether its readers relinearise their sums in its place.
    pub is_late: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActivationSetting {
    pub limbs: usize,
    /// One for each multiplication in a row.
    pub levels: Vec<Level>,
    /// That of its value.
    pub scale: f64,
    /// Parts of the polynomial below this degree are plain sums of its Chebyshev basis.
    pub babies: usize,
    pub polynomial: Polynomial,
}

/// One level of a polynomial. An early error grows with the degree, so early levels have larger scales.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Level {
    /// The primes that its sums are divided by.
    pub drops: usize,
    /// About the scale of each T_k that it gives.
    pub scale: f64,
}

/// How one kind of ciphertext goes into the reply.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sending {
    pub limbs: usize,
    /// The whole number that makes it fill its modulus.
    pub lift: f64,
    pub bits: KeptBits,
}
