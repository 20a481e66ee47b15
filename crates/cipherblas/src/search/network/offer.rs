//! Turns a draft into an offer, and lists the geometries that drafts are made for.

use cipherblas_formula::interface::InputMap;
use cipherblas_ir::{self as ir, Layout, Parameters};
use cipherblas_program::network::Geometry;
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::network::{Network, footprint};

use super::cost::Prices;
use super::degrees::Approximation;
use super::design::Context;
use super::explanation::details;
use super::settings::Draft;
use crate::search::offer::{Finished, Offer};
use crate::search::ops::Task;
use crate::search::rates::Rates;

/// Those that are tried in a ring of this `degree`. Fewer rows in a ciphertext take less memory, and one column takes no
/// rotations.
pub(super) fn geometries(context: &Context, degree: usize) -> Vec<Geometry> {
    let one_row = Geometry {
        degree,
        columns: degree,
    };
    let filling = (degree / (context.groups(one_row) as usize).next_power_of_two()).max(1);
    let mut all = vec![1, filling, 4 * filling, 16 * filling, degree];
    all.retain(|&columns| 16 * columns >= filling && columns <= degree);
    all.dedup();
    all.retain(|&columns| columns < degree || filling >= degree / 64);
    all.into_iter()
        .map(|columns| Geometry { degree, columns })
        .collect()
}

/// The order of offers: first by the factor by which their memory passes its cap, which counts as at least 1, and then by cost.
pub(super) fn rank(task: Task, offer: &Offer) -> (f64, f64) {
    (
        (offer.memory as f64 / task.preferences.caps.memory.max(1) as f64).max(1.0),
        offer.cost,
    )
}

pub(super) fn offer(
    context: &Context,
    approximation: &Approximation,
    task: Task,
    draft: Draft,
) -> Offer {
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
        let kept = source.operand(map.operand).kept.as_ref();
        map.stored(kept.map_or_else(
            || schedule.input_layout(layers, layer),
            |kept| Layout::Kept(kept.holding.clone()),
        ))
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
    let [primes, special] = chain.integers();
    let kept = source.statement.operands.iter().find_map(|operand| {
        match &operand.kept.as_ref()?.parameters {
            Parameters::Primes { chain, special, .. } => Some([chain.clone(), special.clone()]),
            _ => None,
        }
    });
    let result = ir::Output {
        value: inputs.len(),
        layout: schedule.reply_layout(layers),
        folding: (&layers.folding(source.targets[0].shape.len())).into(),
        factor: 1.0,
    };
    let body = ir::Body {
        parameters: Parameters::Real {
            degree: chain.degree,
            chain: primes,
            special,
            kept,
        },
        free,
        ops: vec![Network(settings).on(Vec::from_iter(0..inputs.len()))],
        inputs,
        results: vec![result],
    };
    let memory = footprint(layers, &schedule, &chain);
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
