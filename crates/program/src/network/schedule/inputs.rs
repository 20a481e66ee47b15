//! The rules for a network's inputs.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_ir::Purpose;
use cipherblas_rlwe::levelled::ConversionKey;

use super::scheduler::Scheduler;
use super::stage::{KeptWork, Stage, Work};
use crate::network::facts::{Facts, bound_of};
use crate::network::kept::Loading;
use crate::network::layers::{Kind, Layer};
use crate::network::reach::Sizes;
use crate::network::settings::KeptSetting;
use crate::operation::require;

impl Scheduler<'_> {
    /// Those of an input with this `node`, whose errors have these sizes.
    fn input_facts(
        &self,
        node: usize,
        layer: &Layer,
        limbs: usize,
        scale: f64,
        [noise, drift]: [Sizes; 2],
    ) -> Facts {
        let sizes = self.layers.input_sizes(&self.source.graph, node);
        let value = sizes
            .plus(drift)
            .plus(bound_of(noise, self.geometry.slots(layer.span())));
        Facts {
            limbs,
            scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise,
            drift,
            keyed: noise,
        }
    }

    /// An input that is encrypted for this plan, under this many `limbs`.
    pub(super) fn input(
        &self,
        node: usize,
        layer: &Layer,
        limbs: usize,
        scale: f64,
        copies: usize,
    ) -> Result<Stage> {
        let reader = self
            .layers
            .only_reader(self.stages.len())
            .filter(|(_, reader)| matches!(reader.kind, Kind::Map(_)));
        let stagger = reader
            .and_then(|(_, reader)| self.geometry.stagger([layer.span(), reader.span()], copies));
        require(
            (copies == 1 || stagger.is_some()) && (1..=self.chain.primes.len()).contains(&limbs),
        )?;
        let noise = self.chain.noise();
        let own_noise = noise.encryption(self.source.statement.public_encryption) / scale;
        let drift = Sizes::uniform(
            noise.float_share() * self.source.graph[node].magnitude(),
            self.geometry.slots(layer.span()),
        );
        let facts = self.input_facts(
            node,
            layer,
            limbs,
            scale,
            [Sizes::of_norm(own_noise), drift],
        );
        Ok(Stage::new(Work::Input(stagger), facts, own_noise))
    }

    /// An input that is kept data.
    pub(super) fn kept(
        &mut self,
        node: usize,
        layer: &Layer,
        setting: &KeptSetting,
    ) -> Result<Stage> {
        let &KeptSetting {
            limbs,
            drops,
            scale,
        } = setting;
        let graph = &self.source.graph;
        require(drops < limbs && self.geometry.rows() == 1)?;
        let loading = Loading::new(self.source, node, layer, self.chain, limbs)?;
        self.need(Purpose::Conversion, limbs);
        loading
            .rotations()
            .for_each(|steps| self.need(Purpose::Rotation(steps), limbs));

        let converted = ConversionKey::GAIN * loading.scale;
        let raised = scale * self.chain.divisor(limbs, drops);
        let mask_scale = raised / converted;
        require((1.0..1e100).contains(&mask_scale))?;
        let degree = self.geometry.degree as f64;
        let copies = f64::from(1 << loading.folds().count());
        let switch = self.chain.lowering(limbs, 0, true);
        // A kept deviation allows for the secret's largest value in a slot, so it also bounds the mean square.
        let stored = loading.errors;
        let of_rotations = copies * loading.rotations().count() as f64 * switch / raised;
        let of_input = stored.noise + stored.keyed_drift + 2.0 * switch / converted;
        let own_noise = of_input + of_rotations + self.chain.lowering(limbs, drops, false) / scale;
        // By Parseval's identity, a mask's errors have a 2-norm of at most N/√2. A slot gets those of each copy of each piece.
        let of_mask = degree / 2f64.sqrt() / mask_scale
            + self.chain.noise().float_norm_share() * degree.sqrt();
        let pieces = loading.pieces.iter().map(Vec::len).max().unwrap_or(0) as f64;
        let leak = pieces * copies.sqrt() * of_mask;
        require(leak < 1.0 / 64.0)?;
        let drift = stored.drift + 2.0 * leak * graph[node].magnitude();
        let slots = self.geometry.slots(layer.span());
        let errors = [own_noise, drift].map(|own| Sizes::uniform(own * (1.0 + leak), slots));
        let facts = self.input_facts(node, layer, limbs - drops, scale, errors);
        let work = KeptWork {
            setting: setting.clone(),
            loading: Arc::new(loading),
            mask_scale,
        };
        Ok(Stage::new(Work::Kept(work), facts, own_noise))
    }
}
