//! What is known of the layers so far, with the rules for a network's inputs and its result.

use std::collections::BTreeMap;

use cipherblas_base::Result;
use cipherblas_formula::curve::Curve;
use cipherblas_formula::source::Source;
use cipherblas_ir::Purpose;
use cipherblas_rlwe::real::noise::PRODUCT_TAIL;

use super::stage::{Stage, Work};
use crate::network::chain::Chain;
use crate::network::circuit::Circuit;
use crate::network::facts::{Facts, bound_of};
use crate::network::geometry::Geometry;
use crate::network::layers::{Kind, Layers};
use crate::network::polynomial::{Polynomial, Proof};
use crate::network::reach::Sizes;
use crate::network::sending::{Outgoing, Sent};
use crate::network::wiring::Wiring;
use crate::operation::require;

/// Proves a polynomial's error. The planner remembers the proofs that it has made.
pub(super) type Prove<'a> = &'a dyn Fn(Curve, &Polynomial) -> Option<Proof>;
/// Finishes the result, which is number 0, or a witness. The planner chooses each sending as it is asked.
pub(super) type Send<'a> = &'a mut dyn FnMut(usize, &Outgoing) -> Result<Sent>;

pub(super) struct Scheduler<'a> {
    pub(super) source: &'a Source,
    pub(super) layers: &'a Layers,
    pub(super) wiring: &'a Wiring,
    pub(super) chain: &'a Chain,
    pub(super) geometry: Geometry,
    pub(super) stages: Vec<Stage>,
    pub(super) keys: BTreeMap<Purpose, usize>,
    pub(super) witnesses: usize,
    /// The deviation that a blur of the last layer so far is sized for.
    pub(super) blurred_noise: f64,
}

impl Scheduler<'_> {
    pub(super) fn facts(&self, layer: usize) -> &Facts {
        &self.stages[layer].facts
    }

    pub(super) fn need(&mut self, purpose: Purpose, limbs: usize) {
        let most = self.keys.entry(purpose).or_default();
        *most = limbs.max(*most);
    }

    pub(super) fn need_for(&mut self, circuit: &Circuit) {
        let products = circuit
            .steps
            .iter()
            .filter(|step| !step.products.is_empty());
        products.for_each(|step| self.need(Purpose::Relinearisation, step.limbs));
    }

    /// A noise that is independent between slots. Equal weights make equal ciphertexts, so it may not be between those.
    pub(super) fn in_slots(&self, deviation: f64, width: usize) -> Sizes {
        Sizes::uniform(deviation, self.geometry.ciphertexts(width))
    }

    pub(super) fn input(
        &self,
        node: usize,
        width: usize,
        scale: f64,
        copies: usize,
    ) -> Result<Stage> {
        let reader = self
            .layers
            .only_reader(self.stages.len())
            .filter(|(_, reader)| matches!(reader.kind, Kind::Map(_)));
        let stagger =
            reader.and_then(|(_, reader)| self.geometry.stagger([width, reader.width], copies));
        require(copies == 1 || stagger.is_some())?;
        let slots = self.geometry.slots(width);
        let sizes = self.layers.input_sizes(&self.source.graph, node);
        let own_noise = self
            .chain
            .noise()
            .encryption(self.source.statement.public_encryption)
            / scale;
        let noise = Sizes::of_norm(own_noise);
        let drift = Sizes::uniform(self.chain.noise().float_share() * sizes.entry, slots);
        let value = sizes.plus(drift).plus(bound_of(noise, slots));
        let facts = Facts {
            limbs: self.chain.primes.len(),
            scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise,
            drift,
            keyed: noise,
        };
        Ok(Stage {
            work: Work::Input(stagger),
            facts,
            own_noise,
        })
    }

    pub(super) fn result(&self) -> Result<Outgoing> {
        let facts = self.facts(self.stages.len() - 1);
        let width = self.layers.all[self.stages.len() - 1].width;
        require(facts.is_linear)?;
        let error = facts.drift.entry + PRODUCT_TAIL * facts.noise.entry;
        let ends_in_a_map = matches!(self.stages[self.stages.len() - 1].work, Work::Map { .. });
        Ok(Outgoing {
            limbs: facts.limbs,
            scale: facts.scale,
            magnitude: facts.value.entry,
            expected: facts.value.entry,
            error,
            keyed: self.blurred_noise,
            // Every other slot holds a copy of an entry, or what the last map puts in a spare one.
            junk: if ends_in_a_map {
                facts.value.entry.min(2.0 * error)
            } else {
                facts.value.entry
            },
            cover: 0.0,
            period: self.geometry.plain_period(width),
        })
    }
}
