//! What `--explain` says of a network's layers.

use cipherblas_circuits::ckks::chebyshev::levels_of;
use cipherblas_formula::units::counted;
use cipherblas_program::network::{Kind, Moment};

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
        "{} in each ciphertext",
        counted(schedule.geometry.rows() as u64, "row")
    )];
    for (place, layer) in layers.all.iter().enumerate() {
        let range = &context.ranges[place];
        let what = match (&layer.kind, &approximation.design.polynomials[place]) {
            (Kind::Input(_), _) if schedule.stages[place].bootstrap.is_none() => continue,
            (Kind::Input(_), _) => format!("{} kept values", layer.width),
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
        let prices = Prices::new(chain, Rates::NONE);
        let milliseconds = |seconds: f64| 1e3 * context.groups(schedule.geometry) * seconds;
        let stage = &schedule.stages[place];
        let primes = format!("{} primes left", stage.facts.limbs);
        let own = milliseconds(prices.layer(layers, schedule, place));
        let Some(moment) = stage.moment() else {
            lines.push(format!("{what}; {primes}, {own:.0} ms"));
            continue;
        };
        lines.push(format!("{what}; {own:.0} ms"));
        let around = if moment == Moment::AroundGemm {
            " around that GEMM"
        } else {
            ""
        };
        let count = counted(
            schedule.geometry.ciphertexts(layer.span()) as u64,
            "bootstrap",
        );
        lines.push(format!(
            "{count}{around}; {primes}, {:.0} ms",
            milliseconds(prices.bootstraps(layers, schedule, place))
        ));
    }
    lines.join("\n        ")
}
