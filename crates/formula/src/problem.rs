//! The question that a plan answers: a formula, its operands' bounds, and the accuracy.

use cipherblas_base::{Error, Result, limits};

use crate::bounds::{Declared, check_size};
use crate::error_budget::{ErrorBudget, TOLERANCE_SPENT};
use crate::graph::{Exponents, Graph, Level, Node, Op, View};
use crate::interface::{Folding, InputMap, Interface};
use crate::language::{Formula, printable};
use crate::limits::Limits;
use crate::magnitude::{NORM_SLACK, power_of_two};
use crate::product::{Product, Subject};
use crate::statement::Statement;

/// Up to here, the roundings in plain parts stay inside the slack of every norm.
const MOST_ROUNDINGS: f64 = (1u64 << 31) as f64;

/// Scales are not used if they raise the bound on the largest entry by more than this.
const SCALES_OVERHEAD: f64 = 256.0;

/// A statement that has been checked and understood.
#[derive(Clone, Debug)]
pub struct Problem {
    pub statement: Statement,
    pub graph: Graph,
    /// The formula as it is written.
    pub written: View,
    /// The formula less the result's centre. If anything is centred, it is folded so that the centres
    /// cancel before any rounding.
    pub centred: View,
    /// What the server computes of that, once the client has divided by its scales or units.
    pub root: View,
    pub interface: Interface,
    pub errors: ErrorBudget,
    /// What fixed point adds to the error of the result.
    pub fixed_error: f64,
    /// The formula as one product of matrices, if it is that.
    pub product: Option<Product>,
}

impl Problem {
    pub fn new(statement: Statement, limits: Limits) -> Result<Self> {
        let (mut graph, written, shape) = statement.read(limits)?;
        let centred = less_centres(&statement, &mut graph, &written, &shape)?;
        let (mut root, exponents) = computed(&statement, &mut graph, &centred, shape.len());
        check_parts(&graph, &root, limits)?;
        let factor = scale_span(&exponents)[1];
        let mut unit = None;
        let mut fixed_error = 0.0;
        if let Some(level) = statement.fixed_point {
            let is_sound = level.is_valid() && statement.tolerance.is_some();
            let fixed = is_sound
                .then(|| in_fixed_point(&mut graph, &root, level))
                .flatten();
            let (view, own, error) = fixed.ok_or_else(too_wide_for_fixed_point)?;
            root = graph.folded(&view);
            unit = Some(own);
            fixed_error = error * factor;
            check_parts(&graph, &root, limits)?;
        }
        let exact = statement.tolerance.is_none() || unit.is_some();
        let interface =
            general_interface(&statement, limits, &graph, &root, shape, exponents, unit);
        let errors = ErrorBudget {
            factor,
            rounding: if exact {
                0.0
            } else {
                graph[&root].rounding_error()
            },
            centring: match statement.result_centre.zip(statement.tolerance) {
                Some((centre, _)) => f64::EPSILON * (centre.abs() + graph[&centred].magnitude()),
                None => 0.0,
            },
        };
        let mut problem = Self {
            statement,
            graph,
            written,
            centred,
            root,
            interface,
            errors,
            fixed_error,
            product: None,
        };
        problem.check_accuracy()?;
        let tolerance = problem.statement.tolerance.filter(|_| !exact);
        problem.product = Product::of(&mut Subject {
            graph: &mut problem.graph,
            root: &problem.root,
            interface: &problem.interface,
            operands: &problem.statement.operands,
            errors,
            tolerance,
        });
        Ok(problem)
    }

    /// The coarsest fixed point that computes this problem of reals within `tolerance`.
    pub fn fixed_point_for(&self, tolerance: f64) -> Result<Level> {
        let suffices = |level: Level| {
            let fixed = in_fixed_point(&mut self.graph.clone(), &self.root, level);
            fixed.is_some_and(|(.., error)| {
                error * self.errors.factor + self.errors.centring <= TOLERANCE_SPENT * tolerance
            })
        };
        let levels = self.graph.levels(&self.root);
        let coarsest = levels.partition_point(|&level| !suffices(level));
        levels
            .get(coarsest)
            .copied()
            .ok_or_else(too_wide_for_fixed_point)
    }

    /// Tells where in the formula the bounds grow most, and what to declare.
    pub fn advice(&self) -> String {
        let formula = Formula::parse(&self.statement.formula, self.interface.limits);
        let advice = formula
            .and_then(|formula| formula.advice(&self.statement.operands, self.statement.rules));
        advice.expect("a problem's formula has been read")
    }

    /// The bytes of the plain operands as `f64`, and of the largest part that is computed from them.
    pub fn plain_bytes(&self) -> u64 {
        let bytes = |shape: &[usize]| limits::entries(shape).saturating_mul(8);
        let operands = self
            .statement
            .operands
            .iter()
            .filter(|operand| !operand.encrypted);
        let nodes = self
            .graph
            .reached(self.root.node)
            .into_iter()
            .map(|node| &self.graph[node]);
        let parts = nodes.filter(|node| !node.encrypted && !node.op.reads().is_empty());
        let largest_part = parts.map(|part| bytes(part.shape())).max().unwrap_or(0);
        operands
            .map(|operand| bytes(&operand.bounds.shape))
            .fold(largest_part, u64::saturating_add)
    }

    fn check_accuracy(&self) -> Result<()> {
        match self.statement.tolerance {
            Some(_) if self.interface.unit.is_some() && !self.graph.folds_exactly(&self.root) => {
                Err(too_wide_for_fixed_point())
            }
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
    pub fn is_integral(&self) -> bool {
        self.graph[&self.written].integer
    }

    /// Whether the operands' scales shape the computation.
    pub fn is_levelled(&self) -> bool {
        self.interface
            .inputs
            .iter()
            .any(|input| input.form.scales.is_some())
    }

    /// The error that a step may have, or `None` for exact integers.
    pub fn tolerance(&self) -> Option<f64> {
        let tolerance = self
            .statement
            .tolerance
            .filter(|_| self.interface.unit.is_none());
        tolerance.map(|tolerance| self.errors.allowed(tolerance))
    }

    pub fn operand(&self, index: usize) -> &Declared {
        &self.statement.operands[index]
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        let names = || {
            self.statement
                .operands
                .iter()
                .map(|operand| &operand.name[..])
        };
        names().position(|known| known == name).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            Error::Invalid(format!(
                "unknown name `{}`; the plan's operands are {known}",
                printable(name)
            ))
        })
    }

    /// The largest magnitude of a result without its centre, or in fixed point of the integer that
    /// stands for it.
    pub fn largest_result(&self) -> f64 {
        if self.interface.unit.is_some() {
            return self.graph[&self.root].magnitude() * NORM_SLACK;
        }
        let computed =
            self.graph[&self.root].magnitude() * scale_span(&self.interface.exponents)[1];
        computed.min(self.graph[&self.centred].magnitude()) * NORM_SLACK
    }

    /// Refuses a shape that operand `index` may not have.
    pub fn check_shape(&self, index: usize, shape: &[usize]) -> Result<()> {
        let Declared { name, bounds, .. } = self.operand(index);
        self.interface
            .check_operand(index, name, shape, &bounds.shape)?;
        check_size(name, shape)?;
        self.interface
            .limits
            .check_entries(format_args!("`{name}`"), shape)
    }

    /// The shape of the result, when `shape` gives that of an encrypted operand.
    pub fn result_shape(&self, shape: impl Fn(usize) -> Vec<usize>) -> Result<Vec<usize>> {
        self.interface
            .result_shape(|operand| (&self.operand(operand).name, shape(operand)))
    }
}

/// The `written` value less the result's centre.
fn less_centres(
    statement: &Statement,
    graph: &mut Graph,
    written: &View,
    shape: &[usize],
) -> Result<View> {
    let Some(centre) = statement.result_centre else {
        let has_centres = statement
            .operands
            .iter()
            .any(|operand| operand.centre.is_some());
        return Ok(if has_centres {
            graph.folded(written)
        } else {
            written.clone()
        });
    };
    let negated = graph.number(-centre);
    let difference = graph.add(shape, [written.clone(), negated]);
    let centred = graph.folded(&difference);
    let is_sound = if statement.tolerance.is_some() {
        centre.abs() <= limits::REAL_MAGNITUDE
    } else {
        // The client adds the two as `i64`.
        let largest = (centre.abs() + graph[&centred].magnitude()) * NORM_SLACK;
        centre.fract() == 0.0 && largest < i64::MAX as f64
    };
    if !is_sound {
        return Err(Error::Invalid("the result cannot have this centre".into()));
    }
    Ok(centred)
}

/// Refuses plain parts that `f64` or the memory cannot hold.
fn check_parts(graph: &Graph, root: &View, limits: Limits) -> Result<()> {
    let nodes = Vec::from_iter(
        graph
            .reached(root.node)
            .into_iter()
            .map(|node| &graph[node]),
    );
    let is_computable = |node: &&Node| node.is_moderate() && node.roundings <= MOST_ROUNDINGS;
    if !nodes.iter().all(is_computable) {
        return Err(Error::Limit(
            "the plain parts of the formula are past the range or the precision of f64; scale the data".into(),
        ));
    }
    let mut parts = nodes
        .iter()
        .filter(|node| !node.encrypted && !node.op.reads().is_empty());
    parts.try_for_each(|part| limits.check_memory(limits::entries(part.shape()).saturating_mul(8)))
}

/// The integers that stand for `root`, what 1 stands for, and the largest error.
fn in_fixed_point(graph: &mut Graph, root: &View, level: Level) -> Option<(View, f64, f64)> {
    let fixed = graph.fixed_point(root, level)?;
    // The client rounds an integer to `f64`, and multiplies it twice.
    let error = fixed.errors.magnitude() + 4.0 * f64::EPSILON * graph[root].magnitude();
    Some((fixed.view, fixed.unit, error * NORM_SLACK))
}

fn too_wide_for_fixed_point() -> Error {
    Error::Limit(
        "hiding the plain operands or sharing the result takes fixed point, and no integers hold \
         this formula; narrow the ranges, declare norms, or lower its powers"
            .into(),
    )
}

/// The least and the largest power of two that an entry is multiplied by.
fn scale_span(exponents: &Exponents) -> [f64; 2] {
    let least = exponents
        .iter()
        .filter_map(|exponent| exponent.iter().min())
        .sum();
    [
        least,
        exponents
            .iter()
            .filter_map(|exponent| exponent.iter().max())
            .sum(),
    ]
    .map(power_of_two)
}

/// What the server computes, and the exponents that make `value` of it. Scales are
/// used if some entry gains by them.
fn computed(
    statement: &Statement,
    graph: &mut Graph,
    value: &View,
    rank: usize,
) -> (View, Exponents) {
    let has_scales = |operand: &Declared| operand.encrypted && operand.bounds.scales.is_some();
    let applies = statement.tolerance.is_some() && statement.operands.iter().any(has_scales);
    let levelled = applies
        .then(|| graph.levelled(value, rank, &statement.common_scales()))
        .flatten();
    let gains = |(view, exponents): &(View, Exponents)| {
        let ratio = graph[view].magnitude() / graph[value].magnitude();
        let [least, most] = scale_span(exponents);
        least * ratio < 0.5 && most * ratio <= SCALES_OVERHEAD
    };
    let (root, exponents) = levelled
        .filter(gains)
        .unwrap_or_else(|| (value.clone(), vec![Vec::new(); rank]));
    (graph.folded(&root), exponents)
}

/// Each array with the first free axis, if it has that, as its rows.
fn general_interface(
    statement: &Statement,
    limits: Limits,
    graph: &Graph,
    root: &View,
    shape: Vec<usize>,
    exponents: Exponents,
    unit: Option<f64>,
) -> Interface {
    let free = graph.free_axes(root, shape.len(), |operand, axis| {
        statement.operands[operand]
            .bounds
            .scales
            .as_ref()
            .is_some_and(|scales| scales.axis == axis)
    });
    let along = free.first().map(|free| free.result);
    let folding = |rank: usize, rows: Option<usize>| {
        Folding([
            Vec::from_iter(rows),
            (0..rank).filter(|&axis| Some(axis) != rows).collect(),
        ])
    };
    let input_map = |node: usize| {
        let Op::Operand(operand, form) = graph[node].op.clone() else {
            return None;
        };
        let own = free
            .iter()
            .find(|free| free.operand == operand && Some(free.result) == along);
        let folding = folding(graph[node].rank, own.map(|free| free.axis));
        let shape = graph[node].shape().into();
        let input_map = InputMap {
            operand,
            shape,
            form,
            window: None,
            folding,
            repeats: 1,
        };
        graph[node].encrypted.then_some(input_map)
    };
    let mut inputs: Vec<_> = graph
        .reached(root.node)
        .into_iter()
        .filter_map(input_map)
        .collect();
    inputs.sort_by_key(|input| input.operand);
    Interface {
        inputs,
        public_encryption: statement.public_encryption,
        hide_plain: statement.hide_plain,
        limits,
        folding: folding(shape.len(), along),
        free,
        shape,
        factor: 1.0,
        exponents,
        unit,
        centre: statement.result_centre,
    }
}
