//! The question that a plan answers: a formula, its operands' bounds, and the accuracy.

use cipherblas_base::limits;
use serde::{Deserialize, Serialize};

use crate::bounds::{Bounds, NORM_SLACK, check_size};
use crate::formula::{Formula, printable};
use crate::graph::{Exponents, Graph, Op, View};
use crate::interface::{Folding, Intake, Interface};
use crate::planner::check_memory;
use crate::product::Product;
use crate::scales::{Scales, power_of_two};
use crate::{Error, Result};

/// Up to here, the roundings in plain parts stay inside the slack of every norm.
const MOST_ROUNDINGS: f64 = (1u64 << 31) as f64;
/// Scales are not used if they raise the bound on the largest entry by more than this.
const SCALES_OVERHEAD: f64 = 256.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) encrypted: bool,
    pub(crate) bounds: Bounds,
}

/// A problem as a plan file states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Statement {
    pub(crate) formula: String,
    pub(crate) operands: Vec<Declared>,
    /// `None` for exact integers.
    pub(crate) tolerance: Option<f64>,
    pub(crate) public_encryption: bool,
}

impl Statement {
    /// Checks the operands and the formula, and gives its graph, its value and its shape.
    pub(crate) fn read(&self) -> Result<(Graph, View, Vec<usize>)> {
        let (formula, operands) = (Formula::parse(&self.formula)?, &self.operands);
        limits::check("the number of operands", operands.len() as u64, limits::FORMULA_BYTES)?;
        for (index, operand) in operands.iter().enumerate() {
            let name = printable(&operand.name);
            if operands[..index].iter().any(|earlier| earlier.name == operand.name) {
                return Err(Error::Invalid(format!("`{name}` is given twice")));
            }
            operand.bounds.validate(&name)?;
        }
        formula.read(operands)
    }

    /// The scales to compute with. Encrypted tables with as many lines share the largest of
    /// theirs, so that parts of one table can be added.
    fn common_scales(&self) -> Vec<Option<Scales>> {
        let secret = self.operands.iter().filter(|operand| operand.encrypted);
        let secret: Vec<_> = secret.filter_map(|operand| operand.bounds.scales.as_ref()).collect();
        let common = |operand: &Declared| {
            let (mut scales, len) =
                operand.bounds.scales.clone().map(|of| (of.clone(), of.exponents.len()))?;
            for other in secret.iter().filter(|of| operand.encrypted && of.exponents.len() == len) {
                scales
                    .exponents
                    .iter_mut()
                    .zip(&other.exponents)
                    .for_each(|(own, &of)| *own = of.max(*own));
            }
            Some(scales)
        };
        self.operands.iter().map(common).collect()
    }
}

/// How the error of a step becomes that of the result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Errors {
    /// What the client multiplies by, at most.
    pub(crate) factor: f64,
    /// What computing the plain parts in `f64` adds, before that.
    pub(crate) rounding: f64,
}

impl Errors {
    pub(crate) fn of_result(self, step: f64) -> f64 {
        (step + self.rounding) * self.factor
    }

    /// What a step may have, for a result within `tolerance`. It is positive.
    pub(crate) fn allowed(self, tolerance: f64) -> f64 {
        let share = (tolerance / self.factor).min(f64::MAX) * (1.0 - 4.0 * f64::EPSILON);
        (share - self.rounding).max(f64::MIN_POSITIVE)
    }
}

/// A statement that has been checked and understood.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) statement: Statement,
    pub(crate) graph: Graph,
    /// The formula as it is written, and what the server computes of it.
    pub(crate) written: View,
    pub(crate) root: View,
    pub(crate) interface: Interface,
    pub(crate) errors: Errors,
    /// The formula as one product of matrices, if it is that.
    pub(crate) product: Option<Product>,
}

impl Problem {
    pub(crate) fn new(statement: Statement) -> Result<Self> {
        let (mut graph, written, shape) = statement.read()?;
        let (root, exponents) = computed(&statement, &mut graph, (&written, shape.len()));
        let (nodes, exact) = (graph.reached(root.node), statement.tolerance.is_none());
        if !nodes.iter().all(|&node| graph[node].is_moderate())
            || graph[&root].roundings > MOST_ROUNDINGS
        {
            return Err(Error::Limit(
                "the plain parts of the formula are past the range or the precision of f64; scale the data".into(),
            ));
        }
        for part in nodes.iter().map(|&node| &graph[node]).filter(|of| !of.op.reads().is_empty()) {
            let entries = if part.encrypted { 0 } else { limits::entries(part.shape()) };
            check_memory(entries.saturating_mul(size_of::<f64>() as u64))?;
        }
        let interface = general_interface(&statement, &graph, &root, shape, exponents);
        let errors = Errors {
            factor: scale_span(&interface.exponents)[1],
            rounding: if exact { 0.0 } else { graph[&root].rounding_error() },
        };
        let mut problem =
            Self { statement, graph, written, root, interface, errors, product: None };
        problem.check_accuracy()?;
        problem.product = Product::of(&mut problem);
        Ok(problem)
    }

    fn check_accuracy(&self) -> Result<()> {
        match self.statement.tolerance {
            Some(tolerance) if tolerance > 0.0 && tolerance.is_finite() => Ok(()),
            Some(tolerance) => Err(Error::Invalid(format!(
                "a tolerance is a positive number, and {tolerance:?} is not; ask for an exact result if you need one"
            ))),
            None if !self.is_integral() => Err(Error::Invalid(
                "an exact result needs integers throughout the formula, and no `mean` or `/`; give a tolerance instead".into(),
            )),
            None if !self.graph.folds_exactly(&self.root) => Err(Error::Limit(
                "the plain parts of an exact formula must stay below 2^53; narrow their ranges, or give a tolerance".into(),
            )),
            None => Ok(()),
        }
    }

    /// Whether every operand and number is an integer.
    pub(crate) fn is_integral(&self) -> bool {
        self.graph[&self.written].integer
    }

    /// Whether the operands' scales shape the computation.
    pub(crate) fn is_levelled(&self) -> bool {
        self.interface.inputs.iter().any(|input| input.scales.is_some())
    }

    /// The error that a step may have, or `None` for exact integers.
    pub(crate) fn tolerance(&self) -> Option<f64> {
        self.statement.tolerance.map(|tolerance| self.errors.allowed(tolerance))
    }

    pub(crate) fn operand(&self, index: usize) -> &Declared {
        &self.statement.operands[index]
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        let names = || self.statement.operands.iter().map(|operand| &operand.name[..]);
        names().position(|known| known == name).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            Error::Invalid(format!(
                "unknown name `{}`; the plan's operands are {known}",
                printable(name)
            ))
        })
    }

    /// The largest magnitude of a result.
    pub(crate) fn largest_result(&self) -> f64 {
        let computed =
            self.graph[&self.root].magnitude() * scale_span(&self.interface.exponents)[1];
        computed.min(self.graph[&self.written].magnitude()) * NORM_SLACK
    }

    /// Refuses a shape that operand `index` may not have.
    pub(crate) fn check_shape(&self, index: usize, shape: &[usize]) -> Result<()> {
        let Declared { name, bounds, .. } = self.operand(index);
        self.interface.check_operand((index, name), shape, &bounds.shape)?;
        check_size(name, shape)
    }

    /// The shape of the result, when `shape` gives that of an encrypted operand.
    pub(crate) fn result_shape(&self, shape: impl Fn(usize) -> Vec<usize>) -> Result<Vec<usize>> {
        self.interface.result_shape(|operand| (&self.operand(operand).name, shape(operand)))
    }
}

/// The least and the largest power of two that an entry is multiplied by.
fn scale_span(exponents: &Exponents) -> [f64; 2] {
    let least = exponents.iter().filter_map(|of| of.iter().min()).sum();
    [least, exponents.iter().filter_map(|of| of.iter().max()).sum()].map(power_of_two)
}

/// What the server computes, and the exponents that make the `written` value of it. Scales are
/// used if some entry gains by them.
fn computed(
    statement: &Statement,
    graph: &mut Graph,
    written: (&View, usize),
) -> (View, Exponents) {
    let has_scales = |operand: &Declared| operand.encrypted && operand.bounds.scales.is_some();
    let applies = statement.tolerance.is_some() && statement.operands.iter().any(has_scales);
    let levelled = applies.then(|| graph.levelled(written, &statement.common_scales())).flatten();
    let gains = |(view, exponents): &(View, Exponents)| {
        let ratio = graph[view].magnitude() / graph[written.0].magnitude();
        let [least, most] = scale_span(exponents);
        least * ratio < 0.5 && most * ratio <= SCALES_OVERHEAD
    };
    let (root, exponents) =
        levelled.filter(gains).unwrap_or_else(|| (written.0.clone(), vec![Vec::new(); written.1]));
    (graph.folded(&root), exponents)
}

/// Each array with the first free axis, if it has that, as its rows.
fn general_interface(
    statement: &Statement,
    graph: &Graph,
    root: &View,
    shape: Vec<usize>,
    exponents: Exponents,
) -> Interface {
    let free = graph.free_axes((root, shape.len()), |operand, axis| {
        statement.operands[operand].bounds.scales.as_ref().is_some_and(|of| of.axis == axis)
    });
    let along = free.first().map(|free| free.result);
    let folding = |rank: usize, rows: Option<usize>| {
        Folding([Vec::from_iter(rows), (0..rank).filter(|&axis| Some(axis) != rows).collect()])
    };
    let intake = |node: usize| {
        let Op::Operand(operand, scales) = graph[node].op.clone() else { return None };
        let own = free.iter().find(|free| free.operand == operand && Some(free.result) == along);
        let folding = folding(graph[node].rank, own.map(|free| free.axis));
        let shape = graph[node].shape().into();
        graph[node].encrypted.then_some(Intake { operand, shape, scales, window: None, folding })
    };
    let mut inputs: Vec<_> = graph.reached(root.node).into_iter().filter_map(intake).collect();
    inputs.sort_by_key(|input| input.operand);
    Interface {
        inputs,
        public_encryption: statement.public_encryption,
        folding: folding(shape.len(), along),
        free,
        shape,
        factor: 1.0,
        exponents,
    }
}
