//! Plain tables that may have fewer rows than were declared, as the documents of a search do.

use cipherblas_base::{Error, Result};

use super::target::Target;
use crate::graph::Graph;

/// Plain operands whose rows each give one place along an axis of the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    pub operands: Vec<usize>,
    /// That of the result.
    pub axis: usize,
    /// The declared rows, which are the most.
    pub capacity: usize,
}

impl Index {
    /// That of a single result, along its last axis that has one. It has a matrix among its operands.
    pub(super) fn find(graph: &Graph, targets: &[Target]) -> Option<Self> {
        let [target] = targets else { return None };
        let along = |axis: usize| {
            // Two values that are equal at the declared shapes need not be at others.
            let operands = graph.listed_operands(&target.root, axis)?;
            let agrees = |value| graph.listed_operands(value, axis).as_ref() == Some(&operands);
            let is_matrix = |&operand: &usize| graph.operands()[operand].bounds.shape.len() == 2;
            let has_no_scales = target.exponents.get(axis).is_none_or(Vec::is_empty);
            let suits = agrees(&target.written) && agrees(&target.centred) && has_no_scales;
            (suits && operands.iter().any(is_matrix)).then(|| Self {
                operands,
                axis,
                capacity: target.shape[axis],
            })
        };
        (0..target.shape.len()).rev().find_map(along)
    }

    /// The rows that its operands have, if they agree.
    pub(crate) fn count(&self, graph: &Graph, rows: impl Fn(usize) -> usize) -> Result<usize> {
        let first = self.operands[0];
        let Some(&other) = self
            .operands
            .iter()
            .find(|&&other| rows(other) != rows(first))
        else {
            return Ok(rows(first));
        };
        let name = |operand: usize| &graph.operands()[operand].name;
        Err(Error::Invalid(format!(
            "shape mismatch: `{}` has {} rows and `{}` has {}, but they meet row by row",
            name(first),
            rows(first),
            name(other),
            rows(other)
        )))
    }
}
