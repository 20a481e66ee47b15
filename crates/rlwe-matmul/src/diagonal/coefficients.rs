//! The linear maps of bootstrapping, which move values between slots and coefficients.
//!
//! Slot i holds Σ_k a_k·ζ^(t_i·k), and so a_k = Σ_i Tr(slot_i·ζ^(-t_i·k))/N.

use std::f64::consts::SQRT_2;

use cipherblas_base::Result;
use cipherblas_rlwe::slots::{Automorphism, Engine, Layout};

use super::matrices::{Arrival, Entries};
use super::{LinearMap, Options};

/// Which numbers a map between slots and coefficients moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Slot k, which is an integer or a real, stands for coefficient d·k. This is the form of
    /// Chen and Han's thin bootstrapping.
    Thin,
    /// Coordinate k stands for coefficient k, for all N of them. It takes d times the products.
    Full,
}

impl LinearMap {
    /// The map whose result has the input's slots as its coefficients.
    pub fn slots_to_coefficients(
        engine: &Engine,
        packing: Packing,
        options: &Options,
    ) -> Result<Self> {
        let field = engine.field();
        let exponents = engine.hypercube().exponents();
        let width = engine.hypercube().coordinates();
        let power =
            |slot: usize, k: usize, at| field.root_power(exponents[slot].wrapping_mul(k), at);
        let map = match packing {
            Packing::Thin => {
                // Frobenius fixes a thin slot, so it makes no difference whether one has wrapped around.
                let entry = |to, from: Arrival, at| power(to, width * from.slot, at);
                Self::of_matrix(engine, None, Entries::Twisted(&entry), Vec::new(), options)
            }
            Packing::Full => Self::block_matmul_full(
                engine,
                |to, from| power(to / width, from, to % width),
                options,
            ),
        }?;
        Ok(Self {
            moves: Some(1.0),
            layouts: [Layout::Slots, Layout::Coefficients],
            ..map
        })
    }

    /// The map whose result has the input's coefficients in its slots.
    pub fn coefficients_to_slots(
        engine: &Engine,
        packing: Packing,
        options: &Options,
    ) -> Result<Self> {
        let cube = engine.hypercube();
        let field = engine.field();
        let width = cube.coordinates();
        let exponents = cube.exponents();
        let over_degree = field.over_degree();
        let inverse = |slot: usize, k: usize| exponents[slot].wrapping_mul(k).wrapping_neg();
        let map = match packing {
            Packing::Thin => {
                let trace = (0..width.ilog2())
                    .map(|log| cube.frobenius(1 << log))
                    .collect();
                Self::thin_to_slots(engine, trace, options)
            }
            Packing::Full => {
                let exponent = |to, from: usize| {
                    inverse(from / width, to).wrapping_add(field.basis_exponent(from % width))
                };
                Self::block_matmul_full(
                    engine,
                    |to, from| over_degree(field.trace(exponent(to, from))),
                    options,
                )
            }
        }?;
        // Under CKKS, a slot can take two coefficients.
        let parts = if packing == Packing::Full && engine.plain_modulus().is_none() {
            SQRT_2
        } else {
            1.0
        };
        Ok(Self {
            moves: Some(parts),
            layouts: [Layout::Coefficients, Layout::Slots],
            ..map
        })
    }

    /// The paper's map K, and then the `folds`. Once its trace is taken, slot k holds the input's coefficient d·k.
    #[doc(hidden)]
    pub fn thin_to_slots(
        engine: &Engine,
        folds: Vec<Automorphism>,
        options: &Options,
    ) -> Result<Self> {
        let cube = engine.hypercube();
        let field = engine.field();
        let exponents = cube.exponents();
        let over_degree = field.over_degree();
        let winding = cube.invert(cube.unwind()).exponent();
        // A slot that is wound holds the value at a conjugate root. The trace is the same if the entry is conjugated too.
        let entry = |to: usize, from: Arrival, at| {
            let root = exponents[from.slot].wrapping_mul(if from.is_wound { winding } else { 1 });
            let exponent = root.wrapping_mul(cube.coordinates() * to).wrapping_neg();
            let power = field.root_power(exponent, at);
            if power == 0.0 {
                0.0
            } else {
                over_degree(power)
            }
        };
        Self::of_matrix(engine, None, Entries::Twisted(&entry), folds, options)
    }
}
