//! Products of polynomials with a matrix of integers, by `f64` GEMMs that are exact for primes of any width.
//!
//! A sum of products is exact while it stays below 2^53. So each residue is cut into digits as wide as the weights leave
//! room for, and all digits go through one GEMM. Wide weights are cut into digits too, where that takes fewer GEMMs.

use std::ops::RangeInclusive;

use cipherblas_base::parallel;
use cipherblas_kernels::{Grouped, Isa, Modulus, Panels, pow2};
use ndarray::{Array2, ArrayView2};

use super::{Basis, Poly, Rns};

/// The positions of each polynomial in one GEMM.
const RUN: usize = 256;
/// The widths that are tried for the digits of weights. With the widest, a sum of 2^16 terms leaves a residue's digit 2 bits.
const WEIGHT_WIDTHS: RangeInclusive<i32> = 12..=36;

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

/// The signed digits of this many `bits` that a residue takes.
fn digits(prime: Modulus, bits: u32) -> u32 {
    (prime.bits() + 1).div_ceil(bits)
}

/// The bits of the 1-norm of a column of this many `rows`, whose entries are signed digits of this `width`. Their mean
/// magnitude is a quarter of 2^`width`, and the largest column has a little more.
fn likely_norm_bits(rows: usize, width: i32) -> i32 {
    width + exponent_above(0.3 * rows as f64)
}

/// The width of the digits that takes the fewest GEMMs under these `primes`, for columns with a 1-norm of this many bits.
fn best_width(rows: usize, norm_bits: i32, primes: &[Modulus]) -> i32 {
    let of_plane = |norm_bits: i32| {
        primes
            .iter()
            .map(|&prime| digits(prime, (53 - norm_bits.max(1)) as u32))
            .sum::<u32>()
    };
    let gemms = |&width: &i32| {
        let of_digit = likely_norm_bits(rows, width);
        let low_planes = ((norm_bits - of_digit).max(0) as u32).div_ceil(width as u32);
        low_planes * of_plane(of_digit) + of_plane(norm_bits - low_planes as i32 * width)
    };
    WEIGHT_WIDTHS
        .rev()
        .min_by_key(gemms)
        .expect("there are widths")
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
        panels: &mut Panels,
    ) {
        // Adding this and taking it off again rounds to a whole number, in a way that any processor vectorises.
        const ROUNDER: f64 = 1.5 * pow2(52);
        let run = terms[0].len();
        let count = digits(prime, self.digit_bits) as usize;
        let base = pow2(self.digit_bits as i32);
        panels.load([count * run, terms.len()], |term, digits| {
            digits[..run].copy_from_slice(terms[term]);
            for digit in 1..count {
                let (low, high) = digits[(digit - 1) * run..].split_at_mut(run);
                for (low, high) in low.iter_mut().zip(high) {
                    *high = (*low * base.recip() + ROUNDER) - ROUNDER;
                    *low -= *high * base;
                }
            }
        });

        let unit = |digit: usize| {
            prime.pow(
                2,
                self.shift as u64 + digit as u64 * u64::from(self.digit_bits),
            )
        };
        let units = Vec::from_iter((0..count).map(unit));
        let mut reduced = vec![0.0; count * run];
        let products = panels.multiply(&self.weights, 0..sums.len());
        for (sum, own) in sums.iter_mut().zip(products) {
            isa.reduce(prime, &own[..count * run], 53, &mut reduced);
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
    /// The `weights` are whole numbers of any size, in up to 2^16 rows. They are cut to suit the primes of a `basis`.
    pub fn new(mut weights: Array2<f64>, ring: &Rns, basis: Basis) -> Self {
        let primes = Vec::from_iter(basis.iter().map(|index| ring.prime(index)));
        let width = best_width(weights.nrows(), norm_bits(weights.view()), &primes);
        let mut planes = Vec::new();
        let mut shift = 0;
        while norm_bits(weights.view()) > likely_norm_bits(weights.nrows(), width) {
            let high = weights.mapv(|weight| (weight * pow2(-width)).round());
            planes.push(Plane::new(&(weights - &high * pow2(width)), shift));
            weights = high;
            shift += width;
        }
        planes.push(Plane::new(&weights, shift));
        Self(planes)
    }

    /// Adds its column's combination of the `terms` to each of the `sums`, on the current rayon pool. The sums have one
    /// basis and the terms have one, and only the limbs in both change.
    pub fn add_products<F: Send + Sync>(&self, terms: &[&Poly<F>], sums: &mut [&mut Poly<F>]) {
        let ring = sums[0].ring.clone();
        let degree = ring.degree();
        let share = (degree / parallel::threads().next_power_of_two()).max(RUN.min(degree));
        let starts = |index| (0..degree).step_by(share).map(move |start| (index, start));
        let basis = terms[0].basis() & sums[0].basis();
        let mut tasks = Vec::from_iter(basis.iter().flat_map(starts).map(|at| (at, Vec::new())));
        for sum in sums {
            let limbs = sum.limbs_mut().filter(|(index, ..)| basis.contains(*index));
            let pieces = limbs.flat_map(|(.., limb)| limb.chunks_exact_mut(share));
            tasks
                .iter_mut()
                .zip(pieces)
                .for_each(|((_, sums), piece)| sums.push(piece));
        }
        parallel::for_each(tasks, |((index, start), mut pieces)| {
            let mut panels = Panels::new(ring.0.isa);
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
                        &mut panels,
                    );
                }
            }
        });
    }
}
