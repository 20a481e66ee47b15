//! What a schedule says of one layer.

use std::sync::Arc;

use cipherblas_ir::Stagger;

use crate::network::bands::Bands;
use crate::network::facts::Facts;
use crate::network::kept::Loading;
use crate::network::settings::{BootstrapSetting, KeptSetting, MapSetting, Moment, ProductSetting};
use crate::network::witness::Witness;
use cipherblas_circuits::ckks::circuit::Circuit;

#[derive(Clone)]
pub struct Stage {
    pub work: Work,
    pub facts: Facts,
    /// The deviation of the noise that its last step adds to each entry.
    pub own_noise: f64,
    /// If it is given, the facts are those after it.
    pub bootstrap: Option<Bootstrapping>,
}

/// The bootstrap of one layer.
#[derive(Clone)]
pub struct Bootstrapping {
    pub setting: BootstrapSetting,
    /// That of the layer before it.
    pub scale: f64,
    /// The value that gets the whole angle.
    pub largest: f64,
    /// [Around a GEMM](crate::network::Moment::AroundGemm), the lift of each layer that is read.
    pub read_lifts: Vec<f64>,
}

impl Stage {
    pub(super) fn new(work: Work, facts: Facts, own_noise: f64) -> Self {
        Self {
            work,
            facts,
            own_noise,
            bootstrap: None,
        }
    }

    /// When it is bootstrapped, if it is.
    pub fn moment(&self) -> Option<Moment> {
        self.bootstrap.as_ref().map(|own| own.setting.moment)
    }

    /// That of its value before any bootstrap.
    pub fn own_scale(&self) -> f64 {
        self.bootstrap
            .as_ref()
            .map_or(self.facts.scale, |own| own.scale)
    }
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
    Kept(KeptWork),
    Product(ProductSetting),
    Activation(Activation),
}

#[derive(Clone)]
pub struct KeptWork {
    pub setting: KeptSetting,
    pub loading: Arc<Loading>,
    pub mask_scale: f64,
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
