//! Makes the matrix of a result from the table of its root.

use std::f64::consts::SQRT_2;

use cipherblas_base::Result;
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::graph::View;
use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_formula::source::Target;
use cipherblas_ir::{KeptBits, Layout, Span};
use cipherblas_rlwe::readout::{Noise, Readout};
use serde::{Deserialize, Serialize};

use super::arrays::seen;
use super::placement::padded;
use crate::family::slots::{copy_of, folding};
use crate::method::Method;
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Block, Errors, Home, Live, Matrix, Meaning, Produced, Table, Type, mistyped};

pub(super) const SUMMARY: &str = "the formula runs step by step on thousands of values at a time";

#[derive(Serialize, Deserialize)]
pub struct Gather {
    pub target: usize,
}

/// The span of each axis of a `target`'s result, if `table` has its root. The client finds each entry once, and in its
/// usual place.
pub(super) fn result_spans(site: &Site, target: &Target, table: &Table) -> Result<Vec<Span>> {
    require(table.node == target.root.node)?;
    let shape = &target.shape;
    let mut spans = vec![Span::SINGLE; shape.len()];
    for (label, &span) in target.root.axes.iter().zip(&table.spans) {
        match *label {
            Some(label) => spans[label] = span,
            None => require(span == Span::SINGLE)?,
        }
    }
    require(
        spans
            .iter()
            .zip(shape)
            .all(|(span, &len)| span.free || span.is_whole(len)),
    )?;
    // The rows of kept data come in blocks even where their number is fixed.
    let has_fixed_rows = table.home.cut().is_some_and(|cut| !cut.is_free);
    let free = spans
        .iter()
        .position(|span| span.free)
        .filter(|_| !has_fixed_rows);
    require(
        site.free.is_empty() == free.is_none()
            && site.free.iter().all(|own| Some(own.result) == free),
    )?;
    Ok(spans)
}

/// How the client reads the `table` of a `target`'s root, and the noise in this many `terms` like it.
pub(super) fn readout(
    site: &Site,
    target: &Target,
    table: &Table,
    terms: f64,
) -> Result<(Readout, Noise)> {
    let ring = site.ring()?;
    let model = ring.model_at(table.depth);
    let graph = &site.source.graph;
    let root = &graph[&target.root];
    match (&table.errors, ring.plain_modulus) {
        (Errors::Real(errors), None) => {
            let [deviation, drift, keyed_drift, peak] = [
                &errors.noise,
                &errors.drift,
                &errors.keyed_drift,
                &root.norms,
            ]
            .map(|norms| norms.magnitude() * NORM_SLACK * terms);
            let scale = table.scale;
            let mut noise = Noise::new(deviation, drift, peak);
            // A deviation is that of a whole slot, which is √2 times that of an entry.
            noise.keyed += SQRT_2 * keyed_drift;
            if table.home == Home::Coefficients {
                noise.deviation /= SQRT_2;
                let float_share = model.float_share();
                return Ok((
                    Readout::Coefficients {
                        model,
                        scale,
                        gain: 1.0,
                        spread: 1.0,
                        float_share,
                        exact: false,
                    },
                    noise,
                ));
            }
            // Every other slot holds a copy of an entry. So does each spare row, unless it is one of kept data.
            let spare_rows = table.row_axis().map_or(0, |axis| 1 << axis);
            if (padded(&table.spans, root.shape()) | spare_rows) & !table.clean == 0 {
                noise.junk = 0.0;
            }
            Ok((Readout::RealSlots { model, scale }, noise))
        }
        (Errors::Exact(deviation), Some(plain_modulus)) => {
            let readout = Readout::ExactSlots {
                model,
                plain_modulus,
            };
            // Rounding a plain term into the ring adds less than 1 to a coefficient.
            let step = readout.scale() / terms;
            let largest = target.largest(graph) * NORM_SLACK * terms;
            require(largest < i64::MAX as f64 || site.source.is_fixed_point())?;
            // Two residues give each integer whose magnitude is under p₁·(p₂ − 1)/2.
            let peak = largest / ring.second_modulus.map_or(1, |prime| prime - 1) as f64;
            Ok((readout, Noise::new(deviation / step, 1.0 / step, peak)))
        }
        _ => Err(mistyped()),
    }
}

impl Operation for Gather {
    const NAME: &'static str = "gather";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [table] = arguments(args)?;
        let table = table.table()?;
        let target = site.source.targets.get(self.target).ok_or_else(mistyped)?;
        let shape = &target.shape;
        let spans = result_spans(site, target, table)?;
        let (readout, noise) = readout(site, target, table, 1.0)?;
        let copy = copy_of(&spans, shape, table.scale);
        let exact = readout.is_exact();
        let depth = table.depth;
        let kept_bits = Some(KeptBits::MOST);
        let matrix = Matrix {
            meaning: Meaning {
                target: self.target,
                folding: folding(shape.len(), spans.iter().position(|span| span.free)),
                factor: 1.0,
                rounding: site.source.graph[&target.root].rounding_error(),
            },
            layout: if table.home == Home::Coefficients {
                Layout::Packed {
                    copy,
                    exact,
                    depth,
                    kept_bits,
                }
            } else {
                Layout::Tensor {
                    copies: vec![copy],
                    exact,
                    depth,
                    kept_bits,
                }
            },
            readout,
            noise,
            defences: site.ring()?.defences,
            is_sanitised: false,
        };
        let gathering = Gathering {
            root: target.root.clone(),
            rank: shape.len(),
        };
        let mut outcome = Outcome::new(Type::Matrix(matrix), gathering);
        let tile = Vec::from_iter(spans.iter().map(|span| 1 << span.width));
        outcome.note.detail = format!(
            "result tiles of {}, {} rescalings deep",
            Shape(&tile),
            table.depth
        );
        outcome.note.headline = Some((Method::Tensor, SUMMARY));
        Ok(outcome)
    }
}

#[derive(Clone)]
struct Gathering {
    root: View,
    rank: usize,
}

impl Run for Gathering {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let block = Block {
            place: [at.pass, 0],
            ciphertexts: seen(&args[0], &self.root, self.rank)
                .iter()
                .cloned()
                .collect(),
        };
        Ok(Live::Blocks(vec![block]).into())
    }
}
