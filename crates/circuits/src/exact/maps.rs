//! The linear maps between slots and coefficients.
//!
//! The fully packed maps are factored as in the paper, into one block map and one map over the slots' ring E. Write
//! n for the number of slots and t_i for the exponent of slot i. If p is 1 modulo 4, let m be d. Otherwise let m be d/2,
//! and let w_j = a_j + a_(j + N/2)·ζ^(N/2) stand for two coefficients. Then slot i holds
//!
//! ```text
//! Σ_(j<m) ζ^(t_i·j) · Σ_(k<n) ζ^(t_i·m·k) · w_(m·k + j).
//! ```
//!
//! The inner sums are one Fourier transform for each j, over the subring K that ζ^m generates. The block map changes
//! the basis over K from ζ^(t_i·j) to ζ^j, which is the same in all slots. One map over E then undoes all m
//! transforms at once, and leaves Σ_j w_(m·k + j)·ζ^j in slot k.

use cipherblas_base::Result;
use cipherblas_rlwe::slots::{Engine, Hypercube, Plaintext};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Packing};

/// One linear map of a bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Factor {
    /// Thin slot k goes to coefficient d·k.
    ThinToCoefficients,
    /// Coefficient d·k goes to slot k, once a trace has followed.
    ThinToSlots,
    /// Within slot i, ζ^(t_i·j) goes to ζ^j.
    ToCommonBasis,
    /// Within slot i, ζ^j goes to ζ^(t_i·j).
    FromCommonBasis,
    /// The transform across the slots.
    Fourier,
    /// Its inverse, divided by d to make up for the traces that unpack the coordinates.
    InverseFourier,
}

/// m, the degree of a slot's ring over K.
fn width(cube: Hypercube) -> usize {
    cube.coordinates() * cube.rows() / 2
}

impl Factor {
    /// The maps that move coefficients into slots, in their order.
    pub(super) fn to_slots(packing: Packing) -> &'static [Self] {
        match packing {
            Packing::Thin => &[Self::ThinToSlots],
            Packing::Full => &[Self::ToCommonBasis, Self::InverseFourier],
        }
    }

    /// The most products with a constant under any options. In a bad dimension, a diagonal may be split in two.
    pub(super) fn most_terms(self, cube: Hypercube) -> usize {
        match self {
            Self::ToCommonBasis | Self::FromCommonBasis => width(cube),
            _ if cube.is_good() => cube.slots(),
            _ => 2 * cube.slots(),
        }
    }

    pub(super) fn compile(self, engine: &Engine, options: &Options) -> Result<LinearMap> {
        let cube = engine.hypercube();
        let field = engine.field();
        let exponents = cube.exponents();
        let phase = |slot: usize, k: usize| exponents[slot].wrapping_mul(width(cube) * k);
        match self {
            Self::ThinToCoefficients => {
                LinearMap::slots_to_coefficients(engine, Packing::Thin, options)
            }
            Self::ThinToSlots => LinearMap::thin_to_slots(engine, Vec::new(), options),
            Self::ToCommonBasis => change_of_basis(engine, |slot| [exponents[slot], 1], options),
            Self::FromCommonBasis => change_of_basis(engine, |slot| [1, exponents[slot]], options),
            Self::Fourier => {
                let entry = |to, from, at| field.root_power(phase(to, from), at);
                LinearMap::matmul_full(engine, entry, options)
            }
            Self::InverseFourier => {
                let over_degree = field.over_degree();
                let entry = |to, from, at| {
                    let power = field.root_power(phase(from, to).wrapping_neg(), at);
                    if power == 0.0 {
                        0.0
                    } else {
                        over_degree(power)
                    }
                };
                LinearMap::matmul_full(engine, entry, options)
            }
        }
    }
}

/// The map over K that sends ζ^(a·j) to ζ^(b·j) for each j < m, where `roots` gives the a and the b of a slot.
///
/// The part of v along ζ^(a·j) is the sum of the m conjugates over K of v·ζ^(-a·j)/m. So the conjugation ζ → ζ^g has
/// the constant Σ_j ζ^((b - a·g)·j)/m.
fn change_of_basis(
    engine: &Engine,
    roots: impl Fn(usize) -> [usize; 2] + Sync,
    options: &Options,
) -> Result<LinearMap> {
    let cube = engine.hypercube();
    let field = engine.field();
    let width = width(cube);
    let over_degree = field.over_degree();
    let modulus = engine.plain_modulus().expect("the engine is exact") as f64;
    let constant = |slot: usize, power: usize, out: &mut [f64]| {
        let [from, to] = roots(slot);
        let step = to.wrapping_sub(from.wrapping_mul(cube.frobenius(power).exponent()));
        for exponent in (0..width).map(|j| step.wrapping_mul(j)) {
            // A power of ζ is an element of K times one ζ^j, so it has at most two coordinates.
            for at in (exponent % width..out.len()).step_by(width) {
                out[at] = (out[at] + field.root_power(exponent, at)) % modulus;
            }
        }
        for value in out {
            // The factor N/m is a power of two, so this product is exact.
            *value = over_degree(*value * (cube.degree() / width) as f64 % modulus);
        }
    };
    let powers = (0..cube.coordinates()).step_by(cube.coordinates() / width);
    LinearMap::slotwise(engine, powers, constant, options)
}

/// The exponents x of a basis ζ^x of a slot, in which the maps above leave one coefficient for each element.
///
/// The trace of ζ^(x - y) is d if x is y, and otherwise 0. So the trace of v·ζ^-x is d times the part of v along ζ^x.
pub(super) fn basis_exponents(cube: Hypercube) -> Vec<usize> {
    let width = width(cube);
    let exponent = |index: usize| index % width + index / width * cube.degree() / 2;
    (0..cube.coordinates()).map(exponent).collect()
}

/// ζ^`exponent` in every slot.
pub(super) fn root_power(engine: &Engine, exponent: usize) -> Result<Plaintext> {
    let cube = engine.hypercube();
    let coordinate = |at| engine.field().root_power(exponent, at);
    let slot = Vec::from_iter((0..cube.coordinates()).map(coordinate));
    engine.encode_coordinates(&slot.repeat(cube.slots()), 1.0)
}
