//! Checks a network's settings against its graph and its parameters.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_ir::Key;
use serde::{Deserialize, Serialize};

use super::memory::footprint;
use super::prepare::Checked;
use crate::defences;
use crate::family::real::ring_of;
use crate::method::Method;
use crate::network::{Chain, Isolated, Layers, Outgoing, Schedule, Settings, Wiring};
use crate::operation::{Operation, Outcome, Site, require};
use crate::value::{Meaning, Reply, Type, Watching, mistyped};
use crate::verdict::Test;

const SUMMARY: &str = "the formula runs layer by layer, with a polynomial for each activation";

#[derive(Serialize, Deserialize)]
pub struct Network(pub Settings);

/// Each argument is the input of its layer, with all primes. Only rows may be free.
fn check_inputs(site: &Site, layers: &Layers, schedule: &Schedule, args: &[&Type]) -> Result<()> {
    require(args.len() == layers.inputs().count())?;
    for (layer, (arg, node)) in args.iter().zip(layers.inputs()).enumerate() {
        let input = arg.input()?;
        let map = &input.map;
        require(input.layout == schedule.input_layout(layer))?;
        require(
            map.node == node
                && map.window.is_none()
                && map.repeats == 1
                && map.folding == layers.folding(map.shape.len()),
        )?;
    }
    let are_rows = site
        .free
        .iter()
        .all(|free| free.axis == 0 && free.result == 0);
    require(site.free.is_empty() || layers.has_rows && are_rows && site.free.len() == args.len())
}

impl Operation for Network {
    const NAME: &'static str = "network";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let Self(settings) = self;
        let source = site.source;
        let ring = ring_of(site.parameters)?;
        let chain = Chain::of(ring.params());
        let layers = Layers::new(source)?;
        require(!source.computes_integers() && !source.statement.uses_kept_data())?;
        require(
            settings.measured_error.is_some() == source.statement.is_measured
                && settings.measured_error.is_none_or(|error| error >= 0.0),
        )?;
        let wiring = Wiring::new(&source.graph, &layers)?;
        let mut send = |number: usize, outgoing: &Outgoing| {
            let sending = settings.sendings.get(number).ok_or_else(mistyped)?;
            let sent = outgoing.sent(*sending, &chain, defences::of_source(source))?;
            sent.check_room(&chain).map(|()| sent)
        };
        let schedule = Schedule::new(
            source,
            &layers,
            &wiring,
            &chain,
            &settings,
            &|curve, polynomial| polynomial.prove(curve),
            &mut send,
        )?;
        require(settings.sendings.len() == 1 + schedule.witnesses().count())?;
        check_inputs(site, &layers, &schedule, args)?;

        let network = Arc::new((layers, schedule));
        let (layers, schedule) = &*network;
        let tests = schedule.witnesses().map(|(layer, witness)| Test {
            layer: layers.name(layer).into(),
            threshold: witness.threshold,
            peak: witness.sent.peak,
            float_share: 2.0 * chain.noise().float_share(),
            blur: witness.sent.blur,
        });
        let reply = Reply {
            meaning: Meaning {
                target: 0,
                folding: layers.folding(source.targets[0].shape.len()),
                factor: 1.0,
                rounding: 0.0,
            },
            layout: schedule.reply_layout(),
            error: schedule.sent.error,
            is_sanitised: source.statement.needs_sanitising(),
            is_noisy: true,
            blur: schedule.sent.blur,
            kept: None,
            watching: Watching {
                tests: tests.collect(),
                confinement: (settings.columns == 1)
                    .then(|| Arc::new(Isolated(network.clone())) as _),
                has_rows: layers.has_rows,
                measured_error: settings.measured_error,
            },
        };
        let keys = schedule
            .keys
            .iter()
            .map(|(&purpose, &limbs)| Key::Levelled { purpose, limbs })
            .collect();
        let footprint = footprint(layers, schedule, chain.special.len());
        source
            .limits
            .check_memory(footprint.kept.saturating_add(footprint.working))?;
        let detail = format!("{} rows in each ciphertext", schedule.geometry.rows());
        let mut outcome = Outcome::new(Type::Reply(reply), Checked { network, wiring });
        outcome.keys = keys;
        outcome.footprint = footprint;
        outcome.note.headline = Some((Method::Network, SUMMARY));
        outcome.note.detail = detail;
        Ok(outcome)
    }
}
