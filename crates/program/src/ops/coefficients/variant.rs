//! The ways to multiply two factors whose values are in the coefficients, modulo primes.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_rlwe::slots::Hypercube;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::blas::primes::{Estimate, Packed, Placement, Rgsw, Transposition};
use serde::{Deserialize, Serialize};

use super::pair::Pair;
use crate::value::mistyped;
use cipherblas_ir::Key;
use cipherblas_ir::Spread;

/// Files store a variant by its position, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variant {
    /// Polynomial products, on tiles of these sizes.
    Packed([usize; 3]),
    /// CC-MM, whose transpositions take this many steps, or else lightweight keys.
    CcMm(Option<u32>),
    /// The left factor in RGSW form, with this many primes in its P.
    Rgsw(usize),
    /// One pair of matrices in each slot of a subring.
    Batched,
}

pub fn transposition(steps: Option<u32>) -> Transposition {
    steps.map_or(Transposition::Lightweight, Transposition::Steps)
}

fn packed(degree: usize, tile: [usize; 3]) -> Packed {
    Packed::new(degree, tile).expect("it was checked")
}

fn powers(placement: Placement) -> Spread {
    Spread::Powers {
        span: placement.span(),
        steps: placement.steps(),
    }
}

impl Variant {
    /// Refuses a variant that does not compute this product in this ring. The other methods rely
    /// on it.
    pub fn check(self, pair: &Pair, degree: usize, limbs: usize) -> Result<()> {
        let suits = match self {
            Self::Packed(tile) => Packed::new(degree, tile).is_ok(),
            Self::CcMm(steps) => {
                pair.is_secret() && steps.is_none_or(|steps| (1..=degree.ilog2()).contains(&steps))
            }
            Self::Rgsw(primes) => {
                pair.is_secret() && !pair.bounds[0].public_encryption && (1..=2).contains(&primes)
            }
            Self::Batched => pair.lens[0] <= degree / 16,
        };
        // A flood takes a ring too large for N ciphertexts at once, and cannot cover an FFT's roundings.
        let suits = suits && (matches!(self, Self::Packed(_)) || !pair.flooded);
        if suits && self.spare_primes() < limbs && (self == Self::Batched) == (pair.batch > 1) {
            Ok(())
        } else {
            Err(mistyped())
        }
    }

    /// The primes at the top of the chain that the product is computed without.
    pub fn spare_primes(self) -> usize {
        match self {
            Self::CcMm(None) => 1,
            Self::Rgsw(primes) => primes,
            _ => 0,
        }
    }

    /// Whether one copy of an operand is both factors.
    pub fn has_twins(self, pair: &Pair) -> bool {
        pair.is_gram && matches!(self, Self::CcMm(_))
    }

    pub fn relinearises(self, pair: &Pair) -> bool {
        pair.is_secret() && !matches!(self, Self::Rgsw(_))
    }

    pub fn keys(self, pair: &Pair, cube: Hypercube) -> Vec<Key> {
        let maps = if let Self::CcMm(steps) = self {
            transposition(steps).automorphisms(cube)
        } else {
            Vec::new()
        };
        let keys = maps
            .into_iter()
            .map(|map| Key::Automorphism(map.exponent()));
        keys.chain(self.relinearises(pair).then_some(Key::Relinearisation))
            .collect()
    }

    /// Of the left factor, the right factor and the result.
    pub(crate) fn spreads(self, pair: &Pair, degree: usize) -> [Spread; 3] {
        let [column, row] = [Placement::column(degree), Placement::row(degree)].map(powers);
        match self {
            Self::Packed(tile) => packed(degree, tile).placements().map(powers),
            Self::CcMm(_) => [column, row, column],
            Self::Rgsw(primes) => [
                Spread::Rgsw {
                    primes,
                    transposed: false,
                },
                powers(Rgsw::vector_placement(degree)),
                column,
            ],
            Self::Batched => {
                let [rows, inner, _] = pair.lens;
                let columns = Spread::Batch { rows, inner: None };
                [
                    columns,
                    Spread::Batch {
                        rows,
                        inner: Some(inner),
                    },
                    columns,
                ]
            }
        }
    }

    /// The ciphertexts or plaintexts of each factor and of the result.
    pub fn counts(self, pair: &Pair, degree: usize) -> [f64; 3] {
        let [n, k, p] = pair.lens;
        let spreads = self.spreads(pair, degree);
        let shapes = [[n, k], [k, p], [n, p]].map(|[rows, columns]| [pair.batch * rows, columns]);
        [0, 1, 2].map(|at| spreads[at].count(degree, shapes[at]) as f64)
    }

    /// The product that has [compact weights](Packed::has_compact_weights), if this is one.
    pub fn compact(self, pair: &Pair, degree: usize) -> Option<Packed> {
        let Self::Packed(tile) = self else {
            return None;
        };
        Some(packed(degree, tile))
            .filter(|packed| packed.has_compact_weights() && !pair.is_secret())
    }

    /// The polynomials' worth of memory that one block of a plain factor takes.
    pub fn plain_share(self, pair: &Pair, degree: usize) -> f64 {
        self.compact(pair, degree)
            .map_or(1.0, |packed| 1.0 / packed.placements()[0].span()[0] as f64)
    }

    /// The rows of blocks of the result, and how many of them are computed at once.
    /// Only polynomial products take them in bands.
    pub fn band(self, pair: &Pair, degree: usize, limbs: usize) -> [usize; 2] {
        /// The memory for one band.
        const BYTES: f64 = (1 << 28) as f64;
        let counts = self.counts(pair, degree);
        let shape = [pair.batch * pair.lens[0], pair.lens[2]];
        let lines = self.spreads(pair, degree)[2].blocks(degree, shape)[0];
        let bytes =
            (2.0 * counts[0] + 3.0 * counts[2]) * (limbs * degree * size_of::<f64>()) as f64;
        let most = if let Self::Packed(_) = self {
            (lines as f64 * BYTES / bytes) as usize
        } else {
            lines
        };
        [lines, most.clamp(1, lines)]
    }

    /// An estimate of the memory that an evaluation takes.
    pub fn bytes(self, pair: &Pair, degree: usize, limbs: usize, keys: usize) -> u64 {
        let [left, right, result] = self.counts(pair, degree);
        let [lines, band] = self.band(pair, degree, limbs);
        let open = band as f64 / lines as f64;
        let parts = [
            2.0 * open,
            if pair.is_secret() {
                2.0
            } else {
                self.plain_share(pair, degree)
            },
        ];
        let working = match self {
            Self::CcMm(_) => 3 * pair.lens[1] + 5 * degree,
            Self::Rgsw(_) => 4 * pair.lens[2].min(degree),
            _ => 0,
        };
        let expanded = left * parts[0]
            + right * parts[1]
            + 3.0 * open * result
            + (working + 2 * keys * (limbs + 1)) as f64;
        // A shrunk ciphertext is about as large as one limb.
        ((expanded * limbs as f64 + result) * limits::entries(&[degree, size_of::<f64>()]) as f64)
            as u64
    }

    pub fn estimate(self, pair: &Pair, model: Model) -> Estimate {
        let Pair { bounds, bias, .. } = *pair;
        let estimate = match self {
            Self::Packed(tile) => {
                Estimate::packed(model, packed(model.degree() as usize, tile), bounds, bias)
            }
            Self::CcMm(steps) => Estimate::cc_mm(
                model,
                transposition(steps),
                (bounds, self.has_twins(pair)),
                bias,
            ),
            Self::Rgsw(primes) => Estimate::rgsw(model, primes, bounds, bias),
            Self::Batched => {
                Estimate::batched(model, pair.lens[0].next_power_of_two(), bounds, bias)
            }
        };
        if pair.exact {
            estimate.exact()
        } else {
            estimate
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packed([rows, inner, columns]) => {
                write!(
                    f,
                    "polynomial products on tiles of ({rows}, {inner}, {columns}), giving MLWE"
                )
            }
            Self::CcMm(None) => write!(f, "CC-MM with lightweight keys"),
            Self::CcMm(Some(1)) => write!(f, "CC-MM with full keys"),
            Self::CcMm(Some(steps)) => write!(f, "CC-MM with {steps}-step keys"),
            Self::Rgsw(_) => write!(f, "an RGSW matrix times vectors"),
            Self::Batched => write!(f, "a batch of products in a subring"),
        }
    }
}
