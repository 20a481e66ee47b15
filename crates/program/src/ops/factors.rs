//! A product's factors as the matmul crate describes them, and where their ciphertexts are.

use cipherblas_formula::product::{Product, Use};
use cipherblas_rlwe_matmul::{Bounds, FactorBounds};

use crate::family::slots::SlotMatrix;
use crate::family::{Value, downcast};

impl UsedCiphertexts for Use {
    fn matrix(self, values: &[Value]) -> &SlotMatrix {
        downcast(&values[self.input])
    }

    fn shape(self, values: &[Value]) -> [usize; 2] {
        let [rows, columns] = self.matrix(values).lines;
        if self.transposed {
            [columns, rows]
        } else {
            [rows, columns]
        }
    }
}

impl ProductBounds for Product {
    fn factor_bounds(&self) -> Vec<FactorBounds> {
        let all = self.factors.iter().enumerate().map(|(at, factor)| {
            let mut bounds = FactorBounds::new(self.lens[at.max(1)], factor.norm);
            bounds.encrypted = factor.source.is_some();
            bounds.integer = factor.integer;
            // Even a term of zeros is encoded.
            bounds.offset = factor
                .offset
                .map_or(0.0, |largest| largest.max(f64::MIN_POSITIVE));
            bounds.public_encryption = self.public_encryption;
            bounds
        });
        all.collect()
    }

    fn pair_bounds(&self) -> Bounds {
        let mut bounds = Bounds::new(
            self.inner() / self.blocks,
            self.factors[0].norm,
            self.factors[1].norm,
        );
        bounds.bias = self.largest_bias;
        bounds.integer_weights = self.factors[1].integer;
        bounds.public_encryption = self.public_encryption;
        bounds
    }

    fn encrypted(&self) -> Vec<bool> {
        self.factors
            .iter()
            .map(|factor| factor.source.is_some())
            .collect()
    }

    fn relinearises(&self) -> bool {
        self.factors
            .iter()
            .filter(|factor| factor.source.is_some())
            .count()
            > 1
    }

    fn largest_number(&self) -> f64 {
        self.factors
            .iter()
            .fold(self.largest_result, |largest, factor| {
                largest.max(factor.norm)
            })
    }
}

/// Finds the ciphertexts of an encrypted factor.
pub trait UsedCiphertexts {
    fn matrix(self, values: &[Value]) -> &SlotMatrix;

    /// The factor's rows and columns, which may differ from those planned.
    fn shape(self, values: &[Value]) -> [usize; 2];
}

/// A product's bounds, as the noise estimates take them.
pub trait ProductBounds {
    fn factor_bounds(&self) -> Vec<FactorBounds>;

    /// Of a mixed pair.
    fn pair_bounds(&self) -> Bounds;

    fn encrypted(&self) -> Vec<bool>;

    /// Whether any product has two encrypted sides.
    fn relinearises(&self) -> bool;

    /// What a plaintext modulus must hold: the result, and the entries of every factor.
    fn largest_number(&self) -> f64;
}
