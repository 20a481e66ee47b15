//! The maps between a plaintext's coefficients and the coordinates of its slots.

mod extension;
mod split;

use std::f64::consts::PI;

use crate::embedding::Embedding;
use extension::Extension;
use split::Split;

use super::Hypercube;
use super::prime_power::PrimePower;
use crate::numbers::Numbers;

/// The field that one slot lies in, or its lift modulo p^r. An element is its coordinates, as floats.
#[derive(Debug)]
pub struct SlotField {
    degree: usize,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Complex(Embedding),
    /// With a faster way to the slots when d = 1 and r = 1.
    Finite(Extension, Option<Split>),
}

impl SlotField {
    pub(super) fn new(cube: Hypercube, plain: Option<PrimePower>) -> Self {
        let kind = plain.map_or_else(
            || Kind::Complex(Embedding::new(cube.slots())),
            |plain| {
                let is_split = cube.coordinates() == 1 && plain.exponent == 1;
                let split = is_split.then(|| Split::new(cube, plain.prime));
                Kind::Finite(Extension::new(cube, plain), split)
            },
        );
        Self {
            degree: cube.degree(),
            kind,
        }
    }

    /// Under BFV, the coordinates are integers of magnitude below p, and coefficients are reduced.
    pub(super) fn to_coefficients(&self, coordinates: &[f64]) -> Numbers {
        match &self.kind {
            Kind::Complex(embedding) => embedding.to_coefficients(coordinates),
            Kind::Finite(_, Some(split)) => split.to_coefficients(coordinates),
            Kind::Finite(extension, None) => extension.to_coefficients(coordinates),
        }
    }

    pub(super) fn to_coordinates(&self, coefficients: &[f64]) -> Numbers {
        match &self.kind {
            Kind::Complex(embedding) => embedding.to_coordinates(coefficients),
            Kind::Finite(_, Some(split)) => split.to_coordinates(coefficients),
            Kind::Finite(extension, None) => extension.to_coordinates(coefficients),
        }
    }

    /// One coordinate of ζ^`exponent`.
    pub fn root_power(&self, exponent: usize, coordinate: usize) -> f64 {
        match &self.kind {
            Kind::Complex(_) => {
                let angle = PI * (exponent % (2 * self.degree)) as f64 / self.degree as f64;
                if coordinate == 0 {
                    angle.cos()
                } else {
                    angle.sin()
                }
            }
            Kind::Finite(extension, _) => extension.root_power(exponent, coordinate),
        }
    }

    /// The exponent of the power of ζ that this coordinate stands for.
    pub fn basis_exponent(&self, coordinate: usize) -> usize {
        if let Kind::Complex(_) = self.kind {
            coordinate * self.degree / 2
        } else {
            coordinate
        }
    }

    /// The sum of ζ^`exponent` and its images under Frobenius.
    pub fn trace(&self, exponent: usize) -> f64 {
        match &self.kind {
            Kind::Complex(_) => 2.0 * self.root_power(exponent, 0),
            Kind::Finite(extension, _) => extension.trace(exponent),
        }
    }

    /// What divides a coordinate by N.
    pub fn over_degree(&self) -> impl Fn(f64) -> f64 + Sync + use<> {
        let degree = self.degree as u64;
        let finite = match &self.kind {
            Kind::Complex(_) => None,
            Kind::Finite(extension, _) => {
                Some((extension.modulus, extension.modulus.invert(degree)))
            }
        };
        move |value| match finite {
            None => value / degree as f64,
            Some((modulus, inverse)) => {
                modulus.centre(modulus.mul(modulus.canonical(value), inverse))
            }
        }
    }

    /// σ^`power` of element `index` of the basis that is dual to the coordinates under the trace.
    pub fn dual(&self, index: usize, power: usize) -> Vec<f64> {
        match &self.kind {
            Kind::Complex(_) if index == 0 => vec![0.5, 0.0],
            Kind::Complex(_) => vec![0.0, [-0.5, 0.5][power % 2]],
            Kind::Finite(extension, _) => extension.dual(index, power),
        }
    }

    /// Adds `dense` times `sparse` to `sum`. Zeros in `sparse` cost nothing.
    pub fn add_product(&self, dense: &[f64], sparse: &[f64], sum: &mut [f64]) {
        match &self.kind {
            Kind::Complex(_) => {
                sum[0] += dense[0] * sparse[0] - dense[1] * sparse[1];
                sum[1] += dense[0] * sparse[1] + dense[1] * sparse[0];
            }
            Kind::Finite(extension, _) => extension.add_product(dense, sparse, sum),
        }
    }
}
