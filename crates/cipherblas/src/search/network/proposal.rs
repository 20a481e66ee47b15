//! The offers for a network: one for each of the two least rings that hold it, and one with bootstraps if that may be cheaper.

use std::sync::Arc;

use cipherblas_base::{Error, Result, Security};
use cipherblas_circuits::ckks::chebyshev::levels_of;
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::language::printable;
use cipherblas_formula::source::Source;
use cipherblas_formula::units::two_digits_up;
use cipherblas_passes::Problem;
use cipherblas_program::method::Method;
use cipherblas_program::network::{Geometry, Kind, Layers, Wiring, can_be_loaded};
use cipherblas_program::scheme::Scheme;

use super::bootstraps::with_bootstraps;
use super::degrees::{Approximation, approximate};
use super::design::{Bits, Context, Proofs};
use super::joints::{DEEP, joints, nonlinear_depth};
use super::offer::{geometries, offer, rank};
use super::precision::{finished, shared_out, sound};
use super::primes::Widths;
use super::ranges::ranges;
use super::sample::Sample;
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Offer, Verdict};
use crate::search::ops::Task;
use crate::search::rates::Rates;
use crate::search::rings::Budget;

const LARGEST_DEGREE: usize = 65536;
/// The rings that get an offer.
const MOST_RINGS: usize = 2;
/// An offer that costs more than this many times another is left out.
const MOST_FOR_SMALL_KEYS: f64 = 2.0;

/// Whether this method takes a problem of reals. Unless it is needed or named, that takes layers of weights with products
/// between them, a great depth, or kept data of unlimited depth.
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
    let statement = &source.statement;
    let suits = if statement.uses_kept_data() {
        let is_unlimited = statement
            .operands
            .iter()
            .flat_map(|operand| &operand.kept)
            .any(|kept| kept.holding.room.is_unlimited);
        source.graph.has_curves() || is_unlimited && statement.keep.is_none()
    } else {
        is_asked_for
            || nonlinear_depth(source) >= DEEP
            || Layers::new(source, &[]).is_ok_and(has_layers)
    };
    preferences.admits(Scheme::Ckks, Method::Network) && suits
}

/// Refuses kept data that a network cannot read, and a result that is to be kept.
fn check_kept(source: &Source) -> Result<()> {
    let statement = &source.statement;
    if statement.keep.is_some() {
        return Err(Error::Unsupported("a result that takes activations or bootstraps cannot be kept, since the client must check its ranges; drop --keep".into()));
    }
    let obstacle = |operand: &Declared| match &operand.kept {
        Some(kept) if !kept.holding.room.is_unlimited => {
            Some("has a limited depth. Storing it with --keep unlimited would have served")
        }
        Some(kept) if !can_be_loaded(kept) => Some(
            "does not lie in rows, as a stored table does. Ask about the table that it came from",
        ),
        Some(_) if operand.bounds.shape[0] > LARGEST_DEGREE => {
            Some("has over 65,536 rows. Ask about fewer of its parts at a time")
        }
        None if operand.encrypted => {
            Some("is not kept. Store it under the same key with --keep unlimited")
        }
        _ => None,
    };
    let mut operands = statement
        .operands
        .iter()
        .filter(|_| statement.uses_kept_data());
    match operands.find_map(|operand| Some((printable(&operand.name), obstacle(operand)?))) {
        Some((name, cause)) => Err(Error::Unsupported(format!(
            "this formula takes activations or bootstraps, and `{name}` {cause}"
        ))),
        None => Ok(()),
    }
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
    check_kept(source)?;
    let joints = joints(source);
    let layers = Layers::new(source, &joints)?;
    let wiring = Arc::new(Wiring::new(&source.graph, &layers)?);
    let sample = task
        .problem
        .sample
        .as_ref()
        .map(|data| Sample::new(source, &layers, &wiring, data))
        .transpose()?;
    let context = Context {
        source,
        ranges: ranges(source, &layers, &joints, sample.as_ref())?,
        joints,
        layers,
        wiring,
        sample,
        memory: task.preferences.caps.memory,
        rates: Rates::of(&task.preferences),
        tolerance,
        proofs: Proofs::default(),
    };
    // No scale suits a layer whose bound has overflowed.
    if !context
        .ranges
        .iter()
        .all(|range| range.verified.entry.is_finite())
    {
        return Err(Error::tolerance(tolerance, f64::INFINITY, String::new()));
    }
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

    let budgets = match Budget::insecure(task) {
        Some(budget) => vec![budget],
        None => Budget::all(task, LARGEST_DEGREE).collect(),
    };
    let largest = budgets[budgets.len() - 1];
    let mut offers = Vec::new();
    let mut refusal = None;
    let mut has_small_ring = false;
    for budget in budgets
        .into_iter()
        .filter(|_| !source.statement.uses_kept_data())
    {
        match in_ring(&context, &approximation, budget) {
            Ok(offer) => {
                has_small_ring |= budget.degree < largest.degree && offer.memory <= context.memory;
                offers.push((format!("network, N = {}", budget.degree), offer));
            }
            Err(error) => refusal = Some(error),
        }
        if offers.len() == MOST_RINGS {
            break;
        }
    }
    // A bootstrap needs the largest ring, where every layer costs more than in a smaller one.
    if !has_small_ring && task.preferences.security == Security::Bits128 {
        match with_bootstraps(&context, &approximation, largest) {
            Ok(offer) => offers.extend(offer.map(|offer| {
                (
                    format!("network, N = {}, with bootstraps", largest.degree),
                    offer,
                )
            })),
            Err(error) => refusal = Some(beyond_bootstraps(error)),
        }
    }
    if offers.is_empty() && refusal.is_none() {
        return Err(Error::Unsupported(
            "a bootstrap has 128 bits of security, and this formula needs one; drop --security"
                .into(),
        ));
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
    let candidate = |(label, offer)| Candidate {
        label,
        verdict: Verdict::Feasible(offer),
    };
    Ok(offers.into_iter().map(candidate).collect())
}

/// The refusal if the draft with bootstraps has failed with this `error`.
fn beyond_bootstraps(error: Error) -> Error {
    match error {
        Error::Tolerance { .. } => error,
        Error::Limit(cause) | Error::Invalid(cause) => Error::Limit(format!(
            "the network is too deep for one chain of primes, and its bootstraps cannot reach the precision that it needs: {cause}. \
             Raise the tolerance, or give a --sample with --measured-tolerance"
        )),
        other => other,
    }
}

/// The refusal for a network whose chain has these `widths`.
fn too_deep(widths: &Widths, levels: usize, most_bits: u32) -> Error {
    Error::Limit(format!(
        "the network is too deep: it needs {levels} multiplications in a row, with a modulus of at least {} bits before its keys \
         and witnesses take theirs, and the largest secure one has {most_bits}. Raise the tolerance, or allow bootstraps with --security 128",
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

    let mut drafts = Vec::new();
    let mut refusal = None;
    for geometry in geometries(context, degree) {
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
    drafts.sort_by(|(one, ..), (other, ..)| {
        rank(task, one)
            .partial_cmp(&rank(task, other))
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
