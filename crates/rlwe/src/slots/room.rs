//! Whether values with some facts still decrypt rightly, and what to change if they do not.

use cipherblas_base::{Error, Result};

use super::facts::{Facts, Stage};
use crate::defence::Budget;
use crate::readout::{Noise, Readout, Refresh};
use crate::usefulness::{lacking_bits, useful_error};

/// Special primes are blamed if a key's errors are this many times a rounding.
const NARROW_SPECIALS: f64 = 32.0;

/// What decrypting gives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decryption {
    /// The bound on each entry's error, which is infinite if a value could wrap around.
    pub(super) error: f64,
    /// The deviation of the blur in each coefficient, if there is one.
    pub(super) blur: Option<f64>,
}

impl Stage {
    fn readout(&self) -> Readout {
        let Self { model, scale, .. } = *self;
        match self.plain_modulus {
            Some(plain_modulus) => Readout::ExactSlots {
                model,
                plain_modulus,
            },
            None => Readout::RealSlots { model, scale },
        }
    }

    /// An entry of 1, in the units of the errors in [`Facts`].
    fn unit(&self) -> f64 {
        self.readout().scale() / self.scale
    }

    fn noise(&self, facts: &Facts) -> Noise {
        let peak = if self.rules.wraps { 0.0 } else { facts.bound };
        let mut noise = Noise::new(
            facts.deviation / self.unit(),
            facts.drift / self.unit(),
            peak,
        );
        noise.cover = facts.cover;
        noise
    }

    /// Decrypting values with these facts. Reals that may be shown get a blur.
    pub(super) fn decryption(&self, facts: &Facts, may_be_shown: bool) -> Decryption {
        let readout = self.readout();
        let mut noise = self.noise(facts);
        let mut blur = None;
        if may_be_shown && !readout.is_exact() {
            let (blurred, width) = readout.blurred(noise, Budget::Key);
            noise = blurred;
            blur = Some(width);
        }
        Decryption {
            error: readout.bound(noise).unwrap_or(f64::INFINITY),
            blur,
        }
    }

    /// The facts of a reply, and the widths that protect it. Slots that hold no entry have up to this `junk`, and
    /// there are none if it is `None`.
    pub(super) fn protected(&self, facts: &Facts, junk: Option<f64>) -> (Facts, Refresh) {
        let mut noise = self.noise(facts);
        noise.junk = junk.unwrap_or(0.0);
        let (noise, widths) = self.readout().refreshed(noise, 1);
        let protected = Facts {
            deviation: noise.deviation * self.unit(),
            drift: noise.drift * self.unit(),
            // Under BFV a cover takes no room, but it still marks the reply.
            cover: junk.map_or(0.0, |_| noise.cover.max(f64::MIN_POSITIVE)),
            is_computed: false,
            ..facts.clone()
        };
        (protected, widths)
    }

    /// The largest magnitude that decrypts without wrapping around.
    fn capacity(&self) -> f64 {
        self.plain_modulus
            .map_or(self.model.modulus() / self.scale, |prime| prime as f64)
            / 2.0
    }

    /// How often the values can still double under CKKS, or the noise under BFV.
    pub(super) fn bits_left(&self, facts: &Facts) -> f64 {
        let error = self.readout().worst(self.noise(facts));
        if self.plain_modulus.is_some() {
            return (0.5 / error).log2();
        }
        // A modulus past the range of `f64` is at least half of the next power of two.
        let whole = f64::from(self.model.modulus_bits());
        let modulus = Some(self.model.modulus().log2())
            .filter(|bits| bits.is_finite())
            .unwrap_or(whole - 1.0);
        modulus - 1.0 - self.scale.log2() - (facts.bound + facts.cover + error).log2()
    }

    /// The call that chooses parameters for such values.
    fn needs(&self, facts: &Facts) -> String {
        let limit = self.rules.limit;
        let depth = facts.depth;
        let needs = match self.plain_modulus {
            Some(_) => format!("Needs::integers({depth}, {limit})"),
            None => format!("Needs::reals({depth}, {limit:?}, tolerance)"),
        };
        format!(
            "`Engine::new({needs}.largest({:?}))` chooses such parameters",
            facts.bound
        )
    }

    /// These facts, unless such values could wrap around or drown in their noise.
    pub(super) fn admit(&self, mut facts: Facts) -> Result<Facts> {
        let capacity = self.capacity();
        if self.rules.wraps {
            facts.bound = facts.bound.min(capacity.floor());
        }
        let largest = facts.bound + facts.cover;
        if !self.readout().holds(largest) {
            let modulus = if self.plain_modulus.is_some() {
                "the plaintext modulus"
            } else {
                "the chain"
            };
            return Err(Error::Limit(format!(
                "out of room: values could reach {largest:.3e}, but only {capacity:.3e} fits here. Declare a lower \
                 limit, or give {modulus} {} more bits; {}",
                lacking_bits(largest, capacity),
                self.needs(&facts)
            )));
        }
        let error = self.decryption(&facts, false).error;
        let allowed =
            useful_error(facts.bound, self.rules.limit).max(self.rules.tolerance.unwrap_or(0.0));
        if error <= allowed {
            Ok(facts)
        } else {
            Err(self.drowning(&facts, allowed))
        }
    }

    fn drowning(&self, facts: &Facts, allowed: f64) -> Error {
        let error = self.readout().worst(self.noise(facts));
        let cause = match self.plain_modulus {
            Some(_) => format!(
                "the noise could reach {error:.1e} of the step between integers, and only half of it is free. Give the \
                 chain {} more bits",
                lacking_bits(error, 0.5)
            ),
            None if error <= allowed => "the values fill the modulus, and leave none for their error. Give the chain 1 more bit".into(),
            None => format!(
                "the error could reach {error:.1e} in values up to {:.1e}, and {allowed:.1e} is allowed. Rescale only \
                 after a product, or give the scale of 2^{:.0} and the primes {} more bits",
                facts.bound,
                self.scale.log2(),
                lacking_bits(error, allowed)
            ),
        };
        let key_errors = self.model.key_errors();
        let rounding = self.model.rounding();
        let specials = if facts.is_computed && key_errors > NARROW_SPECIALS * rounding {
            format!(
                ". If keys are switched, the special primes lack {} bits",
                lacking_bits(key_errors, rounding)
            )
        } else {
            String::new()
        };
        Error::Limit(format!(
            "too much noise: {cause}{specials}; {}",
            self.needs(facts)
        ))
    }

    /// Refuses a decrypted result whose error passes the tolerance. With none, it refuses one that may be noise
    /// beside its `largest` entry.
    pub(super) fn check_useful(
        &self,
        facts: &Facts,
        decryption: Decryption,
        largest: impl FnOnce() -> f64,
    ) -> Result<()> {
        let error = decryption.error;
        let allowed = match self.rules.tolerance {
            Some(tolerance) => tolerance,
            None if error <= useful_error(0.0, self.rules.limit) => return Ok(()),
            None => useful_error(largest().min(facts.bound), self.rules.limit),
        };
        if error <= allowed {
            return Ok(());
        }
        let cause = match self.rules.tolerance {
            Some(tolerance) => format!("the tolerance of {tolerance:.1e}"),
            None => "1% of the largest entry".into(),
        };
        let private = self.decryption(facts, false).error;
        let opt_out = match decryption.blur {
            Some(_) => format!(
                " If no result ever leaves the key's holder, `decrypt_private` errs by at most {private:.1e}."
            ),
            None => String::new(),
        };
        Err(Error::Limit(format!(
            "too much noise: the error could reach {error:.2e}, which is over {cause}. `with_tolerance` accepts that.\
             {opt_out} A larger scale lowers it; {}",
            self.needs(facts)
        )))
    }
}
