//! Evaluates a polynomial in the least depth, by baby steps and giant steps in the Chebyshev basis.
//!
//! It is divided by the largest T_g with g a power of two, and so on down, as in Bossuat et al., *Efficient Bootstrapping
//! for Approximate Homomorphic Encryption with Non-sparse Keys*. Each quotient gets the scale that makes its product fit
//! the sum, which is relinearised and rescaled only once. Coefficients that are zero cost nothing.

use std::collections::HashMap;

use cipherblas_base::Result;
use serde::{Deserialize, Serialize};

use super::chain::{Chain, require};
use super::circuit::{Builder, Sum};

/// What the sum of the coefficients' magnitudes may lose to `f64`.
const SUM_SLACK: f64 = 1.0 + 1e-9;

/// One level of a polynomial. An early error grows with the degree, so early levels have larger scales.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The primes that its sums are divided by.
    pub drops: usize,
    /// About the scale of each T_k that it gives.
    pub scale: f64,
}

/// A polynomial, and how it is evaluated.
#[derive(Clone, Copy, Debug)]
pub struct Series<'a> {
    /// It is mapped onto ±1.
    pub range: [f64; 2],
    /// Those of T_0, T_1 and so on.
    pub coefficients: &'a [f64],
    /// The primes under which it starts.
    pub limbs: usize,
    /// One for each multiplication in a row.
    pub levels: &'a [Level],
    /// That of its value.
    pub scale: f64,
    /// Parts of it below this degree are plain sums of the Chebyshev basis.
    pub babies: usize,
}

/// The scale of a value that is squared in each of some levels, and its scale after each. The levels end with this many
/// `limbs` and at the `last` scale. They are found from that end, since a square would double any difference from a prime.
pub fn level_scales(chain: &Chain, mut limbs: usize, level_drops: &[usize], last: f64) -> Vec<f64> {
    let mut scales = vec![last];
    for &drops in level_drops.iter().rev() {
        limbs += drops;
        scales.push((scales[scales.len() - 1] * chain.divisor(limbs, drops)).sqrt());
    }
    scales.reverse();
    scales
}

/// The levels that a polynomial of this `degree` takes.
pub fn levels_of(degree: usize) -> usize {
    (degree + 1).next_power_of_two().ilog2() as usize
}

/// The levels that T_k takes.
fn depth_of(degree: usize) -> usize {
    degree.next_power_of_two().ilog2() as usize
}

struct Evaluator<'a, 'series> {
    builder: Builder<'a>,
    setting: Series<'series>,
    /// The value that has each T_k so far.
    powers: HashMap<usize, usize>,
}

impl Series<'_> {
    /// The steps for an argument at this `scale`. The last one gives the polynomial's value.
    ///
    /// # Errors
    ///
    /// It refuses levels that do not fit the degree or the `chain`.
    pub fn build(self, chain: &Chain, scale: f64) -> Result<Builder<'_>> {
        require(self.coefficients.len() > 1 && self.limbs <= chain.primes.len())?;
        let levels = levels_of(self.coefficients.len() - 1);
        let drops = self
            .levels
            .iter()
            .fold(0, |sum: usize, level| sum.saturating_add(level.drops));
        require(self.levels.len() == levels && drops < self.limbs)?;
        let mut evaluator = Evaluator {
            builder: Builder::new(chain, self.limbs, scale, self.range)?,
            setting: self,
            powers: HashMap::from([(1, 1)]),
        };
        evaluator.series(self.coefficients.into(), levels, self.scale)?;
        Ok(evaluator.builder)
    }
}

impl Evaluator<'_, '_> {
    /// The limbs of the step that ends at this `depth`, and the primes that it drops.
    fn level(&self, depth: usize) -> [usize; 2] {
        let (earlier, later) = self.setting.levels.split_at(depth - 1);
        [
            self.setting.limbs - earlier.iter().map(|level| level.drops).sum::<usize>(),
            later[0].drops,
        ]
    }

    fn power(&mut self, degree: usize) -> Result<usize> {
        if let Some(&known) = self.powers.get(&degree) {
            return Ok(known);
        }
        let larger = degree.next_power_of_two() / 2;
        let smaller = degree - larger;
        let factors = [self.power(larger)?, self.power(smaller)?];
        let difference = (larger > smaller)
            .then(|| self.power(larger - smaller))
            .transpose()?;
        let value = self.builder.push_chebyshev(
            factors,
            difference,
            self.setting.levels[depth_of(degree) - 1].scale,
            self.level(depth_of(degree)),
        )?;
        self.powers.insert(degree, value);
        Ok(value)
    }

    /// The value of a `series` of a degree below 2^`depth`, at that depth and at this `scale`.
    fn series(&mut self, mut series: Vec<f64>, depth: usize, scale: f64) -> Result<usize> {
        let [limbs, drops] = self.level(depth);
        let raised = scale * self.builder.chain.divisor(limbs, drops);
        let mut sum = Sum {
            factor: 1.0,
            // Each division doubles some coefficients, so the parts would give a wider bound.
            magnitude: Some(SUM_SLACK * series.iter().map(|own| own.abs()).sum::<f64>()),
            ..Sum::default()
        };
        loop {
            let degree = series
                .iter()
                .rposition(|&coefficient| coefficient != 0.0)
                .unwrap_or(0);
            series.truncate(degree + 1);
            if degree <= 1 || degree < self.setting.babies && depth_of(degree) < depth {
                break;
            }
            let giant = 1 << degree.ilog2();
            let quotient = divided(&mut series, giant);
            let power = self.power(giant)?;
            if let [only] = quotient[..] {
                sum.terms.push((power, only));
            } else {
                let quotient = self.series(
                    quotient,
                    depth - 1,
                    raised / self.builder.known[power].scale,
                )?;
                sum.products.push([quotient, power]);
            }
        }
        sum.constant = series[0];
        for (degree, &coefficient) in series
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(_, own)| **own != 0.0)
        {
            sum.terms.push((self.power(degree)?, coefficient));
        }
        self.builder.push(sum, raised, limbs, drops)
    }
}

/// The quotient of a `series` by T_g, which leaves the remainder there. T_(g + j) is 2·T_g·T_j - T_(g - j).
fn divided(series: &mut Vec<f64>, giant: usize) -> Vec<f64> {
    let mut quotient = series.split_off(giant);
    for (degree, coefficient) in quotient.iter_mut().enumerate().skip(1) {
        series[giant - degree] -= *coefficient;
        *coefficient *= 2.0;
    }
    quotient
}
