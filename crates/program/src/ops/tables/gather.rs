//! Makes the matrix of a result from the table of its root.

use std::f64::consts::SQRT_2;

use cipherblas_base::Result;
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::graph::View;
use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_ir::{KeptBits, Layout, Span};
use cipherblas_rlwe::readout::{Noise, Readout};
use serde::{Deserialize, Serialize};

use super::arrays::seen;
use super::expand::{copy_of, folding};
use super::placement::padded;
use crate::method::Method;
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Block, Errors, Live, Matrix, Meaning, Produced, Type, mistyped};

const SUMMARY: &str = "the formula runs step by step on thousands of values at a time";

#[derive(Serialize, Deserialize)]
pub struct Gather {
    pub target: usize,
}

impl Operation for Gather {
    const NAME: &'static str = "gather";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [table] = arguments(args)?;
        let table = table.table()?;
        let graph = &site.source.graph;
        let target = site.source.targets.get(self.target).ok_or_else(mistyped)?;
        require(table.node == target.root.node)?;

        // The client finds each entry once, and in its usual place.
        let shape = &target.shape;
        let free = site.free.first().map(|free| free.result);
        require(site.free.iter().all(|own| Some(own.result) == free))?;
        let mut spans = vec![Span::SINGLE; shape.len()];
        for (label, &span) in target.root.axes.iter().zip(&table.spans) {
            match *label {
                Some(label) => spans[label] = span,
                None => require(span == Span::SINGLE)?,
            }
        }
        for (axis, span) in spans.iter().enumerate() {
            require(span.free == (Some(axis) == free))?;
            require(span.free || *span == Span::new(shape[axis], span.shift, span.width))?;
        }

        let ring = site.ring()?;
        let model = ring.model_at(table.depth);
        let root = &graph[&target.root];
        let (readout, noise) = match (&table.errors, ring.plain_modulus) {
            (Errors::Real(errors), None) => {
                let [deviation, drift, peak] = [&errors.noise, &errors.drift, &root.norms]
                    .map(|norms| norms.magnitude() * NORM_SLACK);
                let mut noise = Noise::new(deviation, drift, peak);
                // A deviation is that of a whole slot, which is √2 times that of an entry.
                noise.keyed += SQRT_2 * errors.keyed_drift.magnitude() * NORM_SLACK;
                // Every other slot holds a copy of an entry, and so does each spare row.
                if padded(&table.spans, root.shape()) & !table.clean == 0 {
                    noise.junk = 0.0;
                }
                let scale = table.scale;
                (Readout::RealSlots { model, scale }, noise)
            }
            (Errors::Exact(deviation), Some(plain_modulus)) => {
                let readout = Readout::ExactSlots {
                    model,
                    plain_modulus,
                };
                // Rounding a plain term into the ring adds less than 1 to a coefficient.
                let step = readout.scale();
                let largest = target.largest(graph) * NORM_SLACK;
                require(largest < i64::MAX as f64 || site.source.is_fixed_point())?;
                // Two residues give each integer whose magnitude is under p₁·(p₂ − 1)/2.
                let peak = largest / ring.second_modulus.map_or(1, |prime| prime - 1) as f64;
                (readout, Noise::new(deviation / step, 1.0 / step, peak))
            }
            _ => return Err(mistyped()),
        };
        let matrix = Matrix {
            meaning: Meaning {
                target: self.target,
                folding: folding(shape.len(), free),
                factor: 1.0,
                rounding: root.rounding_error(),
            },
            layout: Layout::Tensor {
                copies: vec![copy_of(&spans, shape, table.scale)],
                exact: readout.is_exact(),
                depth: table.depth,
                kept_bits: Some(KeptBits::MOST),
            },
            readout,
            noise,
            defences: ring.defences,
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
