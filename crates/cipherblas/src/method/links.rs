//! A product's factors as the matmul crate describes them, and where their ciphertexts are.

use cipherblas_rlwe_matmul::{Bounds, FactorBounds};

use crate::family::slots::SlotMatrix;
use crate::family::{Value, downcast};
use crate::product::{Product, Source};

impl Source {
    pub(super) fn matrix(self, values: &[Value]) -> &SlotMatrix {
        downcast(&values[self.input])
    }

    /// The factor's rows and columns, which may differ from those planned.
    pub(super) fn shape(self, values: &[Value]) -> [usize; 2] {
        let [rows, columns] = self.matrix(values).lines;
        if self.transposed {
            [columns, rows]
        } else {
            [rows, columns]
        }
    }
}

impl Product {
    pub(super) fn factor_bounds(&self) -> Vec<FactorBounds> {
        let all = self.factors.iter().enumerate().map(|(at, factor)| {
            let mut bounds = FactorBounds::new(self.lens[at.max(1)], factor.norm);
            (bounds.encrypted, bounds.integer) = (factor.source.is_some(), factor.integer);
            bounds.public_encryption = self.interface.public_encryption;
            bounds
        });
        all.collect()
    }

    /// Of a mixed pair.
    pub(super) fn pair_bounds(&self) -> Bounds {
        let mut bounds = Bounds::new(self.inner(), self.factors[0].norm, self.factors[1].norm);
        (bounds.bias, bounds.integer_weights) = (self.largest_bias, self.factors[1].integer);
        bounds.public_encryption = self.interface.public_encryption;
        bounds
    }

    pub(super) fn encrypted(&self) -> Vec<bool> {
        self.factors
            .iter()
            .map(|factor| factor.source.is_some())
            .collect()
    }

    /// Whether any product has two encrypted sides.
    pub(super) fn relinearises(&self) -> bool {
        self.factors
            .iter()
            .filter(|factor| factor.source.is_some())
            .count()
            > 1
    }

    /// What a plaintext modulus must hold: the result, and the entries of every factor.
    pub(super) fn largest_number(&self) -> f64 {
        self.factors
            .iter()
            .fold(self.largest_result, |largest, of| largest.max(of.norm))
    }
}
