//! A product under an additive scheme as an op, with its bias and its re-randomisation.

use std::fmt;
use std::iter::repeat_n;
use std::sync::Arc;

use cipherblas_ahe::{Batch, Entropy};
use cipherblas_ahe_matmul::fixed_point::FixedPoint;
use cipherblas_ahe_matmul::{Algorithm, Schedule, Weights, fixed_point};
use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, AdditiveScheme, Key, Layout, Packing, Parameters};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::product;
use crate::family::additive::scheme_of;
use crate::family::{downcast, foreign};
use crate::method::Method;
use crate::operation::{Evaluation, Operation, Outcome, Prepare, Run, Setup, Site, require};
use crate::value::{Live, Produced, Reply, Type, Watching};

pub(super) const SUMMARY: &str =
    "encrypted values are only added, in an order that the weights decide";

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

/// All inputs, side by side, times one plain matrix.
#[derive(Serialize, Deserialize)]
pub struct Additive {
    pub product: ir::Product,
    pub settings: Settings,
    pub room: Room,
}

/// The largest magnitudes that the encrypted integers may have. They decide how ciphertexts are packed,
/// so they are stored, and the op checks that they are large enough.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Room {
    pub input: u64,
    pub result: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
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
    /// The least room that will do.
    pub fn room(&self) -> Room {
        Room {
            input: self.input as u64,
            result: self.result as u64,
        }
    }
}

impl Room {
    /// That of a total of this many results.
    pub fn times(self, terms: u64) -> Self {
        Self {
            result: self.result.saturating_mul(terms),
            ..self
        }
    }

    /// Whether a client can decrypt the product under this scheme.
    pub fn fits(&self, product: &Product, scheme: AdditiveScheme) -> bool {
        let scheme = scheme_of(scheme);
        let entries = limits::entries(&product.shape);
        self.input.max(self.result) <= scheme.largest_value()
            && scheme.search_steps(entries, self.result) <= MOST_SEARCH_STEPS
    }
}

impl Settings {
    pub fn formats(&self) -> Result<[FixedPoint; 3]> {
        let [input, weights] = self.fraction_bits.map(FixedPoint::new);
        let input = input?;
        let weights = weights?;
        Ok([input, weights, input.times(weights)?])
    }

    /// Each entry of the inputs may have an `inherited` error, beyond that of rounding it.
    pub fn reach(&self, product: &Product, inherited: f64) -> Result<Reach> {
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
        let error = if product.exact {
            0.0
        } else {
            let products =
                fixed_point::error_bound(product.inner(), factors.map(|factor| factor.1));
            let bias_step = if bias > 0.0 { result.unit() / 2.0 } else { 0.0 };
            // Decoding rounds once, and so does each operation in this bound.
            let floats = 8.0 * f64::EPSILON * (product.largest_result + products + bias_step);
            products + bias_step + floats
        };
        // The norms have slack enough for the roundings here, and the bias gets its own.
        let scaled_bias = (bias / result.unit() * (1.0 + 4.0 * f64::EPSILON)).round();
        let inherited_units = (inherited / input.unit()).ceil();
        let of_inherited = inherited_units * root_inner * factors[1].0;
        Ok(Reach {
            input: (product.factors[0].magnitude() / input.unit())
                .ceil()
                .min(factors[0].0)
                + inherited_units,
            result: factors[0].0 * factors[1].0 + scaled_bias + of_inherited,
            error: error + of_inherited * result.unit(),
        })
    }

    /// Of each input, and then of the result.
    pub fn layouts(&self, product: &Product, room: Room) -> Vec<Layout> {
        let [input, weights] = self.fraction_bits;
        let layout = |(bits, bound): (i32, u64)| Layout::Entries {
            packing: Packing::Columns,
            fraction_bits: (!product.exact).then_some(bits),
            bound,
            capacity: room.input.max(room.result),
        };
        let inputs = repeat_n((input, room.input), product.inputs);
        inputs
            .chain([(input + weights, room.result)])
            .map(layout)
            .collect()
    }

    pub fn algorithm(&self) -> Method {
        METHODS[self.method]
    }

    fn schedule_for(&self, product: &Product, weights: FixedPoint) -> Algorithm {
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
    32 * limits::entries(&product.lens[1..])
}

impl Additive {
    pub fn computes(product: &Product) -> bool {
        product.is_linear() && product.may_be_dense()
    }
}

impl Operation for Additive {
    const NAME: &'static str = "additive";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let &Parameters::Additive(scheme) = site.parameters else {
            return Err(foreign());
        };
        let settings = self.settings;
        let product = product::load(&self.product, site, args)?;
        require(Self::computes(&product) && settings.method < METHODS.len())?;
        require(!product.exact || settings.fraction_bits == [0, 0])?;
        product::check_repeats(&product, args, product.lens[0])?;
        require(site.free.is_empty() || !product.single_rows.contains(&true))?;
        let reach = settings.reach(&product, 0.0)?;
        let room = self.room;
        let needed = reach.room();
        require(reach.input.is_finite() && reach.result.is_finite())?;
        require(needed.input <= room.input && needed.result <= room.result)?;
        if !room.fits(&product, scheme) {
            return Err(Error::Invalid(
                "an op's result could not be decrypted".into(),
            ));
        }
        let layout = product::result_layout(settings.layouts(&product, room), args)?;
        let reply = Reply {
            meaning: product::meaning(&product),
            layout,
            error: reach.error,
            is_sanitised: true,
            is_noisy: false,
            blur: None,
            kept: None,
            watching: Watching::default(),
        };
        let checked = CheckedProduct {
            product: product.clone(),
            settings,
            result_bound: room.result,
        };
        let mut outcome = Outcome::new(Type::Reply(reply), checked);
        // Re-randomising is encrypting.
        outcome.keys.push(Key::Encryption);
        outcome.footprint.kept = weight_bytes(&product);
        outcome.claim = Some(product.claim(&self.product, site.source));
        outcome.note = product::note(settings.algorithm(), SUMMARY, settings);
        Ok(outcome)
    }
}

pub(super) struct CheckedProduct {
    pub(super) product: Product,
    pub(super) settings: Settings,
    /// The largest integer in the result.
    pub(super) result_bound: u64,
}

impl Prepare for CheckedProduct {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(Box::new(self.prepared(setup)?))
    }
}

impl CheckedProduct {
    pub(super) fn prepared(&self, setup: &mut Setup) -> Result<PreparedProduct> {
        let Self {
            product, settings, ..
        } = self;
        let [_, format, result] = settings.formats()?;
        // Each column of the result is a row of the prepared weights and of the bias.
        let factor: Array2<f64> =
            setup.cached(|plain| Ok(plain.matrix(&product.factors[1]).into_owned()))?;
        let weights = Weights::dense(
            format.encode(factor.view())?.t(),
            settings.schedule_for(product, format),
        )?;
        let bias = setup
            .cached(|plain| Ok(plain.bias(product)))?
            .unwrap_or_else(|| Array2::zeros((1, 1)));
        Ok(PreparedProduct {
            weights: weights.with_result_bound(self.result_bound),
            bias: result.encode(bias.t())?,
        })
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("additions alone, re-randomised")?;
        match self.fraction_bits {
            [0, 0] => Ok(()),
            [input, weights] => write!(f, ", with {input} + {weights} fraction bits"),
        }
    }
}

pub(super) struct PreparedProduct {
    pub(super) weights: Weights,
    pub(super) bias: Array2<i64>,
}

impl Run for PreparedProduct {
    /// A batch carries its public key, which the server has checked to be the client's.
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let input = Batch::stack(args.iter().map(|arg| downcast(arg.stored())))?;
        let mut entropy = Entropy::from_os()?;
        let product =
            self.weights
                .multiply_add(&input, self.bias.view(), &mut entropy, at.progress)?;
        Ok(Live::Stored(Arc::new(product)).into())
    }

    fn method(&self) -> Option<Method> {
        match self.weights.program()?.schedule() {
            Schedule::Cussen => Some(Method::Cussen),
            Schedule::BosCoster => Some(Method::BosCoster),
            Schedule::Table => Some(Method::Table),
            _ => None,
        }
    }
}
