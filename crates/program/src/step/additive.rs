//! A product under an additive scheme as a step, with its bias and its re-randomisation.

use std::fmt;
use std::iter::repeat_n;
use std::sync::Arc;

use cipherblas_ahe::{Batch, Entropy};
use cipherblas_ahe_matmul::fixed_point::FixedPoint;
use cipherblas_ahe_matmul::{Algorithm, Schedule, Weights, fixed_point};
use cipherblas_base::{Error, Progress, Result};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::operation::{Context, Prepared, ProductStep};
use crate::family::additive::parts;
use crate::family::{Public, Value, downcast, foreign};
use crate::layout::{Layout, Packing};
use crate::method::Method;
use crate::parameters::{AdditiveScheme, Key, Parameters};

/// Files store a method by its place here, so new ones go at the end.
pub const METHODS: [Method; 6] = [
    Method::FewestAdditions,
    Method::Schoolbook,
    Method::Strassen,
    Method::Cussen,
    Method::BosCoster,
    Method::Table,
];

/// The longest search for a result's discrete logarithms, which is about an hour on one core.
const MOST_SEARCH_STEPS: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdditiveProduct {
    /// What the user asked for. It changes no byte of a result.
    pub method: usize,
    /// Of the input and of the weights. Both are 0 in an exact plan.
    pub fraction_bits: [i32; 2],
}

/// What the fraction bits imply.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The largest magnitudes of the encrypted integers.
    pub input: f64,
    pub result: f64,
    pub error: f64,
}

impl Reach {
    /// Whether a client can decrypt the problem's result under this scheme.
    pub fn fits(&self, product: &Product, scheme: AdditiveScheme) -> bool {
        let scheme = cipherblas_ahe::Scheme::from(scheme);
        let largest = self.input.max(self.result) as u64;
        let entries = cipherblas_base::limits::entries(&product.interface.shape);
        largest <= scheme.largest_value()
            && scheme.search_steps(entries, self.result as u64) <= MOST_SEARCH_STEPS
    }
}

impl AdditiveProduct {
    pub fn formats(&self) -> Result<[FixedPoint; 3]> {
        let [input, weights] = self.fraction_bits.map(FixedPoint::new);
        let input = input?;
        let weights = weights?;
        Ok([input, weights, input.times(weights)?])
    }

    pub fn reach(&self, product: &Product) -> Result<Reach> {
        let [input, weights, result] = self.formats()?;
        let root_inner = (product.inner() as f64).sqrt();
        let factors = [(0, input), (1, weights)].map(|(side, format)| {
            let rounds = !product.factors[side].integer || format.fraction_bits() < 0;
            // Each entry moves by at most half a unit, so a line moves by √k/2 in norm.
            let norm = product.factors[side].norm;
            let scaled_norm = norm / format.unit() + if rounds { root_inner / 2.0 } else { 0.0 };
            (scaled_norm, (norm * root_inner, rounds.then_some(format)))
        });
        let bias = product.largest_bias;
        let error = product.tolerance.map_or(0.0, |_| {
            let products =
                fixed_point::error_bound(product.inner(), factors.map(|factor| factor.1));
            let bias_step = if bias > 0.0 { result.unit() / 2.0 } else { 0.0 };
            // Decoding rounds once, and so does each operation in this bound.
            let floats = 8.0 * f64::EPSILON * (product.largest_result + products + bias_step);
            products + bias_step + floats
        });
        // The norms have slack enough for the roundings here, and the bias gets its own.
        let scaled_bias = (bias / result.unit() * (1.0 + 4.0 * f64::EPSILON)).round();
        Ok(Reach {
            input: (product.factors[0].magnitude() / input.unit())
                .ceil()
                .min(factors[0].0),
            result: factors[0].0 * factors[1].0 + scaled_bias,
            error,
        })
    }

    /// Of each input, and then of the result.
    pub fn layouts(&self, product: &Product, reach: Reach) -> Vec<Layout> {
        let [input, weights] = self.fraction_bits;
        let layout = |(bits, bound): (i32, f64)| Layout::Entries {
            packing: Packing::Columns,
            fraction_bits: product.tolerance.map(|_| bits),
            bound: bound as u64,
            capacity: reach.input.max(reach.result) as u64,
        };
        let inputs = repeat_n((input, reach.input), product.interface.inputs.len());
        inputs
            .chain([(input + weights, reach.result)])
            .map(layout)
            .collect()
    }

    pub(crate) fn schedule_for(&self, product: &Product, weights: FixedPoint) -> Algorithm {
        match self.algorithm() {
            Method::Schoolbook => {
                // The ladders' length comes from the public range, and not from the weights.
                let [low, high] = product.factors[1].range;
                Algorithm::Schoolbook(
                    (low / weights.unit()).floor() as i64..=(high / weights.unit()).ceil() as i64,
                )
            }
            Method::Strassen => Algorithm::Strassen(1),
            Method::Cussen => Algorithm::Scheduled(Schedule::Cussen),
            Method::BosCoster => Algorithm::Scheduled(Schedule::BosCoster),
            Method::Table => Algorithm::Scheduled(Schedule::Table),
            _ => Algorithm::Cheapest,
        }
    }
}

/// The memory for the prepared weights, each of which becomes a few additions.
pub fn weight_bytes(product: &Product) -> u64 {
    32 * cipherblas_base::limits::entries(&product.lens[1..])
}

impl ProductStep for AdditiveProduct {
    fn computes(product: &Product) -> bool {
        product.is_linear()
    }

    fn algorithm(&self) -> Method {
        METHODS[self.method]
    }

    fn product_summary(&self) -> &'static str {
        "encrypted values are only added, in an order that the weights decide"
    }

    fn product_memory(&self, product: &Product, _: Context) -> Result<u64> {
        Ok(weight_bytes(product))
    }

    /// Re-randomising is encrypting.
    fn product_keys(&self, _: &Product, _: &Parameters) -> Result<Vec<Key>> {
        Ok(vec![Key::Encryption])
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let &Parameters::Additive(scheme) = parameters else {
            return Err(foreign());
        };
        let reach = self.reach(product)?;
        let scaled_exactly = product.tolerance.is_some() || self.fraction_bits == [0, 0];
        if !scaled_exactly || self.method >= METHODS.len() || !reach.fits(product, scheme) {
            return Err(Error::Invalid(
                "a step's result could not be decrypted".into(),
            ));
        }
        Ok((self.layouts(product, reach), reach.error))
    }

    fn prepare_product(
        &self,
        product: &Product,
        context: Context,
        plain: &mut Values,
    ) -> Result<Box<dyn Prepared>> {
        let [_, format, result] = self.formats()?;
        // Each column of the result is a row of the prepared weights and of the bias.
        let factor = format.encode(plain.matrix(&product.factors[1]).view())?;
        let weights = Weights::dense(factor.t(), self.schedule_for(product, format))?;
        let bias = plain.bias(product).unwrap_or_else(|| Array2::zeros((1, 1)));
        Ok(Box::new(PreparedProduct {
            step: *self,
            weights: weights.with_result_bound(parts(context.result)?.1.values()),
            bias: result.encode(bias.t())?,
        }))
    }
}

impl fmt::Display for AdditiveProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("additions alone, re-randomised")?;
        match self.fraction_bits {
            [0, 0] => Ok(()),
            [input, weights] => write!(f, ", with {input} + {weights} fraction bits"),
        }
    }
}

struct PreparedProduct {
    step: AdditiveProduct,
    weights: Weights,
    bias: Array2<i64>,
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        match self.weights.program().map(|program| program.schedule()) {
            Some(Schedule::Cussen) => Method::Cussen,
            Some(Schedule::BosCoster) => Method::BosCoster,
            Some(Schedule::Table) => Method::Table,
            _ => self.step.algorithm(),
        }
    }

    /// A batch carries its public key, which the server has checked to be the client's.
    fn run(&self, values: &[Value], _: &dyn Public, progress: &Progress) -> Result<Value> {
        let input = &Batch::stack(values.iter().map(downcast))?;
        let mut entropy = Entropy::from_os()?;
        Ok(Arc::new(self.weights.multiply_add(
            input,
            self.bias.view(),
            &mut entropy,
            progress,
        )?))
    }
}

impl fmt::Debug for PreparedProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedProduct")
            .field("step", &self.step)
            .finish_non_exhaustive()
    }
}
