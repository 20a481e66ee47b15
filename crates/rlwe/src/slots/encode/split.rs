//! Slots for a prime that is 1 modulo 2N, which are the values of one NTT. It is constant-time.

use cipherblas_kernels::{Isa, Modulus, Ntt};

use crate::numbers::{Numbers, zeros};
use crate::slots::Hypercube;

#[derive(Debug)]
pub(super) struct Split {
    ntt: Ntt,
    /// Where the transform keeps each slot.
    positions: Vec<usize>,
}

impl Split {
    pub(super) fn new(cube: Hypercube, prime: Modulus) -> Self {
        let positions = cube
            .exponents()
            .into_iter()
            .map(|t| Ntt::position(cube.degree(), t));
        Self {
            ntt: Ntt::new(cube.degree(), prime),
            positions: positions.collect(),
        }
    }

    pub(super) fn to_coefficients(&self, slots: &[f64]) -> Numbers {
        let mut values = zeros(slots.len());
        self.positions
            .iter()
            .zip(slots)
            .for_each(|(&position, &slot)| values[position] = slot);
        self.ntt.inverse(Isa::best(), &mut values);
        values
    }

    pub(super) fn to_coordinates(&self, coefficients: &[f64]) -> Numbers {
        let mut values = Numbers::new(coefficients.to_vec());
        self.ntt.forward(Isa::best(), &mut values);
        Numbers::new(
            self.positions
                .iter()
                .map(|&position| values[position])
                .collect(),
        )
    }
}
