//! Running totals, to which one plan adds again and again.
//!
//! The formula is a sum such as `total + x @ w`. An operand that is only added can be set to zero, and its value added to
//! the result afterwards. So the server computes each step from zero, and a total of k steps has k times the bounds and
//! the errors of one.

use cipherblas_base::{Error, Result, limits};

use super::checked::Source;
use crate::graph::{Graph, Op, View};

/// The terms that `value` adds up.
fn terms(graph: &Graph, value: &View) -> Vec<View> {
    let mut open = vec![value.clone()];
    let mut terms = Vec::new();
    while let Some(term) = open.pop() {
        match &graph[&term].op {
            // A graph shares its nodes, so a sum may have far more terms than the graph has nodes.
            Op::Add(sides) if terms.len() + open.len() < limits::FORMULA_DEPTH as usize => {
                open.extend(sides.iter().rev().map(|side| side.within(&term.axes)));
            }
            _ => terms.push(term),
        }
    }
    terms
}

/// The encrypted operands that `value` only adds, once each and entry by entry.
pub(super) fn summands(graph: &Graph, value: &View) -> Vec<usize> {
    let terms = terms(graph, value);
    let summand = |term: &View| {
        let node = &graph[term];
        let Op::Operand(operand, _) = node.op else {
            return None;
        };
        let is_in_place =
            |(axis, label): (usize, &Option<usize>)| label.is_none_or(|label| label == axis);
        let is_whole =
            term.labels() == value.labels() && term.axes.iter().enumerate().all(is_in_place);
        let uses = terms
            .iter()
            .filter(|other| graph.reached(other.node).contains(&term.node));
        (node.encrypted && is_whole && terms.len() > 1 && uses.count() == 1).then_some(operand)
    };
    terms.iter().filter_map(summand).collect()
}

impl Source {
    /// In a plan for a running total, the operands that can take that total.
    pub fn summands(&self) -> Vec<usize> {
        match (&self.targets[..], self.statement.terms()) {
            ([target], Some(_)) => summands(&self.graph, &target.written),
            _ => Vec::new(),
        }
    }

    /// Refuses a running total whose formula does not add to an operand.
    pub(super) fn check_total(&self) -> Result<()> {
        let Some(terms) = self.statement.terms() else {
            return Ok(());
        };
        limits::check("the number of terms", terms, limits::TERMS)?;
        let may_be_zero = |&operand: &usize| {
            let [low, high] = self.operand(operand).bounds.range;
            low <= 0.0 && 0.0 <= high
        };
        let summands = self.summands();
        if terms == 0 || summands.is_empty() || !summands.iter().all(may_be_zero) {
            return Err(Error::Invalid(
                "a running total needs at least one term, and a formula that adds to an encrypted operand of the result's \
                 shape, as `total + x` or `total + x @ w` does".into(),
            ));
        }
        Ok(())
    }
}
