//! The rules for the bootstrap of a layer.

use cipherblas_base::{Error, Result};
use cipherblas_circuits::ckks::bootstrap::Promise;

use super::scheduler::Scheduler;
use super::stage::Bootstrapping;
use crate::network::facts::{Facts, bound_of};
use crate::network::reach::Sizes;
use crate::network::settings::{BootstrapSetting, MapSetting};
use crate::operation::require;
use crate::value::mistyped;

/// A layer that a GEMM reads in the coefficients.
pub(super) struct Descended {
    /// The whole number that it is multiplied by first.
    pub(super) lift: f64,
    /// What the descent adds to its errors.
    pub(super) noise: Sizes,
    pub(super) drift: Sizes,
}

impl Scheduler<'_> {
    fn promise(&self) -> Result<Promise> {
        self.promise.ok_or_else(mistyped)
    }

    /// Bootstraps a layer with this `span` and these `facts`, which it then updates. What goes through the sine is within
    /// these `sizes`. That is the value, unless a bias comes later.
    pub(super) fn bootstrap(
        &self,
        span: usize,
        setting: BootstrapSetting,
        sizes: Sizes,
        facts: &mut Facts,
    ) -> Result<Bootstrapping> {
        let promise = self.promise()?;
        let period = if self.geometry.rows() == 1 {
            self.geometry.period(span)
        } else {
            self.geometry.degree
        };
        require(facts.is_linear && facts.limbs >= promise.input_limbs && period <= promise.period)?;
        require(setting.lift >= 1.0 && setting.lift.fract() == 0.0)?;
        let largest = promise.input_size / (facts.scale * setting.lift);
        let share = sizes.entry / largest;
        if !(0.0..=1.0).contains(&share) {
            return Err(Error::Invalid(
                "a bootstrap's input is not proved to be in its range".into(),
            ));
        }

        let slots = self.geometry.slots(span);
        let noise_of = |deviation: f64| {
            self.in_slots(deviation * largest, span)
                .plus(Sizes::uniform(promise.descent_noise * largest, slots))
        };
        let scale = promise.output_size / largest;
        // A late bias is rounded at the new scale.
        let drift = Sizes::uniform(promise.drift * largest + scale.recip(), slots)
            .plus(sizes.times(promise.bend(share)));
        let added = drift.plus(bound_of(noise_of(promise.noise), slots));
        let bootstrapping = Bootstrapping {
            setting,
            scale: facts.scale,
            largest,
            read_lifts: Vec::new(),
        };
        *facts = Facts {
            limbs: promise.output_limbs,
            scale,
            is_linear: true,
            value: facts.value.plus(added),
            range: [facts.range[0] - added.entry, facts.range[1] + added.entry],
            noise: facts.noise.plus(noise_of(promise.noise)),
            drift: facts.drift.plus(drift),
            keyed: facts.keyed.plus(noise_of(promise.keyed)),
        };
        Ok(bootstrapping)
    }

    /// Moves a layer that is `read` into the coefficients, for a map with this `setting`.
    ///
    /// The descent then divides by the primes above those that the map does. That leaves the weights the scale that they would
    /// have had before it, but makes its last rounding as many times as large as those primes are.
    pub(super) fn descended(&self, read: usize, setting: &MapSetting) -> Result<Descended> {
        let promise = self.promise()?;
        let facts = self.facts(read);
        require(
            self.geometry.columns == 1
                && facts.is_linear
                && setting.limbs - setting.drops == promise.input_limbs,
        )?;
        require(setting.run.is_none())?;
        let lift = (promise.input_size / (facts.scale * facts.value.entry)).floor();
        require(lift >= 1.0 && lift.is_finite())?;
        let largest = promise.input_size / (facts.scale * lift);
        let drops = promise.input_limbs - 1;
        let coarsening = self.chain.divisor(setting.limbs, drops)
            / self.chain.divisor(promise.input_limbs, drops);
        let width = self.layers.all[read].width;
        Ok(Descended {
            lift,
            noise: Sizes::uniform(
                (promise.descent_noise + coarsening * promise.noise) * largest,
                width,
            ),
            drift: Sizes::uniform(promise.drift * largest, width),
        })
    }
}
