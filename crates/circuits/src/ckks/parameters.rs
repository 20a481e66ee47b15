//! Chooses and checks the primes and the settings of a bootstrapper.

use cipherblas_base::{Error, Result, Security};
use cipherblas_kernels::{Modulus, pow2};
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;
use cipherblas_rlwe::levelled::{Ring, Slots};
use cipherblas_rlwe::slots::{Engine, Params};
use serde::{Deserialize, Serialize};

use super::bootstrap::{Design, Schedule, Settings, Target};
use super::chain::Chain;
use super::options::Options;
use super::widths::{long_chain, narrowest};

/// The only ring degree that has room for a bootstrap at 128 bits of security.
pub(super) const SECURE_DEGREE: usize = 1 << 16;
/// The shares of the error that go to the sine's bend, to the weights' rounding and to the noise.
const BEND_SHARE: f64 = 0.3;
const DRIFT_SHARE: f64 = 0.1;
const NOISE_SHARE: f64 = 0.6;
/// How often the noise is lowered further, if a design misses its precision.
const MOST_RETRIES: i32 = 8;
/// With this many keys for its baby steps, a factor of 63 diagonals cuts six masks into digits. Two more would save one of
/// those, and make the keys a quarter larger.
const BABY_KEYS: usize = 6;
/// A ciphertext's bound may pass the limit by this factor, as its errors do.
pub(super) const LIMIT_SLACK: f64 = 1.0 + 1.0 / 64.0;

/// All that defines a bootstrapper. Its file holds this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parameters {
    pub(super) degree: usize,
    chain: Vec<u64>,
    special: Vec<u64>,
    pub(super) scale: f64,
    pub(super) limit: f64,
    pub(super) settings: Settings,
}

/// What keeping only a `period` of the slots adds to the error, as a share of the largest value. The mask's rounding errors
/// have a 2-norm of at most n/√2 for n slots, and each kept slot gets those of all its copies.
pub(super) fn masking_error(chain: &Chain, schedule: &Schedule) -> f64 {
    let slots = chain.slot_count() as f64;
    let copies = slots / schedule.promise.period as f64;
    if copies == 1.0 {
        return 0.0;
    }
    let norm = slots / 2f64.sqrt() / chain.primes[schedule.promise.input_limbs]
        + chain.noise().float_norm_share() * slots.sqrt();
    copies.sqrt() * norm
}

/// The deviation of the noise, and a bound on the rest of the error, as shares of the limit.
pub(super) fn errors(chain: &Chain, schedule: &Schedule) -> [f64; 2] {
    // Up to three key switches or divisions come before the descent, at the input size or above it.
    let of_packing = 3.0 * chain.noisiest_switch() / schedule.settings.input_size;
    let drift = schedule.promise.drift
        + schedule.promise.bend(1.0)
        + 2f64.sqrt() * masking_error(chain, schedule);
    // A whole number brings an input to within 1/64 of the input size.
    [schedule.promise.keyed + of_packing, drift].map(|own| own * LIMIT_SLACK * LIMIT_SLACK)
}

impl Parameters {
    /// The least that meet the `options` in a ring of this `degree`, under a modulus of at most this many bits.
    pub(super) fn choose(degree: usize, options: Options, most_bits: u32) -> Result<Self> {
        let Options {
            levels,
            limit,
            precision,
            slots,
        } = options;
        let period = slots.unwrap_or(degree / 2);
        if !(degree.is_power_of_two() && (256..=SECURE_DEGREE).contains(&degree)) {
            return Err(Error::Invalid(format!(
                "a bootstrap takes a ring degree that is a power of two from 256 to 65536, and {degree} is not"
            )));
        }
        if !(period.is_power_of_two() && (2..=degree / 2).contains(&period)) {
            return Err(Error::Invalid(format!(
                "a bootstrap keeps a power of two of slots from 2 to {}, and {period} is not one",
                degree / 2
            )));
        }
        if !((pow2(-20)..=pow2(20)).contains(&limit)
            && (1..=Ring::MOST_PRIMES).contains(&levels)
            && (8..=32).contains(&precision))
        {
            return Err(Error::Invalid(format!(
                "a bootstrapper has a limit from 2^-20 to 2^20, 1 to {} levels and 8 to 32 bits of precision",
                Ring::MOST_PRIMES
            )));
        }
        let allowed = pow2(-(precision as i32));
        let imprecise = || {
            Error::Limit(format!(
                "no bootstrap reaches {precision} bits of precision for values up to {limit}; ask for fewer, or scale the values up"
            ))
        };
        for retry in 0..MOST_RETRIES {
            let mut target = Target {
                degree,
                slots: Slots::Complex,
                period,
                angle: (6.0 * BEND_SHARE * allowed).sqrt(),
                noise: NOISE_SHARE * allowed / PRODUCT_TAIL * libm::exp2(-f64::from(retry) / 2.0),
                drift: DRIFT_SHARE * allowed / 2.0,
                size: 0.0,
                baby_keys: BABY_KEYS,
                has_wide_bottom: false,
            };
            let scale_bits =
                (libm::log2(target.least_size() / limit).ceil() as u32).max(narrowest(degree));
            if scale_bits > Modulus::MOST_BITS {
                break;
            }
            let scale = pow2(scale_bits as i32);
            target.size = scale * limit * LIMIT_SLACK;
            let design = Design::new(target);
            let of_mask = vec![Modulus::MOST_BITS; usize::from(period < degree / 2)];
            let widths = [
                design.bottom.clone(),
                of_mask,
                vec![scale_bits; levels],
                design.top(),
            ]
            .concat();
            let chain = long_chain(degree, Slots::Complex, &[], &widths, most_bits)
                .map_err(|cause| Error::Limit(format!("{levels} levels at {precision} bits of precision do not fit beside a bootstrap: {cause}; ask for fewer")))?;
            let Ok(schedule) = design.schedule(&chain, target.size) else {
                continue;
            };
            let [noise, drift] = errors(&chain, &schedule);
            if PRODUCT_TAIL * noise + drift <= allowed {
                let [chain, special] = chain.integers();
                return Ok(Self {
                    degree,
                    chain,
                    special,
                    scale,
                    limit,
                    settings: schedule.settings,
                });
            }
        }
        Err(imprecise())
    }

    fn params(&self, limbs: usize, special: usize, is_secure: bool) -> Result<Params> {
        let primes = [&self.chain[..limbs], &self.special[..special]];
        if is_secure {
            Params::with_primes(self.degree, primes[0], primes[1], Security::Bits128)
        } else {
            Params::insecure_with_primes(self.degree, primes[0], primes[1])
        }
    }

    /// The ring with all primes.
    pub(super) fn ring(&self, is_secure: bool) -> Result<Ring> {
        Ring::new(
            self.params(self.chain.len(), self.special.len(), is_secure)?,
            Slots::Complex,
        )
    }

    /// The engine with the primes that a bootstrap leaves. Its keys have two digits.
    pub(super) fn engine(&self, schedule: &Schedule, is_secure: bool) -> Result<Engine> {
        let special = self
            .special
            .len()
            .min(schedule.promise.output_limbs.div_ceil(2));
        Engine::ckks(
            self.params(schedule.promise.output_limbs, special, is_secure)?,
            self.scale,
        )?
        .with_limit(self.limit)
    }
}
