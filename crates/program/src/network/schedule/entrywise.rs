//! The rules for a product and for an activation.

use cipherblas_base::{Error, Result};
use cipherblas_formula::curve::Curve;
use cipherblas_formula::graph::LARGEST_ACTIVATION;
use cipherblas_ir::Purpose;

use super::scheduler::{Prove, Scheduler};
use super::stage::{Activation, Stage, Work};
use crate::network::facts::{Facts, bound_of};
use crate::network::layers::Layer;
use crate::network::reach::Sizes;
use crate::network::settings::{ActivationSetting, ProductSetting};
use crate::operation::require;
use cipherblas_circuits::ckks::chebyshev::Series;

impl Scheduler<'_> {
    pub(super) fn product(
        &mut self,
        sides: [usize; 2],
        layer: &Layer,
        setting: &ProductSetting,
    ) -> Result<Stage> {
        let &ProductSetting {
            limbs,
            drops,
            lift,
            is_late,
        } = setting;
        let [left, right] = sides.map(|side| *self.facts(side));
        require(
            drops < limbs
                && limbs <= left.limbs.min(right.limbs)
                && left.is_linear
                && right.is_linear,
        )?;
        require(lift >= 1.0 && lift.fract() == 0.0 && (drops == 0 || !is_late))?;
        if !is_late {
            self.need(Purpose::Relinearisation, limbs);
        }
        let width = layer.width;
        let slots = self.geometry.slots(layer.span());
        let scale = left.scale * right.scale * lift / self.chain.divisor(limbs, drops);
        let own_noise = self.chain.lowering(limbs, drops, !is_late) / scale;
        let noise = self.in_slots(own_noise, layer.span());
        let exact = left.value.product(right.value);
        let of_scale = exact.times(4.0 * f64::EPSILON);
        let value = exact.plus(of_scale).plus(bound_of(noise, slots));
        let scaled = |of: fn(&Facts) -> Sizes| {
            of(&left)
                .times(right.value.entry)
                .plus(of(&right).times(left.value.entry))
        };
        // The values hold their own noise, so the product of the two errors counts three times.
        let of_both = left.error(width).product(right.error(width)).times(3.0);
        let facts = Facts {
            limbs: limbs - drops,
            scale,
            is_linear: !is_late,
            value,
            range: [-value.entry, value.entry],
            noise: scaled(|facts| facts.noise).plus(noise),
            drift: left
                .drift
                .product(right.value)
                .plus(right.drift.product(left.value))
                .plus(of_both)
                .plus(of_scale),
            keyed: scaled(|facts| facts.keyed).plus(noise),
        };
        Ok(Stage::new(Work::Product(setting.clone()), facts, own_noise))
    }

    pub(super) fn activation(
        &mut self,
        curve: Curve,
        map: usize,
        setting: &ActivationSetting,
        prove: Prove,
    ) -> Result<Stage> {
        let argument = *self.facts(map);
        let width = self.layers.all[map].width;
        let span = self.layers.all[map].span();
        let slots = self.geometry.slots(span);
        let [low, high] = setting.polynomial.range;
        require(setting.limbs <= argument.limbs)?;
        if !(low <= argument.range[0] && argument.range[1] <= high) {
            return Err(Error::Invalid(
                "an activation's argument is not proved to be in the range of its polynomial"
                    .into(),
            ));
        }
        let proof = prove(curve, &setting.polynomial).ok_or_else(crate::value::mistyped)?;
        let series = Series {
            range: setting.polynomial.range,
            coefficients: &setting.polynomial.coefficients,
            limbs: setting.limbs,
            levels: &setting.levels,
            scale: setting.scale,
            babies: setting.babies,
        };
        let builder = series.build(self.chain, argument.scale)?;
        let last = builder.known[builder.known.len() - 1];
        let keyed = builder.keyed(builder.known.len() - 1);
        let circuit = builder.circuit;
        self.need_for(&circuit);

        let inherited = argument.error(width);
        let slope = curve
            .slope(
                argument.range[0] - inherited.entry,
                argument.range[1] + inherited.entry,
            )
            .min(1e200);
        let own = |entries: usize| Sizes::uniform(proof.error + last.error, entries);
        let mut value = Sizes::uniform(proof.peak + last.error, slots);
        if curve.at(0.0) == 0.0 {
            value = value.tightest(
                argument
                    .value
                    .times(curve.slope(low.min(0.0), high.max(0.0)))
                    .plus(own(slots)),
            );
        }
        // Two roots differ by no more than the root of the difference of their arguments.
        let by_root = Sizes::uniform(
            if curve == Curve::SQRT {
                inherited.entry.sqrt()
            } else {
                f64::INFINITY
            },
            slots,
        );
        let drift = inherited.times(slope).tightest(by_root).plus(own(width));
        require(value.entry <= LARGEST_ACTIVATION / 2.0)?;
        let facts = Facts {
            limbs: last.limbs,
            scale: last.scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise: Sizes::default(),
            drift,
            keyed: argument
                .keyed
                .times(proof.slope)
                .plus(self.in_slots(keyed, span)),
        };
        let activation = Activation {
            circuit,
            range: [low, high],
            levels: setting.levels.len() as u32,
            peak: proof.peak + last.error,
        };
        Ok(Stage::new(Work::Activation(activation), facts, keyed))
    }
}
