//! The offers for a network: one for each of the two least rings that hold it.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::interface::InputMap;
use cipherblas_formula::units::two_digits_up;
use cipherblas_ir::{self as ir, Parameters};
use cipherblas_passes::Problem;
use cipherblas_program::defences;
use cipherblas_program::method::Method;
use cipherblas_program::network::{Geometry, Kind, Layers, Wiring, levels_of};
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::network::{Network, footprint};
use cipherblas_program::scheme::Scheme;

use super::cost::Prices;
use super::degrees::{Approximation, approximate};
use super::design::{Bits, Context, Proofs};
use super::explanation::details;
use super::precision::{finished, shared_out, sound};
use super::primes::Widths;
use super::ranges::ranges;
use super::sample::Sample;
use super::settings::Draft;
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Finished, Offer, Verdict};
use crate::search::ops::Task;
use crate::search::rates::Rates;
use crate::search::rings::Budget;

const LARGEST_DEGREE: usize = 65536;
/// The rings that get an offer.
const MOST_RINGS: usize = 2;
/// An offer that costs more than this many times another is left out.
const MOST_FOR_SMALL_KEYS: f64 = 2.0;

/// Whether this method takes a problem of reals. Unless it is needed or named, that takes layers of weights with products
/// between them.
pub(crate) fn is_network(problem: &Problem, preferences: &Preferences) -> bool {
    let source = &problem.source;
    let is_asked_for = source.graph.has_curves() || preferences.method == Some(Method::Network);
    let has_layers = |layers: Layers| {
        let reads_a_product = |kind: &Kind| {
            matches!(kind, Kind::Map(_))
                && kind
                    .reads()
                    .iter()
                    .any(|&read| matches!(layers.all[read].kind, Kind::Product(_)))
        };
        let starts_with_weights = layers
            .readers(0)
            .all(|(_, reader)| matches!(reader.kind, Kind::Map(_)) && reader.width > 1);
        layers.has_rows
            && starts_with_weights
            && layers.all.iter().any(|layer| reads_a_product(&layer.kind))
    };
    preferences.admits(Scheme::Ckks, Method::Network)
        && !source.statement.uses_kept_data()
        && (is_asked_for || Layers::new(source).is_ok_and(has_layers))
}

pub(in crate::search) fn propose(task: Task) -> Vec<Candidate> {
    let Some(tolerance) = task
        .tolerance
        .filter(|_| is_network(task.problem, &task.preferences))
    else {
        return Vec::new();
    };
    offers(task, tolerance).unwrap_or_else(|error| {
        let verdict = match error {
            Error::Tolerance { best, .. } if !task.problem.needs_a_network() => {
                Verdict::Inaccurate { best }
            }
            Error::Tolerance { best, .. } => Verdict::Refused(too_precise(task, best)),
            other => Verdict::Refused(other),
        };
        vec![Candidate {
            label: "network".into(),
            verdict,
        }]
    })
}

/// The refusal if the op cannot get below this `best` error.
fn too_precise(task: Task, best: f64) -> Error {
    let source = &task.problem.source;
    let statement = &source.statement;
    let advice = match (statement.is_sampled, statement.is_measured) {
        (false, _) => {
            "A --sample lets the plan watch narrower ranges, and --measured-tolerance then asks far less than a promise"
        }
        (true, false) => "--measured-tolerance asks far less than a promise",
        (true, true) => "Its polynomials can have no higher degree",
    };
    // The polynomials take only a share of a tolerance.
    let best = source.error_budget(0, 1.0, 0.0).of_result(best / 0.8);
    if best < 1e50 {
        Error::tolerance(
            statement.tolerance.unwrap_or(0.0),
            two_digits_up(best),
            advice.into(),
        )
    } else {
        Error::Limit(format!(
            "no error can be promised for this network. {advice}"
        ))
    }
}

fn offers(task: Task, tolerance: f64) -> Result<Vec<Candidate>> {
    let source = &task.problem.source;
    let layers = Layers::new(source)?;
    let wiring = Arc::new(Wiring::new(&source.graph, &layers)?);
    let sample = task
        .problem
        .sample
        .as_ref()
        .map(|data| Sample::new(source, &layers, &wiring, data))
        .transpose()?;
    let context = Context {
        source,
        ranges: ranges(source, &layers, sample.as_ref())?,
        layers,
        wiring,
        sample,
        defences: defences::of_source(source),
        rates: Rates::of(&task.preferences),
        tolerance,
        proofs: Proofs::default(),
    };
    let approximation = match approximate(&context) {
        Err(Error::Invalid(_) | Error::Limit(_)) => {
            return Err(Error::tolerance(tolerance, f64::INFINITY, String::new()));
        }
        other => other?,
    };
    if approximation.error > tolerance {
        return Err(Error::tolerance(
            tolerance,
            approximation.error,
            String::new(),
        ));
    }

    let mut offers = Vec::new();
    let mut refusal = None;
    for budget in Budget::all(task, LARGEST_DEGREE) {
        match in_ring(&context, &approximation, budget) {
            Ok(offer) => offers.push((budget.degree, offer)),
            Err(error) => refusal = Some(error),
        }
        if offers.len() == MOST_RINGS {
            break;
        }
    }
    if let Some(refusal) = refusal.filter(|_| offers.is_empty()) {
        return Err(refusal);
    }
    // The default cap on keys is only a preference, and small keys are not worth a far slower network.
    if !task.preferences.caps_keys {
        let fitting = offers
            .iter()
            .filter(|(_, offer)| offer.memory <= task.preferences.caps.memory);
        let least = fitting
            .map(|(_, offer)| offer.cost)
            .fold(f64::INFINITY, f64::min);
        offers.retain(|(_, offer)| offer.cost <= MOST_FOR_SMALL_KEYS * least);
    }
    let candidate = |(degree, offer)| Candidate {
        label: format!("network, N = {degree}"),
        verdict: Verdict::Feasible(offer),
    };
    Ok(offers.into_iter().map(candidate).collect())
}

/// The refusal for a network whose chain has these `widths`.
fn too_deep(widths: &Widths, levels: usize, most_bits: u32) -> Error {
    Error::Limit(format!(
        "the network is too deep: it needs {levels} multiplications in a row, with a modulus of at least {} bits before its keys \
         and witnesses take theirs, and the largest secure one has {most_bits}. Raise the tolerance, or split the network",
        widths.bits()
    ))
}

/// The multiplications in a row.
fn depth(context: &Context, approximation: &Approximation) -> usize {
    let mut depths = Vec::<usize>::new();
    for (layer, polynomial) in context
        .layers
        .all
        .iter()
        .zip(&approximation.design.polynomials)
    {
        let own = polynomial.as_ref().map_or(1, |own| levels_of(own.degree()));
        depths.push(
            layer
                .kind
                .reads()
                .iter()
                .map(|&read| depths[read] + own)
                .max()
                .unwrap_or(0),
        );
    }
    depths[depths.len() - 1]
}

/// The cheapest offer in one ring.
fn in_ring(context: &Context, approximation: &Approximation, budget: Budget) -> Result<Offer> {
    let Budget {
        degree,
        most_bits,
        task,
    } = budget;
    let levels = depth(context, approximation);
    let one_row = Geometry {
        degree,
        columns: degree,
    };
    // Even the least precision may not fit, which is quick to see.
    let mut coarsest = approximation.design.clone();
    coarsest.bits.fill(Bits::least(degree));
    let least = Widths::new(context, &coarsest, one_row);
    if least.bits() > most_bits {
        return Err(too_deep(&least, levels, most_bits));
    }

    // Fewer rows in a ciphertext take less memory, and one column takes no rotations.
    let filling = (degree / (context.groups(one_row) as usize).next_power_of_two()).max(1);
    let mut all = Vec::from_iter(
        [1, filling, 4 * filling, 16 * filling, degree]
            .into_iter()
            .filter(|&columns| 16 * columns >= filling && columns <= degree),
    );
    all.dedup();
    all.retain(|&columns| columns < degree || filling >= degree / 64);
    let mut drafts = Vec::new();
    let mut refusal = None;
    for geometry in all.into_iter().map(|columns| Geometry { degree, columns }) {
        let mut design = shared_out(context, approximation, geometry)?;
        match sound(context, &mut design, geometry, most_bits) {
            Ok(draft) => {
                drafts.push((offer(context, approximation, task, draft), design, geometry))
            }
            Err(Error::Limit(_)) => {
                refusal = Some(too_deep(
                    &Widths::new(context, &design, geometry),
                    levels,
                    most_bits,
                ))
            }
            Err(other) => refusal = Some(other),
        }
    }
    let rank = |offer: &Offer| (offer.memory.max(task.preferences.caps.memory), offer.cost);
    drafts.sort_by(|(one, ..), (other, ..)| {
        rank(one)
            .partial_cmp(&rank(other))
            .expect("costs are numbers")
    });
    for (_, design, geometry) in drafts {
        match finished(context, design.clone(), geometry, most_bits) {
            Ok(draft) => return Ok(offer(context, approximation, task, draft)),
            Err(Error::Limit(_)) => {
                refusal = Some(too_deep(
                    &Widths::new(context, &design, geometry),
                    levels,
                    most_bits,
                ))
            }
            Err(other) => refusal = Some(other),
        }
    }
    Err(refusal.expect("some geometry has been tried"))
}

fn offer(context: &Context, approximation: &Approximation, task: Task, draft: Draft) -> Offer {
    let Context { source, layers, .. } = context;
    let details = details(context, approximation, &draft);
    let Draft {
        chain,
        settings,
        schedule,
    } = draft;
    let input = |(layer, node): (usize, usize)| {
        let map = InputMap::new(&source.graph, node, layers.folding(source.graph[node].rank))
            .expect("the node is an input");
        map.stored(schedule.input_layout(layer))
    };
    let inputs = Vec::from_iter(layers.inputs().enumerate().map(input));
    let mut free = Vec::from_iter(
        source
            .free
            .iter()
            .filter(|free| layers.has_rows && free.axis == 0 && free.result == 0)
            .map(Into::into),
    );
    free.truncate(if free.len() == inputs.len() {
        usize::MAX
    } else {
        0
    });
    let [primes, special] =
        [&chain.primes, &chain.special].map(|own| own.iter().map(|&prime| prime as u64).collect());
    let result = ir::Output {
        value: inputs.len(),
        layout: schedule.reply_layout(),
        folding: (&layers.folding(source.targets[0].shape.len())).into(),
        factor: 1.0,
    };
    let body = ir::Body {
        parameters: Parameters::Real {
            degree: chain.degree,
            chain: primes,
            special,
        },
        free,
        ops: vec![Network(settings).on(Vec::from_iter(0..inputs.len()))],
        inputs,
        results: vec![result],
    };
    let memory = footprint(layers, &schedule, chain.special.len());
    let cost = |rates| {
        Prices::new(&chain, rates).request(
            layers,
            &schedule,
            context.groups(schedule.geometry),
            !source.statement.public_encryption,
        )
    };
    Offer::new(
        Finished { body, details },
        memory.kept + memory.working,
        Rates::of(&task.preferences),
        cost,
    )
}
