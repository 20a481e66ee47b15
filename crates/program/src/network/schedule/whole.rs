//! The schedule of a whole network.

use std::collections::BTreeMap;

use cipherblas_base::Result;
use cipherblas_formula::source::Source;
use cipherblas_ir::{Layout, Purpose, Stored};

use super::scheduler::{Prove, Scheduler, Send};
use super::stage::{Stage, Work};
use crate::network::chain::Chain;
use crate::network::facts::saturated;
use crate::network::geometry::Geometry;
use crate::network::layers::{Kind, Layers};
use crate::network::sending::{Outgoing, Sent};
use crate::network::settings::{Setting, Settings};
use crate::network::wiring::Wiring;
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
}

impl Schedule {
    /// # Errors
    ///
    /// It refuses settings under which a value could be wrong by more than it states.
    pub fn new(
        source: &Source,
        layers: &Layers,
        wiring: &Wiring,
        chain: &Chain,
        settings: &Settings,
        prove: Prove,
        send: Send,
    ) -> Result<Self> {
        let geometry =
            Geometry::new(chain.degree, settings.columns).ok_or_else(crate::value::mistyped)?;
        require(settings.layers.len() == layers.all.len())?;
        let mut scheduler = Scheduler {
            source,
            layers,
            wiring,
            chain,
            geometry,
            stages: Vec::new(),
            keys: BTreeMap::new(),
            witnesses: 0,
            blurred_noise: 0.0,
        };
        for (layer, setting) in layers.all.iter().zip(&settings.layers) {
            let width = layer.width;
            let mut stage = match (&layer.kind, setting) {
                (&Kind::Input(node), &Setting::Input { scale, copies }) => {
                    scheduler.input(node, width, scale, copies)?
                }
                (Kind::Map(map), Setting::Map(setting)) => {
                    scheduler.map(map, width, setting, send)?
                }
                (Kind::Product(sides), Setting::Product(setting)) => {
                    scheduler.product(*sides, width, setting)?
                }
                (&Kind::Activation(curve, map), Setting::Activation(setting)) => {
                    scheduler.activation(curve, map, setting, prove)?
                }
                _ => return Err(crate::value::mistyped()),
            };
            let facts = &mut stage.facts;
            require(
                facts.scale.is_normal()
                    && facts.scale > 0.0
                    && (facts.value.norm * facts.scale).is_finite(),
            )?;
            [facts.noise, facts.drift, facts.keyed] =
                [facts.noise, facts.drift, facts.keyed].map(saturated);
            if !matches!(stage.work, Work::Map { .. }) {
                scheduler.blurred_noise = facts.keyed.entry;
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

    /// The ciphertexts of a `layer` that are computed at a time, if it is a map that is streamed.
    pub fn run_of(&self, layer: usize) -> Option<usize> {
        self.stages[layer].work.run()
    }

    /// That of the input in this `layer`.
    pub fn input_layout(&self, layer: usize) -> Layout {
        let Stage { work, facts, .. } = &self.stages[layer];
        Layout::Rows {
            columns: self.geometry.columns,
            values: Stored {
                limbs: facts.limbs,
                scale: facts.scale,
                kept_bits: None,
            },
            witnesses: Vec::new(),
            stagger: work.stagger(),
        }
    }

    pub fn reply_layout(&self) -> Layout {
        Layout::Rows {
            columns: self.geometry.columns,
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
