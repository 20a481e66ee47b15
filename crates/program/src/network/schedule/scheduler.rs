//! What is known of the layers so far, with the rule for a network's result.

use std::collections::BTreeMap;

use cipherblas_base::Result;
use cipherblas_circuits::ckks::bootstrap::Promise;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_formula::curve::Curve;
use cipherblas_formula::source::Source;
use cipherblas_ir::Purpose;
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

use super::stage::{Stage, Work};
use crate::family::real::Geometry;
use crate::network::facts::Facts;
use crate::network::layers::Layers;
use crate::network::polynomial::{Polynomial, Proof};
use crate::network::reach::Sizes;
use crate::network::sending::{Outgoing, Sent};
use crate::network::wiring::Wiring;
use crate::operation::require;

/// Proves a polynomial's error. The planner remembers the proofs that it has made.
pub(super) type Prove<'a> = &'a dyn Fn(Curve, &Polynomial) -> Option<Proof>;
/// Finishes the result, which is number 0, or a witness. The planner chooses each sending as it is asked.
pub(super) type Send<'a> = &'a mut dyn FnMut(usize, &Outgoing) -> Result<Sent>;

/// What a network's settings are followed in.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub source: &'a Source,
    pub layers: &'a Layers,
    pub wiring: &'a Wiring,
    pub chain: &'a Chain,
    /// That of the bootstraps, if there are any. The planner tries some before it looks for their settings.
    pub promise: Option<Promise>,
}

pub(super) struct Scheduler<'a> {
    pub(super) source: &'a Source,
    pub(super) layers: &'a Layers,
    pub(super) wiring: &'a Wiring,
    pub(super) chain: &'a Chain,
    pub(super) promise: Option<Promise>,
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
    pub(super) fn in_slots(&self, deviation: f64, span: usize) -> Sizes {
        Sizes::uniform(deviation, self.geometry.ciphertexts(span))
    }

    pub(super) fn result(&self) -> Result<Outgoing> {
        let facts = self.facts(self.stages.len() - 1);
        let span = self.layers.all[self.stages.len() - 1].span();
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
            period: self.geometry.plain_period(span),
        })
    }
}
