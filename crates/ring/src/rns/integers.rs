//! Products of polynomials with a matrix of integers, by `f64` GEMMs that are exact for primes of any width.
//!
//! A sum of products is exact while it stays below 2^53. So each residue is cut into digits as wide as the weights leave
//! room for, and all digits go through one GEMM.

use cipherblas_base::parallel;
use cipherblas_kernels::{Grouped, Isa, Modulus, pow2};
use ndarray::{Array2, ArrayView2};

use super::Poly;

/// The positions of each polynomial in one GEMM.
const RUN: usize = 256;
/// Weights whose columns have a wider 1-norm are cut into digits too. Residues then take three at most.
const MOST_NORM_BITS: i32 = 35;

/// An integer of any size, modulo a prime.
pub fn residue(prime: Modulus, integer: f64) -> u64 {
    let excess = (exponent_above(integer) - 53).max(0);
    let mantissa = (integer.abs() * pow2(-excess)) as u64 % prime.value();
    let magnitude = prime.mul(mantissa, prime.pow(2, excess as u64));
    if integer < 0.0 {
        prime.negate(magnitude)
    } else {
        magnitude
    }
}

/// The least e for which 2^e is above the magnitude of `value`.
fn exponent_above(value: f64) -> i32 {
    (value.abs().max(1.0).to_bits() >> 52) as i32 - 1022
}

/// A matrix with a row for each term, and a column for each sum.
pub struct IntegerMatrix(Vec<Plane>);

impl std::fmt::Debug for IntegerMatrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("IntegerMatrix(..)")
    }
}

/// One digit of each weight.
struct Plane {
    weights: Grouped,
    /// The digits count in units of 2^`shift`.
    shift: i32,
    /// The widest signed digit of a residue under which its sums are exact.
    digit_bits: u32,
}

fn norm_bits(weights: ArrayView2<f64>) -> i32 {
    let norms = weights
        .columns()
        .into_iter()
        .map(|column| column.fold(0.0, |sum, weight| sum + weight.abs()));
    exponent_above(norms.fold(0.0, f64::max))
}

impl Plane {
    fn new(weights: &Array2<f64>, shift: i32) -> Self {
        Self {
            weights: Grouped::new(weights.t().iter().copied().collect(), weights.nrows()),
            shift,
            digit_bits: (53 - norm_bits(weights.view())) as u32,
        }
    }

    /// Adds the products for one run of positions, modulo one prime.
    fn add(
        &self,
        isa: Isa,
        prime: Modulus,
        terms: &[&[f64]],
        sums: &mut [&mut [f64]],
        scratch: &mut [Vec<f64>; 2],
    ) {
        // Adding this and taking it off again rounds to a whole number, in a way that any processor vectorises.
        const ROUNDER: f64 = 1.5 * pow2(52);
        let run = terms[0].len();
        let count = (prime.bits() + 1).div_ceil(self.digit_bits) as usize;
        let base = pow2(self.digit_bits as i32);
        let [digits, products] = scratch;
        digits.resize(terms.len() * count * run, 0.0);
        products.resize(sums.len() * count * run, 0.0);
        for (own, term) in digits.chunks_exact_mut(count * run).zip(terms) {
            own[..run].copy_from_slice(term);
            for digit in 1..count {
                let (low, high) = own[(digit - 1) * run..].split_at_mut(run);
                for (low, high) in low.iter_mut().zip(high) {
                    *high = (*low * base.recip() + ROUNDER) - ROUNDER;
                    *low -= *high * base;
                }
            }
        }
        isa.gemm(digits, &self.weights, products);

        let unit = |digit: usize| {
            prime.pow(
                2,
                self.shift as u64 + digit as u64 * u64::from(self.digit_bits),
            )
        };
        let units = Vec::from_iter((0..count).map(unit));
        let reduced = &mut digits[..count * run];
        for (sum, own) in sums.iter_mut().zip(products.chunks_exact(count * run)) {
            isa.reduce(prime, own, 53, reduced);
            isa.combine(
                prime,
                1,
                reduced.chunks_exact(run).zip(units.iter().copied()),
                sum,
            );
        }
    }
}

impl IntegerMatrix {
    /// The `weights` are whole numbers of any size, in up to 2^16 rows.
    pub fn new(mut weights: Array2<f64>) -> Self {
        let width = MOST_NORM_BITS - exponent_above(weights.nrows() as f64);
        let mut planes = Vec::new();
        let mut shift = 0;
        while norm_bits(weights.view()) > MOST_NORM_BITS {
            let high = weights.mapv(|weight| (weight * pow2(-width)).round());
            planes.push(Plane::new(&(weights - &high * pow2(width)), shift));
            weights = high;
            shift += width;
        }
        planes.push(Plane::new(&weights, shift));
        Self(planes)
    }

    /// Adds its column's combination of the `terms` to each of the `sums`, on the current rayon pool. The sums have one
    /// basis, and the terms have at least its limbs.
    pub fn add_products<F: Send + Sync>(&self, terms: &[&Poly<F>], sums: &mut [&mut Poly<F>]) {
        let ring = sums[0].ring.clone();
        let degree = ring.degree();
        let share = (degree / parallel::threads().next_power_of_two()).max(RUN.min(degree));
        let starts = |index| (0..degree).step_by(share).map(move |start| (index, start));
        let mut tasks = Vec::from_iter(
            sums[0]
                .basis()
                .iter()
                .flat_map(starts)
                .map(|at| (at, Vec::new())),
        );
        for sum in sums {
            let pieces = sum.buffer.chunks_exact_mut(share);
            tasks
                .iter_mut()
                .zip(pieces)
                .for_each(|((_, sums), piece)| sums.push(piece));
        }
        parallel::for_each(tasks, |((index, start), mut pieces)| {
            let mut scratch = [Vec::new(), Vec::new()];
            let run = RUN.min(share);
            for first in (0..share).step_by(run) {
                let terms = Vec::from_iter(
                    terms
                        .iter()
                        .map(|term| &term.limb(index)[start + first..][..run]),
                );
                let mut sums =
                    Vec::from_iter(pieces.iter_mut().map(|piece| &mut piece[first..][..run]));
                for plane in &self.0 {
                    plane.add(
                        ring.0.isa,
                        ring.prime(index),
                        &terms,
                        &mut sums,
                        &mut scratch,
                    );
                }
            }
        });
    }
}
