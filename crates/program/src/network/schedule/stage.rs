//! What a schedule says of one layer.

use std::sync::Arc;

use cipherblas_ir::Stagger;

use crate::network::bands::Bands;
use crate::network::circuit::Circuit;
use crate::network::facts::Facts;
use crate::network::settings::{MapSetting, ProductSetting};
use crate::network::witness::Witness;

#[derive(Clone)]
pub struct Stage {
    pub work: Work,
    pub facts: Facts,
    /// The deviation of the noise that its last step adds to each entry.
    pub own_noise: f64,
}

#[derive(Clone)]
pub enum Work {
    Input(Option<Stagger>),
    Map {
        setting: MapSetting,
        /// For each layer that it reads, the diagonals and the scale of their weights.
        terms: Vec<(Arc<Bands>, f64)>,
        /// The steps from an entry to its powers, and the witnesses that sum their squares.
        watch: Option<(Circuit, Vec<Witness>)>,
    },
    Product(ProductSetting),
    Activation(Activation),
}

#[derive(Clone)]
pub struct Activation {
    pub circuit: Circuit,
    /// The range and the levels of its polynomial, and a bound on the circuit's value in that range.
    pub(in crate::network) range: [f64; 2],
    pub(in crate::network) levels: u32,
    pub(in crate::network) peak: f64,
}

impl Work {
    pub(super) fn stagger(&self) -> Option<Stagger> {
        if let Self::Input(stagger) = self {
            *stagger
        } else {
            None
        }
    }

    pub(super) fn run(&self) -> Option<usize> {
        if let Self::Map { setting, .. } = self {
            setting.run
        } else {
            None
        }
    }
}
