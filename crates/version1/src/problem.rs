//! What the server of a version 1 plan computes, and what its client does around that.

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::{Exponents, FreeAxis, Op, View};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::scales::Scales;
use cipherblas_formula::source::scale_span;
use cipherblas_formula::statement::Statement;

use crate::graph::Graph;
use crate::language::read;
use crate::stored;

/// Scales are not used if they raise the bound on the largest entry by more than this.
const SCALES_OVERHEAD: f64 = 256.0;

pub(crate) struct Problem {
    pub(crate) statement: Statement,
    pub(crate) graph: Graph,
    pub(crate) shape: Vec<usize>,
    pub(crate) written: View,
    /// The powers of two that the client multiplies by, and the value without them.
    pub(crate) exponents: Exponents,
    pub(crate) levelled: View,
    /// In fixed point, what the integer 1 stands for, and the unit of each rounding.
    pub(crate) fixed_point: Option<(f64, Vec<f64>)>,
    pub(crate) root: View,
    pub(crate) free: Vec<FreeAxis>,
    /// The node of each encrypted operand, in their order.
    pub(crate) inputs: Vec<usize>,
}

/// The error for a step that only a forged plan has.
pub(crate) fn unsuited() -> Error {
    Error::Invalid("a step does not compute the plan's formula".into())
}

impl Problem {
    pub(crate) fn new(stored: &stored::Statement, limits: Limits) -> Result<Self> {
        let statement = Statement::from(stored);
        statement.check_operands(limits)?;
        let (mut graph, written, shape) = read(&statement, limits)?;
        let (levelled, exponents) = computed(&statement, &mut graph, &written, shape.len());
        let mut root = levelled.clone();
        let mut fixed_point = None;
        if let Some(level) = stored.level {
            let (fixed, units) = graph.fixed_point(&root, level).ok_or_else(unsuited)?;
            root = graph.folded(&fixed.view);
            fixed_point = Some((fixed.unit, units));
        }
        let free = graph.free_axes(&root, shape.len(), |operand, axis| {
            let scales = statement.operands[operand].bounds.scales.as_ref();
            scales.is_some_and(|scales| scales.axis == axis)
        });
        let mut inputs = graph.reached(root.node);
        inputs.retain(|&node| graph[node].encrypted && graph[node].op.reads().is_empty());
        inputs.sort_by_key(|&node| operand_of(&graph, node));
        Ok(Self {
            statement,
            graph,
            shape,
            written,
            exponents,
            levelled,
            fixed_point,
            root,
            free,
            inputs,
        })
    }

    /// Whether the server computes integers with no error.
    pub(crate) fn is_exact(&self) -> bool {
        self.statement.tolerance.is_none() || self.fixed_point.is_some()
    }
}

pub(crate) fn operand_of(graph: &Graph, node: usize) -> Option<usize> {
    match graph[node].op {
        Op::Operand(operand, _) => Some(operand),
        _ => None,
    }
}

/// What the server computes, and the exponents that make `value` of it. Scales are used if some entry
/// gains by them.
fn computed(
    statement: &Statement,
    graph: &mut Graph,
    value: &View,
    rank: usize,
) -> (View, Exponents) {
    let has_scales = |operand: &Declared| operand.encrypted && operand.bounds.scales.is_some();
    let applies = statement.tolerance.is_some() && statement.operands.iter().any(has_scales);
    let levelled =
        applies.then(|| graph.levelled(value, rank, &common_scales(&statement.operands)));
    let gains = |(view, exponents): &(View, Exponents)| {
        let ratio = graph[view].magnitude() / graph[value].magnitude();
        let [least, most] = scale_span(exponents);
        least * ratio < 0.5 && most * ratio <= SCALES_OVERHEAD
    };
    let unscaled = || (value.clone(), vec![Vec::new(); rank]);
    let (root, exponents) = levelled.flatten().filter(gains).unwrap_or_else(unscaled);
    (graph.folded(&root), exponents)
}

/// Encrypted tables with as many lines share the largest of their scales.
fn common_scales(operands: &[Declared]) -> Vec<Option<Scales>> {
    let encrypted = operands.iter().filter(|operand| operand.encrypted);
    let secret = Vec::from_iter(encrypted.filter_map(|operand| operand.bounds.scales.as_ref()));
    let common = |operand: &Declared| {
        let mut scales = operand.bounds.scales.clone()?;
        for other in &secret {
            if operand.encrypted && other.exponents.len() == scales.exponents.len() {
                for (own, &theirs) in scales.exponents.iter_mut().zip(&other.exponents) {
                    *own = theirs.max(*own);
                }
            }
        }
        Some(scales)
    };
    operands.iter().map(common).collect()
}
