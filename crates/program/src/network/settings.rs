//! What a plan stores for each layer. Every `limbs` counts the primes under which a step starts.

use cipherblas_circuits::ckks::bootstrap;
use cipherblas_circuits::ckks::chebyshev::Level;
use cipherblas_ir::KeptBits;
use serde::{Deserialize, Serialize};

use super::polynomial::Polynomial;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The slots for each row in one ciphertext.
    pub columns: usize,
    /// The linear nodes that get [layers](super::Layers::new) of their own.
    pub joints: Vec<usize>,
    pub layers: Vec<Setting>,
    /// For each layer whose value is bootstrapped.
    pub bootstraps: Vec<Option<BootstrapSetting>>,
    /// What all of those bootstraps go by. They raise to the whole chain.
    pub bootstrap: Option<bootstrap::Settings>,
    /// The values that may be shown under one key, if they are so few that its holder must count them.
    pub counted_values: Option<u64>,
    /// For the result, and then for each witness.
    pub sendings: Vec<Sending>,
    /// Under a measured tolerance, the largest error that the planner saw on its sample.
    pub measured_error: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Setting {
    /// With more than one of these `copies`, it is [staggered](cipherblas_ir::Stagger).
    Input {
        limbs: usize,
        scale: f64,
        copies: usize,
    },
    Map(MapSetting),
    Product(ProductSetting),
    Activation(ActivationSetting),
    Kept(KeptSetting),
}

/// An input that is [kept data](super::Loading).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptSetting {
    pub limbs: usize,
    /// The primes that it is divided by, once its rows have been masked.
    pub drops: usize,
    /// That of its value. The masks get the scale that leads to it.
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BootstrapSetting {
    /// The whole number that brings the layer's values near the bootstrap's input size.
    pub lift: f64,
    pub moment: Moment,
}

/// When a layer is bootstrapped. The range that it has by then must fit the bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    /// When it is done, and has been watched.
    Last,
    /// Before a map is watched.
    BeforeWatch,
    /// What a map reads is moved into the coefficients. Its GEMM then runs at the lowest modulus, and its sums are raised,
    /// as in section 6.2 of the BLAS paper. Its bias and its watch come last.
    AroundGemm,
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
    /// Whether its diagonals are encoded each time that they are used, which spares their memory.
    pub is_deferred: bool,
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

/// How one kind of ciphertext goes into the reply.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sending {
    pub limbs: usize,
    /// The whole number that makes it fill its modulus.
    pub lift: f64,
    pub bits: KeptBits,
}
