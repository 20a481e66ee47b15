//! Checks a network's settings against its graph and its parameters.

use std::sync::Arc;

use cipherblas_base::{Result, limits};
use cipherblas_circuits::ckks::bootstrap;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_formula::source::Source;
use cipherblas_formula::units::counted;
use cipherblas_ir::Key;
use cipherblas_rlwe::defence::{Budget, Defences, LEAST_COUNTED_VALUES};
use serde::{Deserialize, Serialize};

use super::bootstraps::check_count;
use super::memory::footprint;
use super::prepare::Checked;
use crate::defences;
use crate::family::real::ring_of;
use crate::kept::history_of;
use crate::method::Method;
use crate::network::{Isolated, Layers, Outgoing, Outline, Schedule, Settings, Wiring, Work};
use crate::operation::{Operation, Outcome, Site, require};
use crate::value::{Meaning, Reply, Type, Watching, mistyped};
use crate::verdict::Test;

/// A secret of weight 32 is safe under the raising key's modulus of up to 100 bits from this ring degree on.
const LEAST_BOOTSTRAP_DEGREE: usize = 1 << 15;

const SUMMARY: &str = "the formula runs layer by layer, with a polynomial for each activation";

#[derive(Serialize, Deserialize)]
pub struct Network(pub Settings);

/// The defences of a network's reply, if the values that are shown under one key are `counted` up to some number.
pub fn defences_of(source: &Source, counted: Option<u64>) -> Defences {
    let defences = defences::of_source(source);
    Defences {
        budget: defences
            .budget
            .map(|budget| counted.map_or(budget, Budget::Counted)),
        ..defences
    }
}

/// Each argument is the input of its layer. Only rows may be free.
fn check_inputs(site: &Site, layers: &Layers, schedule: &Schedule, args: &[&Type]) -> Result<()> {
    require(args.len() == layers.inputs().count())?;
    for (layer, (arg, node)) in args.iter().zip(layers.inputs()).enumerate() {
        let input = arg.input()?;
        let map = &input.map;
        if site.source.statement.uses_kept_data() {
            require(matches!(schedule.stages[layer].work, Work::Kept(_)))?;
            history_of(site.source, site.parameters, input)?;
        } else {
            require(schedule.stages[layer].bootstrap.is_none())?;
            require(input.layout == schedule.input_layout(layers, layer))?;
        }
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
        let chain = Chain::of(&ring);
        let layers = Layers::new(source, &settings.joints)?;
        let reads_kept_data = site.parameters.of_kept_data() != *site.parameters;
        require(
            !source.computes_integers()
                && source.statement.keep.is_none()
                && reads_kept_data == source.statement.uses_kept_data(),
        )?;
        let defences = defences_of(source, settings.counted_values);
        require(
            settings
                .counted_values
                .is_none_or(|values| values >= LEAST_COUNTED_VALUES && defences.budget.is_some()),
        )?;
        let bootstrap = settings
            .bootstrap
            .as_ref()
            .map(|own| bootstrap::Schedule::new(&chain, own))
            .transpose()?;
        require(
            bootstrap.is_none()
                || chain.degree >= LEAST_BOOTSTRAP_DEGREE
                || source.limits.insecure_ring.is_some(),
        )?;
        require(
            settings.measured_error.is_some() == source.statement.is_measured
                && settings.measured_error.is_none_or(|error| error >= 0.0),
        )?;
        let wiring = Wiring::new(&source.graph, &layers)?;
        let mut send = |number: usize, outgoing: &Outgoing| {
            let sending = settings.sendings.get(number).ok_or_else(mistyped)?;
            let sent = outgoing.sent(*sending, &chain, defences)?;
            sent.check_room(&chain).map(|()| sent)
        };
        let promise = bootstrap.as_ref().map(|own| own.promise);
        let outline = Outline {
            source,
            layers: &layers,
            wiring: &wiring,
            chain: &chain,
            promise,
        };
        let mut schedule = Schedule::new(
            outline,
            &settings,
            &|curve, polynomial| polynomial.prove(curve),
            &mut send,
        )?;
        if let Some(bootstrap) = bootstrap {
            schedule = schedule.with_bootstrap(Arc::new(bootstrap), chain.primes.len());
        }
        let rows = if layers.has_rows {
            source.targets[0].shape[0]
        } else {
            1
        };
        let bootstraps = limits::entries(&[
            rows.div_ceil(schedule.geometry.rows()),
            schedule.bootstraps(&layers),
        ]);
        check_count(schedule.bootstraps(&layers) as u64)?;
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
            layout: schedule.reply_layout(layers),
            error: schedule.sent.error,
            is_sanitised: source.statement.needs_sanitising(),
            is_noisy: true,
            blur: schedule.sent.blur,
            kept: None,
            watching: Watching {
                tests: tests.collect(),
                confinement: (settings.columns == 1 && bootstraps == 0)
                    .then(|| Arc::new(Isolated(network.clone())) as _),
                has_rows: layers.has_rows,
                measured_error: settings.measured_error,
                bootstraps,
                counted_values: settings.counted_values,
            },
        };
        let keys = schedule
            .keys
            .iter()
            .map(|(&purpose, &limbs)| Key::Levelled { purpose, limbs })
            .collect();
        let footprint = footprint(layers, schedule, &chain);
        source
            .limits
            .check_memory(footprint.kept.saturating_add(footprint.working))?;
        let rows = counted(schedule.geometry.rows() as u64, "row");
        let detail = format!("{rows} in each ciphertext");
        let mut outcome = Outcome::new(
            Type::Reply(reply),
            Checked {
                network,
                wiring: Arc::new(wiring),
            },
        );
        outcome.keys = keys;
        outcome.footprint = footprint;
        outcome.note.headline = Some((Method::Network, SUMMARY));
        outcome.note.detail = detail;
        Ok(outcome)
    }
}
