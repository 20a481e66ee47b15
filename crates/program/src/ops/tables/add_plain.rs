//! Adds a plain term to a table.

use cipherblas_base::Result;
use cipherblas_formula::graph::arrays::aligned;
use cipherblas_formula::graph::{Labels, Op, View};
use cipherblas_rlwe::slots::Plaintext;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use super::arrays::{broadcast, map};
use super::noise::plain_factor;
use super::placement::{self, Placement, check_encoded, check_plain, secret_and_plain};
use super::plain::{Encoded, Plain};
use crate::operation::{Evaluation, Operation, Outcome, Prepare, Run, Setup, Site, arguments};
use crate::value::{Errors, Home, Live, Produced, Table, Type, mistyped};

#[derive(Serialize, Deserialize)]
pub struct AddPlain {
    pub placement: Placement,
    /// Labels beside the plain term's own along which its padding holds zeros.
    pub padded: Labels,
}

impl Operation for AddPlain {
    const NAME: &'static str = "add-plain";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let placement = self.placement;
        let node = placement.check(site)?;
        let Op::Add(terms) = &node.op else {
            return Err(mistyped());
        };
        let [secret, term] = secret_and_plain(site, terms)?;
        let [table] = arguments(args)?;
        let table = placement.read(secret, table)?;
        let labels = term.labels() | self.padded;
        placement.check_repeats(secret, table)?;
        check_plain(&placement.spans, labels, &table.home)?;
        check_encoded(site, &site.source.graph[term])?;
        let plain = Plain {
            view: Some(term.clone()),
            labels,
            lens: node.lens.clone(),
            spans: placement.spans.clone(),
            scale: table.scale,
            is_scalar: false,
            is_exact: false,
            is_identity: false,
            is_packed: table.home == Home::Coefficients,
        };

        let ring = site.ring()?;
        let model = ring.model_at(0);
        let errors = match &table.errors {
            Errors::Real(errors) => {
                let own = plain_factor(&site.source.graph, &model, &plain);
                let errors = errors.seen(secret, node.shape());
                Errors::Real(errors.plus(&own.errors.seen(&own.axes, node.shape())))
            }
            Errors::Exact(deviation) => Errors::Exact(deviation + model.bfv_encoding()),
        };
        let sum = Table {
            node: placement.node,
            spans: placement.spans,
            clean: table.clean_labels(secret) & labels,
            depth: table.depth,
            scale: table.scale,
            errors,
            home: table.home.clone(),
        };
        let kept = plain.places() * (ring.limb_bytes() + 8.0);
        let addition = Addition {
            secret: secret.clone(),
            counts: sum.counts(),
            plain,
        };
        let mut outcome = placement::outcome(site, sum, addition)?;
        outcome.footprint.kept = kept as u64;
        Ok(outcome)
    }
}

#[derive(Clone)]
struct Addition {
    secret: View,
    counts: Vec<usize>,
    plain: Plain,
}

impl Prepare for Addition {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(Box::new(PreparedAddition {
            terms: self.plain.terms(setup)?,
            addition: self.clone(),
        }))
    }
}

struct PreparedAddition {
    addition: Addition,
    terms: Encoded<ArrayD<Plaintext>>,
}

impl Run for PreparedAddition {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let Addition {
            secret,
            counts,
            plain,
        } = &self.addition;
        let terms = plain.terms_of_block(&self.terms, at)?;
        let terms = aligned(terms.view(), &plain.axes(), 0..counts.len());
        map(&args[0], secret, counts, &|own, place| {
            own.add_plain(broadcast(&terms, place))
        })
    }
}
