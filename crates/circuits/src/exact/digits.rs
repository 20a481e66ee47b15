//! Polynomials that find the lowest digit of an integer in base p. Digits lie between -p/2 and p/2.

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;
use cipherblas_rlwe::slots::Engine;

use super::polynomial::OddPolynomial;

/// The highest degree of a polynomial. The time to find one grows as the square of its degree, and each doubling
/// takes about 45 more bits of the chain.
const MOST_DEGREE: u64 = 2047;

/// The integers modulo p^`exponent`.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    pub(super) prime: u64,
    pub(super) exponent: u32,
}

impl Digits {
    /// Those of an engine's plaintext modulus.
    pub(super) fn of(engine: &Engine) -> Result<Self> {
        let (prime, modulus) = engine
            .plain_prime()
            .zip(engine.plain_modulus())
            .ok_or_else(|| {
                Error::Invalid(
                    "this circuit is for exact ciphertexts, and the engine is for CKKS".into(),
                )
            })?;
        Ok(Self {
            prime,
            exponent: modulus.ilog(prime),
        })
    }

    fn modulus(self) -> Modulus {
        let power = Modulus::prime(self.prime).and_then(|prime| prime.raised_to(self.exponent));
        power.expect("an engine has this plaintext modulus")
    }

    /// The residue of a signed integer.
    fn residue(self, value: i64) -> u64 {
        value.rem_euclid(self.prime.pow(self.exponent) as i64) as u64
    }

    fn check_degree(self, name: &str, degree: u64) -> Result<usize> {
        if degree > MOST_DEGREE {
            let Self { prime, exponent } = self;
            return Err(Error::Limit(format!(
                "{name} modulo {prime}^{exponent} has the degree {degree}, and the limit is {MOST_DEGREE}; take a \
                 smaller prime or exponent, or bootstrap with `Extraction::Shortest`"
            )));
        }
        Ok(degree as usize)
    }

    /// Halevi and Shoup's lifting polynomial F, of degree p. If x is the digit z modulo p^k, then F(x) is z modulo
    /// p^(k + 1).
    ///
    /// F is x + Π_z (x - z) over all digits. So it fixes each digit. Modulo p it is x^p, whose derivative vanishes.
    pub(super) fn lifting(self) -> Result<OddPolynomial> {
        let degree = self.check_degree("the lifting polynomial", self.prime)?;
        let largest = self.prime as i64 / 2;
        let nodes = Vec::from_iter((-largest..=largest).map(|digit| self.residue(digit)));
        let mut weights = vec![0; degree + 1];
        weights[degree] = 1;
        Ok(OddPolynomial::of_newton_form(self.modulus(), &nodes, &weights).plus_identity())
    }

    /// The degree of Chen and Han's polynomial.
    pub(super) fn lowest_digit_degree(self) -> u64 {
        u64::from(self.exponent - 1) * (self.prime - 1) + 1
    }

    /// Chen and Han's polynomial, which gives the lowest digit of every x.
    ///
    /// The digit function is Σ_k Δ^k·x(x - 1)…(x - k + 1)/k!, for its forward differences Δ^k at 0. Their lemma says that
    /// those vanish past this degree, and that each holds the power of p that k! does.
    pub(super) fn lowest_digit(self) -> Result<OddPolynomial> {
        let degree = self.check_degree("Chen and Han's polynomial", self.lowest_digit_degree())?;
        let modulus = self.modulus();
        let prime = self.prime as i64;
        let digit = |x: i64| self.residue((x + prime / 2) % prime - prime / 2);
        let mut weights = Vec::from_iter((0..=degree as i64).map(digit));
        for k in 1..=degree {
            for at in (k..=degree).rev() {
                weights[at] = modulus.add(weights[at], modulus.negate(weights[at - 1]));
            }
        }
        // k! is `unit` times `power`, which is a power of p.
        let mut unit = 1;
        let mut power = 1;
        for (k, weight) in (0u64..).zip(&mut weights).skip(1) {
            let mut factor = k;
            while factor.is_multiple_of(self.prime) {
                factor /= self.prime;
                power *= self.prime;
            }
            unit = modulus.mul(unit, factor);
            debug_assert!(weight.is_multiple_of(power));
            *weight = modulus.mul(*weight / power, modulus.invert(unit));
        }
        let nodes = Vec::from_iter(0..degree as u64);
        Ok(OddPolynomial::of_newton_form(modulus, &nodes, &weights))
    }

    /// The degree of the polynomial for digits up to `largest` in magnitude.
    pub(super) fn small_digit_degree(self, largest: u64) -> u64 {
        u64::from(self.exponent) * (2 * largest + 1) - 1
    }

    /// A polynomial that gives the lowest digit of x, if that is at most `largest` in magnitude. Its degree does not
    /// grow with p.
    ///
    /// It is z modulo (x - z)^e for each such digit z, where e is the exponent. As p divides x - z, that power vanishes.
    /// So this is Hermite's interpolation, with each node e times over and all derivatives zero.
    pub(super) fn small_digit(self, largest: u64) -> Result<OddPolynomial> {
        let degree = self.check_degree("the digit polynomial", self.small_digit_degree(largest))?;
        let modulus = self.modulus();
        let digit = |at: usize| (at / self.exponent as usize) as i64 - largest as i64;
        let nodes = Vec::from_iter((0..=degree).map(|at| self.residue(digit(at))));
        let mut weights = nodes.clone();
        for order in 1..=degree {
            for at in (order..=degree).rev() {
                let rise = modulus.add(weights[at], modulus.negate(weights[at - 1]));
                // Two different digits differ by a unit. A run of 0 has the inverse 0, as a derivative should.
                let run = (digit(at) - digit(at - order)) as u64;
                weights[at] = modulus.mul(rise, modulus.invert(run));
            }
        }
        Ok(OddPolynomial::of_newton_form(modulus, &nodes, &weights))
    }
}
