//! Parameters from what a computation needs.

use cipherblas_base::{Error, Result, Security};
use cipherblas_kernels::{Modulus, pow2};
use cipherblas_ring::rns;

use super::facts::{Rules, Stage};
use super::limits::MOST_EXACT_BITS;
use super::{Engine, Layout, Params};
use crate::model::Model;
use crate::security::check_spare_bit;

/// By default, sums may make a value this many times as large as the products alone would.
const SUM_ROOM: f64 = 16.0;

/// Under BFV, each level may be a sum of this many products.
const EXACT_TERMS: f64 = 1024.0;

/// The lowest level has this many bits beyond the largest value. One is its sign, and the cover of a reply is under
/// 2^15 times that value from N = 2048 on.
const HEADROOM_BITS: u32 = 17;

/// The widths of a scale that are tried. At the widest, the noise is far below the roundings of `f64`.
const SCALE_BITS: std::ops::RangeInclusive<u32> = 30..=100;

/// Each special prime takes this many primes of the chain, where the ring has room. More of them make keys smaller.
const PRIMES_PER_SPECIAL: usize = 4;

/// Real primes are a little smaller than their powers of two. Before they are chosen, each counts as this share of its power.
const PRIME_SHARE: f64 = 0.98;

/// What [`Engine::new`] chooses its parameters for.
///
/// At each level, a value may be rotated and then multiplied by another, by a plaintext or by a matrix. There is room
/// to encrypt with a public key, to protect the reply and to show the result.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Needs {
    depth: usize,
    limit: f64,
    /// `None` for exact integers.
    tolerance: Option<f64>,
    largest: Option<f64>,
    slots: usize,
    security: Security,
}

impl Needs {
    /// Reals up to `limit` in magnitude, for `depth` products in a row, whose results err by at most `tolerance`.
    pub fn reals(depth: usize, limit: f64, tolerance: f64) -> Self {
        Self {
            depth,
            limit,
            tolerance: Some(tolerance),
            largest: None,
            slots: 1,
            security: Security::default(),
        }
    }

    /// Exact integers up to `limit` in magnitude, for `depth` products in a row.
    pub fn integers(depth: usize, limit: u64) -> Self {
        Self {
            tolerance: None,
            ..Self::reals(depth, limit as f64, 0.0)
        }
    }

    /// The largest bound that a value reaches on the way. By default it is 16 times the limit, once that has been
    /// squared at each level. Give less if most factors are small, and more for long sums.
    pub fn largest(self, largest: f64) -> Self {
        Self {
            largest: Some(largest),
            ..self
        }
    }

    /// The fewest slots that a ciphertext must have.
    pub fn slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    /// The least level of security. The default is 128 bits.
    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    fn largest_value(&self) -> f64 {
        let squared = (0..self.depth.min(64)).fold(self.limit, |bound, _| bound * bound.max(1.0));
        self.largest.unwrap_or(SUM_ROOM * squared).max(self.limit)
    }

    fn rules(&self) -> Rules {
        Rules {
            limit: self.limit,
            wraps: false,
            tolerance: self.tolerance,
        }
    }

    /// The error of the worst such computation, as a share of its bound under CKKS, and 0 under BFV if it is exact.
    ///
    /// Shares of a bound add in a product and do not grow in a sum, so the values are taken as 1 throughout.
    fn error(&self, widths: &Widths, plain_modulus: Option<u64>, scale: f64) -> Result<f64> {
        let rules = Rules {
            limit: 1.0,
            wraps: plain_modulus.is_some(),
            tolerance: None,
        };
        let stage = Stage {
            model: widths.model(),
            plain_modulus,
            scale,
            rules,
        };
        let mut facts = stage.noisier(
            &stage.encoded(Layout::Slots, 1),
            stage.model.public_encryption(),
        );
        for _ in 0..self.depth {
            let turned = stage.switched(&facts);
            let square = stage.product(&turned, &turned, false)?;
            facts = match plain_modulus {
                Some(_) => stage.switched(
                    &square
                        .plus(&stage.product(&turned, &turned, true)?)?
                        .times(EXACT_TERMS),
                ),
                None => stage.divided(&square, scale),
            };
            facts.bound = 1.0;
        }
        let (reply, _) = stage.protected(&stage.switched(&facts), Some(0.0));
        Ok(stage.decryption(&reply, true).error)
    }

    /// The engine in a ring of this degree with up to this many bits, or else the least error that it reaches.
    fn for_reals(
        &self,
        degree: usize,
        most_bits: u32,
        tolerance: f64,
    ) -> Result<Result<Engine, f64>> {
        let largest = self.largest_value();
        let mut least = f64::INFINITY;
        for scale_bits in SCALE_BITS {
            let step = scale_bits.div_ceil(Modulus::MOST_BITS);
            let upper = scale_bits.div_ceil(step);
            let scale = pow2((step * upper) as i32);
            let lowest_bits =
                step * upper + largest.log2().clamp(0.0, 2000.0).ceil() as u32 + HEADROOM_BITS;
            let upper_primes = self.depth.saturating_mul(step as usize);
            let Some(widths) = Widths::new(degree, most_bits, lowest_bits, upper, upper_primes)
            else {
                break;
            };
            let error = largest * self.error(&widths, None, scale * self.limit)?;
            least = least.min(error);
            if let Some(params) = (error <= tolerance)
                .then(|| widths.params(self.security))
                .flatten()
            {
                return Engine::ckks_in_steps(params, scale, step as usize)?
                    .with_rules(self.rules())
                    .map(Ok);
            }
        }
        Ok(Err(least))
    }

    fn for_integers(&self, degree: usize, most_bits: u32) -> Result<Option<Engine>> {
        let range = 2.0 * self.largest_value();
        let candidates = || {
            let widths = (range.log2() as u32 + 1).max(degree.ilog2() + 2)..=Modulus::MOST_BITS;
            let primes = widths.flat_map(|bits| rns::primes(degree, bits).take(64));
            primes
                .map(Modulus::value)
                .filter(|&prime| prime as f64 > range)
        };
        let Some(prime) = candidates().next() else {
            return Ok(None);
        };
        for bits in (Modulus::MOST_BITS..=MOST_EXACT_BITS).step_by(4) {
            let Some(widths) = Widths::new(degree, most_bits, bits, 0, 0) else {
                break;
            };
            let is_exact = self.error(&widths, Some(prime), 1.0)? == 0.0;
            let Some(params) = is_exact.then(|| widths.params(self.security)).flatten() else {
                continue;
            };
            let is_unused =
                |prime: &u64| !params.chain().contains(prime) && !params.special().contains(prime);
            if let Some(prime) = candidates().find(is_unused) {
                return Engine::bfv_unchecked(params, prime)?
                    .with_rules(self.rules())
                    .map(Some);
            }
        }
        Ok(None)
    }
}

/// The widths of all primes in one ring.
struct Widths {
    degree: usize,
    chain: Vec<u32>,
    special: Vec<u32>,
}

impl Widths {
    /// A lowest level of these bits, with `count` primes of the width `upper` above it, if that fits `most_bits`.
    fn new(
        degree: usize,
        most_bits: u32,
        lowest_bits: u32,
        upper: u32,
        count: usize,
    ) -> Option<Self> {
        let lowest = lowest_bits.div_ceil(Modulus::MOST_BITS);
        let mut chain = vec![lowest_bits.div_ceil(lowest); lowest as usize];
        chain.extend(std::iter::repeat_n(upper, count.min(most_bits as usize)));
        let width = (chain.iter().max()? + 2).min(Modulus::MOST_BITS);
        let spare = most_bits.checked_sub(chain.iter().sum())? / width;
        let specials = chain.len().div_ceil(PRIMES_PER_SPECIAL).min(spare as usize);
        (specials > 0).then(|| Self {
            degree,
            chain,
            special: vec![width; specials],
        })
    }

    fn model(&self) -> Model {
        let sizes = |widths: &[u32]| {
            Vec::from_iter(widths.iter().map(|&bits| PRIME_SHARE * pow2(bits as i32)))
        };
        Model::of_sizes(self.degree, &sizes(&self.chain), &sizes(&self.special))
    }

    /// `None` if the ring lacks such primes, or if a shown result would lower its level of security.
    fn params(&self, security: Security) -> Option<Params> {
        let params = Params::new(self.degree, &self.chain, &self.special, security).ok()?;
        check_spare_bit(self.degree, params.log_q(), params.security()?).ok()?;
        Some(params)
    }
}

impl Engine {
    /// CKKS for reals or BFV for integers, in the smallest ring that meets these needs.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if no secure ring does, and [`Error::Invalid`] for a limit or a tolerance that is not positive.
    pub fn new(needs: Needs) -> Result<Self> {
        for number in [needs.limit]
            .into_iter()
            .chain(needs.tolerance)
            .chain(needs.largest)
        {
            if !(1e-100..=1e100).contains(&number) {
                return Err(Error::Invalid(format!(
                    "a limit or a tolerance lies in 1e-100..1e100, and {number:?} does not"
                )));
            }
        }
        let mut least = f64::INFINITY;
        for (degree, bits) in Params::largest(needs.security) {
            // One bit is kept in hand, so that results may be shown.
            let most_bits = bits - 1;
            let engine = match needs.tolerance {
                Some(_) if degree / 2 < needs.slots => None,
                None if degree < needs.slots => None,
                Some(tolerance) => needs
                    .for_reals(degree, most_bits, tolerance)?
                    .inspect_err(|&error| least = least.min(error))
                    .ok(),
                None => needs.for_integers(degree, most_bits)?,
            };
            if let Some(engine) = engine {
                return Ok(engine);
            }
        }
        let largest = needs.largest_value();
        let remedy = match needs.tolerance {
            Some(_) if least.is_finite() => {
                format!("a tolerance of {:.1e} can be met", 1.1 * least)
            }
            None if largest >= pow2(49) => "integers end at 2^49".into(),
            _ => "lower the depth, or ask for at most 32768 slots".into(),
        };
        Err(Error::Limit(format!(
            "no secure ring holds {} products in a row with values up to {largest:.1e}: {remedy}. If the values stay \
             smaller, say so with `Needs::largest`",
            needs.depth
        )))
    }
}
