//! Odd polynomials, and their evaluation after Paterson and Stockmeyer at the least depth.

use cipherblas_base::Result;
use cipherblas_kernels::Modulus;

use super::arithmetic::Arithmetic;

/// The polynomial Σ_k c_k·x^(2k + 1), with integer coefficients of least magnitude.
#[derive(Clone, Debug)]
pub(super) struct OddPolynomial(Vec<f64>);

impl OddPolynomial {
    /// The odd part of Σ_k `weights[k]`·Π_(j<k) (x - `nodes[j]`), for at least two weights.
    ///
    /// If the whole takes the values of an odd function, so does this part, which is (f(x) - f(-x))/2.
    pub(super) fn of_newton_form(modulus: Modulus, nodes: &[u64], weights: &[u64]) -> Self {
        let mut coefficients = weights.to_vec();
        // Horner's rule from the innermost bracket on. After step k, the entries from k on hold that bracket.
        for k in (0..weights.len() - 1).rev() {
            let minus_node = modulus.negate(nodes[k]);
            for at in k..weights.len() - 1 {
                let carried = modulus.mul(minus_node, coefficients[at + 1]);
                coefficients[at] = modulus.add(coefficients[at], carried);
            }
        }
        let odd = coefficients.into_iter().skip(1).step_by(2);
        Self(odd.map(|value| modulus.centre(value)).collect())
    }

    /// This polynomial plus x.
    pub(super) fn plus_identity(mut self) -> Self {
        self.0[0] += 1.0;
        self
    }

    /// How often x is squared, which gives the highest power of two below the degree.
    fn squarings(&self) -> u32 {
        self.0.len().next_power_of_two().ilog2()
    }

    /// The terms in one *block*, which is summed from the powers x, x³, x⁵, … with no further product.
    fn block_len(&self) -> usize {
        1 << (self.squarings() / 2)
    }

    /// The products of two ciphertexts in one evaluation.
    pub(super) fn products(&self) -> usize {
        let blocks = self.0.len().div_ceil(self.block_len());
        self.squarings() as usize + (self.block_len() - 1) + (blocks - 1)
    }

    pub(super) fn evaluate<T: Arithmetic>(&self, x: &T) -> Result<T> {
        // Entry i is x^(2^i).
        let mut squares = vec![x.clone()];
        for i in 0..self.squarings() as usize {
            squares.push(squares[i].multiply(&squares[i])?);
        }
        // Entry k is x^(2k + 1).
        let mut odd_powers = vec![x.clone()];
        for k in 1..self.block_len() {
            let bit = k.ilog2() as usize;
            odd_powers.push(squares[bit + 1].multiply(&odd_powers[k - (1 << bit)])?);
        }
        let lowest = odd_powers.iter().map(T::level).fold(x.level(), usize::min);
        for power in &mut odd_powers {
            *power = power.lowered(lowest)?;
        }
        sum_terms(&self.0, &squares, &odd_powers)
    }
}

/// Σ_k c_k·x^(2k + 1), as its first h terms plus x^(2h) times the others, where h is a power of two.
fn sum_terms<T: Arithmetic>(coefficients: &[f64], squares: &[T], odd_powers: &[T]) -> Result<T> {
    if coefficients.len() <= odd_powers.len() {
        let mut sum = odd_powers[0].times(coefficients[0]);
        for (power, &coefficient) in odd_powers.iter().zip(coefficients).skip(1) {
            sum = sum.add(&power.times(coefficient))?;
        }
        return Ok(sum);
    }
    let half = coefficients.len().next_power_of_two() / 2;
    let (low, high) = coefficients.split_at(half);
    let shift = &squares[half.ilog2() as usize + 1];
    let upper = sum_terms(high, squares, odd_powers)?.multiply(shift)?;
    sum_terms(low, squares, odd_powers)?.add(&upper)
}
