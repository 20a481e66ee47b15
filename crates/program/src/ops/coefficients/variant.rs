//! The ways to multiply two factors whose values are in the coefficients, modulo primes.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Hypercube, Params};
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
    /// Polynomial products on tiles of these sizes, with these rows and columns of tiles in each block of the result.
    Merged([usize; 3], [usize; 2]),
}

/// The primes of a chain, and the 64-bit words that a number modulo all of them takes in a plain factor.
#[derive(Clone, Copy)]
pub struct Limbs {
    pub count: usize,
    pub words: usize,
}

impl Limbs {
    pub fn of(params: &Params) -> Self {
        Self::of_widths(&Vec::from_iter(
            params.chain().into_iter().map(|prime| prime.ilog2() + 1),
        ))
    }

    pub fn of_widths(bits: &[u32]) -> Self {
        let widest = bits.iter().copied().max().unwrap_or(u64::BITS);
        Self {
            count: bits.len(),
            words: bits.len().div_ceil((u64::BITS / widest) as usize),
        }
    }
}

pub fn transposition(steps: Option<u32>) -> Transposition {
    steps.map_or(Transposition::Lightweight, Transposition::Steps)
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
        let is_single = pair.batch == 1;
        let has_offset = pair.bounds.iter().any(|factor| factor.offset > 0.0);
        let suits = match self {
            Self::Packed(_) => self.packed(degree).is_some(),
            Self::Merged(_, counts) => {
                is_single && counts != [1; 2] && self.packed(degree).is_some()
            }
            Self::CcMm(steps) => {
                is_single
                    && pair.is_secret()
                    && steps.is_none_or(|steps| (1..=degree.ilog2()).contains(&steps))
            }
            Self::Rgsw(primes) => {
                let by_secret_key = pair.is_secret() && !pair.bounds[0].public_encryption;
                is_single && by_secret_key && !has_offset && (1..=2).contains(&primes)
            }
            Self::Batched => !is_single && !has_offset && pair.lens[0] <= degree / 16,
        };
        // A flood takes a ring too large for N ciphertexts at once, and cannot cover an FFT's roundings.
        let may_flood = matches!(self, Self::Packed(_) | Self::Merged(..));
        if suits && (may_flood || !pair.flooded) && self.spare_primes() < limbs {
            Ok(())
        } else {
            Err(mistyped())
        }
    }

    /// Its polynomial products, if it has any.
    pub fn packed(self, degree: usize) -> Option<Packed> {
        match self {
            Self::Packed(tile) => Packed::new(degree, tile).ok(),
            Self::Merged(tile, counts) => Packed::new(degree, tile).ok()?.merging(counts).ok(),
            _ => None,
        }
    }

    /// The rows and columns of products that make one block of the result.
    pub fn merged(self) -> [usize; 2] {
        if let Self::Merged(_, counts) = self {
            counts
        } else {
            [1; 2]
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
        let maps = match (self, self.packed(cube.degree())) {
            (Self::CcMm(steps), _) => transposition(steps).automorphisms(cube),
            (_, Some(packed)) => packed.automorphisms(cube).expect("their exponents are odd"),
            _ => Vec::new(),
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
        let placements = || self.packed(degree).expect("it was checked").placements();
        match self {
            Self::Packed(_) if pair.batch == 1 => placements().map(powers),
            Self::Packed(_) => [0, 1, 2].map(|at| Spread::Stack {
                span: placements()[at].span(),
                steps: placements()[at].steps(),
                rows: pair.lens[at % 2],
            }),
            Self::Merged([rows, inner, columns], counts) => {
                let [left, right, result] = placements();
                let merged = Spread::Merged {
                    span: [rows, columns],
                    steps: result.steps(),
                    counts,
                    gap: inner / counts[0] / counts[1],
                };
                [powers(left), powers(right), merged]
            }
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

    /// Whether its plain factor has [compact weights](Packed::has_compact_weights).
    pub fn is_compact(self, pair: &Pair, degree: usize) -> bool {
        !pair.is_secret() && self.packed(degree).is_some_and(Packed::has_compact_weights)
    }

    /// The polynomials' worth of memory that one block of a plain factor takes.
    pub fn plain_share(self, pair: &Pair, degree: usize, limbs: Limbs) -> f64 {
        match self {
            Self::Packed([rows, ..]) if self.is_compact(pair, degree) => 1.0 / rows as f64,
            Self::Packed(_) | Self::Merged(..) => limbs.words as f64 / limbs.count as f64,
            _ => 1.0,
        }
    }

    /// The ciphertexts of the result before any are merged.
    pub fn products(self, pair: &Pair, degree: usize) -> f64 {
        if let Self::Merged(tile, _) = self {
            pair.lens[0].div_ceil(tile[0]) as f64 * pair.lens[2].div_ceil(tile[2]) as f64
        } else {
            self.counts(pair, degree)[2]
        }
    }

    /// The rows of blocks of the result, and how many of them are computed at once. Only polynomial products take
    /// them in bands, each of which lies in one matrix of a stack.
    pub fn band(self, pair: &Pair, degree: usize, limbs: usize) -> [usize; 2] {
        /// The memory for one band.
        const BYTES: f64 = (1 << 28) as f64;
        let shape = [pair.batch * pair.lens[0], pair.lens[2]];
        let lines = self.spreads(pair, degree)[2].blocks(degree, shape)[0];
        if self.packed(degree).is_none() {
            return [lines, lines];
        }
        let polynomials = 2.0 * self.counts(pair, degree)[0] + 3.0 * self.products(pair, degree);
        let bytes = polynomials * (limbs * degree * size_of::<f64>()) as f64;
        [
            lines,
            ((lines as f64 * BYTES / bytes) as usize).clamp(1, lines / pair.batch),
        ]
    }

    /// An estimate of the memory that an evaluation takes.
    pub fn bytes(self, pair: &Pair, degree: usize, limbs: Limbs, keys: usize) -> u64 {
        let [left, right, result] = self.counts(pair, degree);
        let [lines, band] = self.band(pair, degree, limbs.count);
        let open = band as f64 / lines as f64;
        let right_share = match self {
            _ if !pair.is_secret() => self.plain_share(pair, degree, limbs),
            Self::Packed(_) => 2.0 / pair.batch as f64,
            _ => 2.0,
        };
        let working = match self {
            Self::CcMm(_) => 3 * pair.lens[1] + 5 * degree,
            Self::Rgsw(_) => 4 * pair.lens[2].min(degree),
            _ => 0,
        };
        let expanded = 2.0 * open * left
            + right * right_share
            + 3.0 * open * self.products(pair, degree)
            + (working + 2 * keys * (limbs.count + 1)) as f64;
        // A shrunk ciphertext is about as large as one limb.
        ((expanded * limbs.count as f64 + result)
            * limits::entries(&[degree, size_of::<f64>()]) as f64) as u64
    }

    pub fn estimate(self, pair: &Pair, model: Model) -> Estimate {
        let Pair { bounds, bias, .. } = *pair;
        let estimate = match self {
            Self::Packed(_) | Self::Merged(..) => {
                let packed = self
                    .packed(model.degree() as usize)
                    .expect("it was checked");
                Estimate::packed(model, packed, bounds, bias)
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
            Self::Merged([rows, inner, columns], [down, across]) => {
                write!(
                    f,
                    "polynomial products on tiles of ({rows}, {inner}, {columns}), merged {down}x{across}"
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
