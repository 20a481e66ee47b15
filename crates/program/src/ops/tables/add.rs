//! Adds two tables.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Op, View};
use cipherblas_rlwe_matmul::bicyclic::Evaluator;
use serde::{Deserialize, Serialize};

use super::arrays::{broadcast, seen, table};
use super::placement::{self, Placement};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Live, Produced, Table, Type, mistyped};

/// Its arguments are the two terms of its node, in their order.
#[derive(Serialize, Deserialize)]
pub struct Add(pub Placement);

impl Operation for Add {
    const NAME: &'static str = "add";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let node = self.0.check(site)?;
        let Op::Add(terms) = &node.op else {
            return Err(mistyped());
        };
        let [left, right] = arguments(args)?;
        let left = self.0.read(&terms[0], left)?;
        let right = self.0.read(&terms[1], right)?;
        require(left.scale == right.scale)?;
        self.0.check_repeats(&terms[0], left)?;
        self.0.check_repeats(&terms[1], right)?;
        let home = left
            .home
            .joined(&right.home, &self.0.spans)
            .ok_or_else(mistyped)?;

        // Two terms may share their noise, so their errors add without squares.
        let errors = match (&left.errors, &right.errors) {
            (Errors::Real(one), Errors::Real(other)) => {
                let one = one.seen(&terms[0], node.shape());
                Errors::Real(one.plus(&other.seen(&terms[1], node.shape())))
            }
            (Errors::Exact(one), Errors::Exact(other)) => Errors::Exact(one + other),
            _ => return Err(mistyped()),
        };
        let sum = Table {
            node: self.0.node,
            spans: self.0.spans,
            clean: left.clean_labels(&terms[0]) & right.clean_labels(&terms[1]),
            depth: left.depth.max(right.depth),
            scale: left.scale,
            errors,
            home,
        };
        let addition = Addition {
            terms: terms.clone(),
            counts: sum.counts(),
        };
        placement::outcome(site, sum, addition)
    }
}

#[derive(Clone)]
struct Addition {
    terms: [View; 2],
    counts: Vec<usize>,
}

impl Run for Addition {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let evaluator = at.evaluator()?;
        let [left, right] =
            [0, 1].map(|side| seen(&args[side], &self.terms[side], self.counts.len()));
        let add =
            |place: &[usize]| evaluator.add(broadcast(&left, place), 1.0, broadcast(&right, place));
        Ok(Live::Table(table(&self.counts, add)?).into())
    }
}
