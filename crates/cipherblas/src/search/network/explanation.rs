//! What `--explain` says of a network's layers.

use cipherblas_program::network::{Kind, levels_of};

use super::cost::Prices;
use super::degrees::Approximation;
use super::design::Context;
use super::ranges::Watched;
use super::settings::Draft;
use crate::search::rates::Rates;

/// A line for each layer.
pub(super) fn details(context: &Context, approximation: &Approximation, draft: &Draft) -> String {
    let Draft {
        chain, schedule, ..
    } = draft;
    let layers = &context.layers;
    let mut lines = vec![format!(
        "{} rows in each ciphertext",
        schedule.geometry.rows()
    )];
    for (place, layer) in layers.all.iter().enumerate() {
        let range = &context.ranges[place];
        let what = match (&layer.kind, &approximation.design.polynomials[place]) {
            (Kind::Input(_), _) => continue,
            (Kind::Map(_), _) => {
                let bounds = match range.watched {
                    Some(Watched::Entries([low, high])) => format!("watched in {low:?}..{high:?}"),
                    Some(Watched::Norm(norm)) => format!("watched for a norm up to {norm:?}"),
                    None => format!("proved within ±{:.1e}", range.verified.entry),
                };
                let streamed = if schedule.run_of(place).is_some() {
                    " in a stream"
                } else {
                    ""
                };
                format!("weights to {} values{streamed}, {bounds}", layer.width)
            }
            (_, Some(polynomial)) => format!(
                "{}: degree {} in {} levels, {:.0}% of the tolerance",
                layers.name(place),
                polynomial.degree(),
                levels_of(polynomial.degree()),
                100.0 * approximation.parts[place] / context.tolerance
            ),
            (_, None) => format!("{}: 1 level", layers.name(place)),
        };
        let seconds = context.groups(schedule.geometry)
            * Prices::new(chain, Rates::NONE).layer(layers, schedule, place);
        lines.push(format!(
            "{what}; {} primes left, {:.0} ms",
            schedule.stages[place].facts.limbs,
            1e3 * seconds
        ));
    }
    lines.join("\n        ")
}
