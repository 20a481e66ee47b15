//! The schedule of a whole network.

use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_circuits::ckks::bootstrap::{self, Promise};
use cipherblas_ir::{Layout, Purpose, Stored};
use cipherblas_rlwe::levelled::Switch;

use super::scheduler::{Outline, Prove, Scheduler, Send};
use super::stage::{Stage, Work};
use crate::family::real::Geometry;
use crate::network::facts::saturated;
use crate::network::layers::{Kind, Layers};
use crate::network::sending::{Outgoing, Sent};
use crate::network::settings::{Moment, Setting, Settings};
use crate::network::witness::Witness;
use crate::operation::require;

#[derive(Clone)]
pub struct Schedule {
    pub geometry: Geometry,
    /// One for each layer.
    pub stages: Vec<Stage>,
    pub outgoing: Outgoing,
    pub sent: Sent,
    /// The most limbs under which each key is used.
    pub keys: BTreeMap<Purpose, usize>,
    /// What its bootstraps are counted on for, and once they are [known](Self::with_bootstrap), their steps.
    pub promise: Option<Promise>,
    pub bootstrap: Option<Arc<bootstrap::Schedule>>,
}

impl Schedule {
    /// # Errors
    ///
    /// It refuses settings under which a value could be wrong by more than it states.
    pub fn new(outline: Outline, settings: &Settings, prove: Prove, send: Send) -> Result<Self> {
        let Outline {
            source,
            layers,
            wiring,
            chain,
            promise,
        } = outline;
        let geometry =
            Geometry::new(chain.degree, settings.columns).ok_or_else(crate::value::mistyped)?;
        require(
            settings.layers.len() == layers.all.len()
                && settings.bootstraps.len() == layers.all.len(),
        )?;
        require(promise.is_some() == settings.bootstraps.iter().any(Option::is_some))?;
        let mut scheduler = Scheduler {
            source,
            layers,
            wiring,
            chain,
            promise,
            geometry,
            stages: Vec::new(),
            keys: BTreeMap::new(),
            witnesses: 0,
            blurred_noise: 0.0,
        };
        for ((layer, setting), &bootstrap) in layers
            .all
            .iter()
            .zip(&settings.layers)
            .zip(&settings.bootstraps)
        {
            let mut stage = match (&layer.kind, setting) {
                (
                    &Kind::Input(node),
                    &Setting::Input {
                        limbs,
                        scale,
                        copies,
                    },
                ) => scheduler.input(node, layer, limbs, scale, copies)?,
                (&Kind::Input(node), Setting::Kept(setting)) => {
                    scheduler.kept(node, layer, setting)?
                }
                (Kind::Map(map), Setting::Map(setting)) => {
                    scheduler.map(map, layer, setting, bootstrap, send)?
                }
                (Kind::Product(sides), Setting::Product(setting)) => {
                    scheduler.product(*sides, layer, setting)?
                }
                (&Kind::Activation(curve, map), Setting::Activation(setting)) => {
                    scheduler.activation(curve, map, setting, prove)?
                }
                _ => return Err(crate::value::mistyped()),
            };
            if let Some(last) = bootstrap.filter(|own| own.moment == Moment::Last) {
                let sizes = stage.facts.value;
                stage.bootstrap =
                    Some(scheduler.bootstrap(layer.span(), last, sizes, &mut stage.facts)?);
            }
            require(stage.bootstrap.is_some() == bootstrap.is_some())?;
            let facts = &mut stage.facts;
            require(
                facts.scale.is_normal()
                    && facts.scale > 0.0
                    && (facts.value.norm * facts.scale).is_finite(),
            )?;
            [facts.noise, facts.drift, facts.keyed] =
                [facts.noise, facts.drift, facts.keyed].map(saturated);
            if !matches!(stage.work, Work::Map { .. }) || stage.moment() == Some(Moment::Last) {
                scheduler.blurred_noise = stage.facts.keyed.entry;
            }
            scheduler.stages.push(stage);
        }
        let outgoing = scheduler.result()?;
        let sent = send(0, &outgoing)?;
        let mut schedule = Self {
            geometry,
            stages: scheduler.stages,
            outgoing,
            sent,
            keys: scheduler.keys,
            promise,
            bootstrap: None,
        };
        require(schedule.keys.is_empty() || !chain.special.is_empty())?;
        if source.statement.needs_sanitising() {
            let limbs = schedule
                .witnesses()
                .map(|(_, witness)| witness.sent.stored.limbs)
                .fold(sent.stored.limbs, usize::max);
            schedule.keys.insert(Purpose::Refreshing, limbs);
        }
        Ok(schedule)
    }

    /// This schedule with the steps and the keys of its `bootstrap`, which raises to this many `limbs`.
    #[must_use]
    pub fn with_bootstrap(mut self, bootstrap: Arc<bootstrap::Schedule>, limbs: usize) -> Self {
        // A descent with a GEMM behind it has more limbs than the others.
        let descent_limbs = bootstrap.promise.input_limbs + self.gemm_drops().max().unwrap_or(0);
        let of_switch = |(&switch, &limbs): (&Switch, &usize)| match switch {
            Switch::Rotation(steps) => (Purpose::Rotation(steps), limbs.max(descent_limbs)),
            Switch::Relinearisation | Switch::Conjugation => (Purpose::Relinearisation, limbs),
        };
        for (purpose, limbs) in bootstrap
            .keys
            .iter()
            .map(of_switch)
            .chain([(Purpose::Raising, limbs)])
        {
            let most = self.keys.entry(purpose).or_default();
            *most = limbs.max(*most);
        }
        Self {
            bootstrap: Some(bootstrap),
            ..self
        }
    }

    /// The primes that each map divides by which has a bootstrap [around its GEMM](Moment::AroundGemm).
    pub fn gemm_drops(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().filter_map(|stage| match &stage.work {
            Work::Map { setting, .. } if stage.moment() == Some(Moment::AroundGemm) => {
                Some(setting.drops)
            }
            _ => None,
        })
    }

    /// The ciphertexts of one group of rows that are bootstrapped.
    pub fn bootstraps(&self, layers: &Layers) -> usize {
        let bootstrapped = layers
            .all
            .iter()
            .zip(&self.stages)
            .filter(|(_, stage)| stage.bootstrap.is_some());
        bootstrapped
            .map(|(layer, _)| self.geometry.ciphertexts(layer.span()))
            .sum()
    }

    /// The ciphertexts of a `layer` that are computed at a time, if it is a map that is streamed.
    pub fn run_of(&self, layer: usize) -> Option<usize> {
        self.stages[layer].work.run()
    }

    /// That of the input in this `layer`, if it is encrypted for the plan.
    pub fn input_layout(&self, layers: &Layers, layer: usize) -> Layout {
        let Stage { work, facts, .. } = &self.stages[layer];
        Layout::Rows {
            columns: self.geometry.columns,
            placement: layers.all[layer].placement.clone(),
            values: Stored {
                limbs: facts.limbs,
                scale: facts.scale,
                kept_bits: None,
            },
            witnesses: Vec::new(),
            stagger: work.stagger(),
        }
    }

    pub fn reply_layout(&self, layers: &Layers) -> Layout {
        Layout::Rows {
            columns: self.geometry.columns,
            placement: layers.all[layers.all.len() - 1].placement.clone(),
            values: self.sent.stored,
            witnesses: self
                .witnesses()
                .map(|(_, witness)| witness.sent.stored)
                .collect(),
            stagger: None,
        }
    }

    /// Each witness after the layer that it watches.
    pub fn witnesses(&self) -> impl Iterator<Item = (usize, &Witness)> {
        self.stages.iter().enumerate().flat_map(|(layer, stage)| {
            let own = match &stage.work {
                Work::Map {
                    watch: Some((_, witnesses)),
                    ..
                } => &witnesses[..],
                _ => &[],
            };
            own.iter().map(move |witness| (layer, witness))
        })
    }
}
