//! What has been chosen for a network, apart from its ring.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use cipherblas_circuits::ckks::bootstrap::Promise;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_formula::curve::Curve;
use cipherblas_formula::source::Source;
use cipherblas_program::network::{Geometry, Layers, Outline, Polynomial, Proof, Wiring};
use cipherblas_rlwe::levelled::noise::Noise;

use super::ranges::Range;
use super::sample::Sample;
use crate::search::rates::Rates;
use crate::search::tables::bits;

/// What holds for every draft of one problem.
pub(super) struct Context<'a> {
    pub(super) source: &'a Source,
    pub(super) joints: Vec<usize>,
    pub(super) layers: Layers,
    pub(super) wiring: Arc<Wiring>,
    pub(super) sample: Option<Sample>,
    pub(super) ranges: Vec<Range>,
    /// The most that the server may take.
    pub(super) memory: u64,
    pub(super) rates: Rates,
    /// The error that the op may have.
    pub(super) tolerance: f64,
    pub(super) proofs: Proofs,
}

/// By the curve, the bits of the range and the degree, which determine a fit.
type Fit = (Curve, [u64; 2], usize);

#[derive(Default)]
pub(super) struct Proofs(RefCell<HashMap<Fit, Option<Proof>>>);

impl Proofs {
    pub(super) fn of(&self, curve: Curve, polynomial: &Polynomial) -> Option<Proof> {
        let fit = (
            curve,
            polynomial.range.map(f64::to_bits),
            polynomial.degree(),
        );
        *self
            .0
            .borrow_mut()
            .entry(fit)
            .or_insert_with(|| polynomial.prove(curve))
    }
}

impl Context<'_> {
    /// The groups of rows in a request of the declared shape.
    pub(super) fn groups(&self, geometry: Geometry) -> f64 {
        let rows = if self.layers.has_rows {
            self.source.targets[0].shape[0]
        } else {
            1
        };
        rows.div_ceil(geometry.rows()) as f64
    }

    /// What a schedule is followed in, under this `chain` and with bootstraps of this `promise`.
    pub(super) fn outline<'a>(&'a self, chain: &'a Chain, promise: Option<Promise>) -> Outline<'a> {
        Outline {
            source: self.source,
            layers: &self.layers,
            wiring: &self.wiring,
            chain,
            promise,
        }
    }

    /// The sample, if the tolerance is measured on it.
    pub(super) fn measuring(&self) -> Option<&Sample> {
        self.sample
            .as_ref()
            .filter(|_| self.source.statement.is_measured)
    }
}

#[derive(Clone)]
pub(super) struct Design {
    /// For each layer that is an activation.
    pub(super) polynomials: Vec<Option<Polynomial>>,
    pub(super) bits: Vec<Bits>,
    /// The bits that inputs and activations get on top, where narrow special primes make rotations noisy.
    pub(super) headroom: i32,
}

/// The precision of one layer.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Bits {
    /// Those of its largest value times its scale. An activation's argument takes those of the activation.
    pub(super) size: i32,
    /// For a map, those of the scale of its weights, times the size of what it reads and over its own.
    pub(super) weights: i32,
}

impl Bits {
    /// They add next to no error. Two primes hold no more.
    pub(super) const IDEAL: Self = Self {
        size: 98,
        weights: 98,
    };

    /// No fewer are tried in a ring of this `degree`. A value is then this many bits above the noise of a division.
    pub(super) fn least(degree: usize) -> Self {
        const PRECISION: i32 = 12;
        Self {
            size: bits(Noise(degree).rounding()) + PRECISION,
            weights: PRECISION,
        }
    }
}
