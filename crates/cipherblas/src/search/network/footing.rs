//! Where each layer stands in a chain of primes.

use cipherblas_circuits::ckks::chebyshev::Level;
use cipherblas_program::network::BootstrapSetting;

/// The primes and the scales of one layer.
#[derive(Clone, Default)]
pub(super) struct Footing {
    /// The primes under which it starts, and those that it divides by.
    pub(super) limbs: usize,
    pub(super) drops: usize,
    /// That of its value, before any bootstrap.
    pub(super) scale: f64,
    /// For an activation.
    pub(super) levels: Vec<Level>,
    /// For a product: the whole number that it is multiplied by, and whether its readers relinearise it.
    pub(super) lift: f64,
    pub(super) is_late: bool,
    pub(super) bootstrap: Option<BootstrapSetting>,
    /// The limbs and the scale that a watch finds it with.
    pub(super) watched_limbs: usize,
    pub(super) watched_scale: f64,
}
