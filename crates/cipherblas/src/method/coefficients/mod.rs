//! The products of the `blas` method that work modulo primes, as a step with its bias and the
//! shrinking of its result.

mod cost;
mod prepared;
mod search;
#[cfg(test)]
mod tests;
mod variant;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe_matmul::FactorBounds;
use prepared::PreparedProduct;
use serde::{Deserialize, Serialize};
use variant::Variant;

use super::{Method, Prepared, ProductStep, Step, overflow};
use crate::Result;
use crate::family::slots::Ring;
use crate::planner::{Candidate, Wish};
use crate::product::Product;
use crate::schedule::{Key, Layout, Parameters, PowerCopy, Schedule};
use crate::values::Values;

const LARGEST_DEGREE: usize = 16384;
const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CoefficientProduct {
    variant: Variant,
    scales: [f64; 2],
    kept_bits: [u32; 2],
}

/// A product of two factors, of which the first is encrypted.
#[derive(Clone, Copy, Debug)]
struct Pair {
    bounds: [FactorBounds; 2],
    /// The sizes of one product, and the number of products.
    lens: [usize; 3],
    batch: usize,
    bias: f64,
    /// Whether the factors are an operand and its transpose.
    is_gram: bool,
    flooded: bool,
    /// Whether the result is rounded to integers when it is decrypted.
    exact: bool,
}

impl Pair {
    fn of(product: &Product) -> Self {
        let (bounds, lens, batch) = (product.factor_bounds(), &product.lens, product.batch);
        let sources = product.factors[0].source.zip(product.factors[1].source);
        Self {
            bounds: [bounds[0], bounds[1]],
            lens: [lens[0] / batch, lens[1], lens[2]],
            batch,
            bias: product.largest_bias,
            exact: product.tolerance.is_none(),
            flooded: product.interface.hide_plain,
            is_gram: sources
                .is_some_and(|(a, b)| a.input == b.input && a.transposed != b.transposed),
        }
    }

    fn is_secret(&self) -> bool {
        self.bounds.iter().all(|factor| factor.encrypted)
    }
}

/// The plan's bound when the product has this error. Integers are rounded, and so are exact.
fn promise(product: &Product, error: f64) -> Option<f64> {
    match product.tolerance {
        Some(_) => Some(error),
        None => (error < 0.5).then_some(0.0),
    }
}

impl CoefficientProduct {
    /// The result is multiplied by the spare primes, so that it is stored at the top level.
    fn result_scale(&self, params: &Params) -> f64 {
        let spare = params
            .chain()
            .into_iter()
            .rev()
            .take(self.variant.spare_primes());
        spare.fold(self.scales[0] * self.scales[1], |scale, prime| {
            scale * prime as f64
        })
    }

    /// Of each encrypted operand, and then of the result.
    fn layouts(&self, product: &Product, pair: &Pair, params: &Params) -> Vec<Layout> {
        let spreads = self.variant.spreads(pair, params.degree());
        let exact = product.tolerance.is_none();
        let input = |input: usize| {
            let sides = 0..if self.variant.has_twins(pair) { 1 } else { 2 };
            let copies = sides.filter_map(|side| {
                let source = product.factors[side]
                    .source
                    .filter(|source| source.input == input)?;
                let spread = if source.transposed {
                    spreads[side].transposed()
                } else {
                    spreads[side]
                };
                Some(PowerCopy {
                    spread,
                    scale: self.scales[side],
                })
            });
            Layout::Powers {
                copies: copies.collect(),
                exact,
                kept_bits: None,
            }
        };
        let copies = vec![PowerCopy {
            spread: spreads[2],
            scale: self.result_scale(params),
        }];
        let result = Layout::Powers {
            copies,
            exact,
            kept_bits: Some(self.kept_bits),
        };
        (0..product.interface.inputs.len())
            .map(input)
            .chain([result])
            .collect()
    }
}

impl ProductStep for CoefficientProduct {
    fn computes(product: &Product) -> bool {
        product.factors.len() == 2 && !product.is_sum()
    }

    fn propose(product: &Product, wish: &Wish) -> Vec<Candidate> {
        search::propose(product, wish)
    }

    fn into_step(self) -> Step {
        Step::Coefficients(self)
    }

    fn algorithm(&self) -> Method {
        Method::Blas
    }

    fn product_summary(&self) -> &'static str {
        match self.variant {
            Variant::Packed(_) => "polynomial products, each of which multiplies two whole tiles",
            Variant::CcMm(_) => {
                "CC-MM, which runs ordinary matrix multiplications on two encrypted matrices"
            }
            Variant::Rgsw(_) => {
                "an RGSW matrix, which is large but multiplies vectors with no keys"
            }
            Variant::Batched => "a batch of small products, side by side",
        }
    }

    fn product_memory(&self, product: &Product, schedule: &Schedule) -> Result<u64> {
        let params = Ring::of(&schedule.parameters)?.params;
        let limbs = params.top_level() + 1;
        Ok(self.variant.bytes(
            &Pair::of(product),
            params.degree(),
            limbs,
            schedule.keys.len(),
        ))
    }

    fn freed_bytes(product: &Product) -> u64 {
        let shape = [
            product.batch * product.inner(),
            product.lens[2],
            size_of::<f64>(),
        ];
        product.factors[1]
            .operand
            .map_or(0, |_| limits::entries(&shape))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        Ok(self
            .variant
            .keys(&Pair::of(product), Ring::of(parameters)?.cube))
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let (pair, ring) = (Pair::of(product), Ring::of(parameters)?);
        let (params, degree, limbs) = (
            &ring.params,
            ring.params.degree(),
            ring.params.top_level() + 1,
        );
        limits::check("the ring degree", degree as u64, LARGEST_DEGREE as u64)?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        self.variant.check(&pair, degree, limbs)?;
        let keys = self.variant.keys(&pair, ring.cube).len();
        product
            .interface
            .limits
            .check_memory(self.variant.bytes(&pair, degree, limbs, keys))?;

        let sound = ring.plain_modulus.is_none()
            && degree >= 2048
            && params.special().len() == usize::from(keys > 0)
            && (self.scales[0] == self.scales[1] || !self.variant.has_twins(&pair))
            && self.result_scale(params).is_normal();
        let estimate = self.variant.estimate(&pair, ring.model(pair.flooded));
        let values_fit = sound && !pair.exact && estimate.values_fit(self.scales);
        let wrapped = || overflow::bound_of_any_value(&ring, self.result_scale(params), values_fit);
        let error = estimate
            .bound(self.scales, self.kept_bits)
            .filter(|_| sound);
        let bound = error
            .and_then(|error| promise(product, error))
            .map_or_else(wrapped, Ok)?;
        Ok((self.layouts(product, &pair, params), bound))
    }

    fn prepare_product(&self, product: &Product, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedProduct::new(self, product, plain)?))
    }
}

impl fmt::Display for CoefficientProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(
            f,
            "{}, keeping {mask_bits} + {body_bits} bits",
            self.variant
        )
    }
}
