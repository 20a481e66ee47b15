//! Multiplies a table by an integer.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Op, View};
use serde::{Deserialize, Serialize};

use super::arrays::map;
use super::placement::{self, Placement, secret_and_plain};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Live, Produced, Table, Type, mistyped};

/// Its node is that of its argument, which then only gets another scale, or else the product of that
/// with a number. Whatever of the number is not in `by` goes into the scale.
#[derive(Serialize, Deserialize)]
pub struct Scale {
    pub placement: Placement,
    pub by: f64,
    /// That of its value.
    pub scale: f64,
}

impl Operation for Scale {
    const NAME: &'static str = "scale";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let Self {
            placement,
            by,
            scale,
        } = self;
        let [arg] = arguments(args)?;
        let graph = &site.source.graph;
        let node = graph.nodes().get(placement.node).ok_or_else(mistyped)?;
        let (from, gain) = if arg.table()?.node == placement.node {
            require(placement.spans.len() == node.rank)?;
            (View::whole(placement.node, node.rank), 1.0)
        } else {
            placement.check(site)?;
            let Op::Product(sides) = &node.op else {
                return Err(mistyped());
            };
            let [secret, number] = secret_and_plain(site, sides)?;
            require(node.summed() == 0)?;
            (secret.clone(), graph[number].number().ok_or_else(mistyped)?)
        };
        let table = placement.read(&from, arg)?;
        require(by.is_finite() && by.fract() == 0.0)?;

        let is_exact = by == gain && scale == table.scale;
        let errors = match &table.errors {
            Errors::Real(errors) => {
                // The share by which the value misses its node, with the roundings in computing that.
                let missed = (by / gain * (table.scale / scale) - 1.0).abs() + 2.0 * f64::EPSILON;
                let missed = if is_exact { 0.0 } else { missed };
                require(missed.is_finite())?;
                let growth = gain.abs() * (1.0 + missed);
                let mut errors = errors
                    .seen(&from, node.shape())
                    .map(|norms| norms.times(growth));
                errors.drift = errors.drift.plus(&node.norms.times(missed));
                Errors::Real(errors)
            }
            Errors::Exact(deviation) => {
                require(is_exact)?;
                Errors::Exact(deviation * by.abs())
            }
        };
        let product = Table {
            node: placement.node,
            spans: placement.spans,
            clean: table.clean_labels(&from),
            depth: table.depth,
            scale,
            errors,
            home: table.home.clone(),
        };
        let counts = product.counts();
        placement::outcome(site, product, Scaling { from, counts, by })
    }
}

#[derive(Clone)]
struct Scaling {
    from: View,
    counts: Vec<usize>,
    by: f64,
}

impl Run for Scaling {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        map(&args[0], &self.from, &self.counts, &|own, _| {
            Ok(own.times_integer(self.by))
        })
    }
}
