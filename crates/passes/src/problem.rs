//! Runs the passes on a statement, in their order: centre, level, fold, distribute and round.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_formula::error_budget::{ErrorBudget, TOLERANCE_SPENT};
use cipherblas_formula::graph::{Exponents, FreeAxis, Graph, Op, View};
use cipherblas_formula::language::Written;
use cipherblas_formula::limits::Limits;
use cipherblas_formula::source::{
    Source, Target, fixed_error, scale_span, too_wide_for_fixed_point,
};
use cipherblas_formula::statement::Statement;
use ndarray::ArrayD;

use crate::distribute::distributed;
use crate::fixed_point::Level;
use crate::fold::{folded, folded_together};
use crate::levelling::levelled;
use crate::product::Recognised;

/// Scales are not used if they raise the bound on the largest entry by more than this.
const SCALES_OVERHEAD: f64 = 256.0;

/// The rewrites that the planner decides on, beyond those that always gain.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rewrites {
    /// What the server leaves out of every entry of a single result, and the client adds.
    pub result_centre: Option<f64>,
    /// The fixed point in which reals are computed, if they are.
    pub fixed_point: Option<Level>,
}

/// What the planner finds ops for.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its free axes are all that the formula allows. The ops may take fewer.
    pub source: Source,
    pub rewrites: Rewrites,
    /// The formula as one product of matrices, if it is that.
    pub product: Option<Recognised>,
    /// If that multiplies by a plain stack, the same product by a block-diagonal matrix.
    pub unstacked: Option<Recognised>,
    /// If the job has a sample, data for each operand. It is all there for plain ones, and has any rows for the others.
    pub sample: Option<Arc<[ArrayD<f64>]>>,
}

impl Problem {
    pub fn new(statement: Statement, rewrites: Rewrites, limits: Limits) -> Result<Self> {
        let stages = statement.stages(limits)?;
        let mut graph = stages.graph();
        let results = stages.read(&mut graph)?;
        let target = |result| unfolded_target(&mut graph, result, rewrites.result_centre);
        let mut targets = Vec::from_iter(results.into_iter().map(target));
        let scaled = statement
            .tolerance
            .and_then(|_| gainful_scales(&mut graph, &targets));
        for (target, (levelled, exponents)) in targets.iter_mut().zip(scaled.unwrap_or_default()) {
            target.levelled = levelled;
            target.exponents = exponents;
        }

        let values = Vec::from_iter(targets.iter().map(|target| target.levelled.clone()));
        let mut reals = folded_together(&mut graph, &values);
        if statement.uses_kept_data() {
            reals = distributed(&mut graph, &reals);
            reals = folded_together(&mut graph, &reals);
        }
        for (target, real) in targets.iter_mut().zip(&reals) {
            target.levelled = real.clone();
            target.root = real.clone();
        }

        let mut units = None;
        if let Some(level) = rewrites.fixed_point {
            let (fixed, own) = level
                .round(&mut graph, &reals, statement.uses_kept_data())
                .ok_or_else(too_wide_for_fixed_point)?;
            let integers = Vec::from_iter(fixed.iter().map(|fixed| fixed.view.clone()));
            let roots = folded_together(&mut graph, &integers);
            for ((target, fixed), root) in targets.iter_mut().zip(fixed).zip(roots) {
                target.unit = Some(fixed.unit);
                target.root = root;
            }
            units = Some(own);
        }

        let mut source = Source::new(statement, stages, graph, targets, units, limits)?;
        source.set_free(one_axis_of_each_operand(source.free_groups()))?;
        let product = Recognised::find(&mut source);
        let unstacked = product
            .as_ref()
            .and_then(|found| found.unstacked(&mut source));
        Ok(Self {
            source,
            rewrites,
            product,
            unstacked,
            sample: None,
        })
    }

    /// The coarsest fixed point that computes this problem of reals within `tolerance`.
    pub fn fixed_point_for(&self, tolerance: f64) -> Result<Level> {
        let source = &self.source;
        let reals = Vec::from_iter(source.targets.iter().map(|target| target.levelled.clone()));
        let suffices = |level: Level| {
            let mut graph = source.graph.clone();
            let Some((all, _)) = level.round(&mut graph, &reals, source.statement.uses_kept_data())
            else {
                return false;
            };
            all.iter().enumerate().all(|(index, fixed)| {
                let error = fixed_error(&graph, &reals[index], fixed);
                source.error_budget(index, 1.0, 0.0).of_result(error) <= TOLERANCE_SPENT * tolerance
            })
        };
        let levels = Level::all();
        let coarsest = levels.partition_point(|&level| !suffices(level));
        levels
            .get(coarsest)
            .copied()
            .ok_or_else(too_wide_for_fixed_point)
    }

    pub fn statement(&self) -> &Statement {
        &self.source.statement
    }

    /// Whether it has activations or a measured tolerance, which no other method takes.
    pub fn needs_a_network(&self) -> bool {
        self.source.graph.has_curves() || self.statement().is_measured
    }

    /// Tells where in the formula the bounds grow most, and what to declare.
    pub fn advice(&self) -> String {
        self.source.stages.advice()
    }

    /// Whether the operands' scales shape the computation.
    pub fn is_levelled(&self) -> bool {
        let graph = &self.source.graph;
        let has_scales = |node: usize| {
            graph[node].encrypted
                && matches!(&graph[node].op, Op::Operand(_, form) if form.scales.is_some())
        };
        self.source.computed_nodes().into_iter().any(has_scales)
    }

    /// The largest magnitude of any result without its centre, or in fixed point of the integer that
    /// stands for it.
    pub fn largest_result(&self) -> f64 {
        let targets = self.source.targets.iter();
        targets
            .map(|target| target.largest(&self.source.graph))
            .fold(0.0, f64::max)
    }

    /// How the error of ops that follow the graph node by node becomes that of a result, at worst.
    pub fn error_budget(&self) -> ErrorBudget {
        let source = &self.source;
        let roots = source
            .targets
            .iter()
            .map(|target| &source.graph[&target.root]);
        let rounding = roots.map(|root| root.rounding_error()).fold(0.0, f64::max);
        let budgets =
            (0..source.targets.len()).map(|index| source.error_budget(index, 1.0, rounding));
        let worst = |one: ErrorBudget, other: ErrorBudget| ErrorBudget {
            factor: one.factor.max(other.factor),
            afterwards: one.afterwards.max(other.afterwards),
            ..one
        };
        budgets.reduce(worst).expect("there is a result")
    }

    /// The error that ops may have under this `budget`, or `None` if they compute exact integers.
    pub fn allowed_error(&self, budget: ErrorBudget) -> Option<f64> {
        let tolerance = self
            .statement()
            .tolerance
            .filter(|_| !self.source.is_fixed_point());
        tolerance.map(|tolerance| budget.allowed(tolerance))
    }
}

/// A result less its centre.
fn unfolded_target(graph: &mut Graph, result: Written, centre: Option<f64>) -> Target {
    let Written {
        view: written,
        shape,
    } = result;
    let centred = if let Some(centre) = centre {
        let negated = graph.number(-centre);
        let difference = graph.add(&shape, [written.clone(), negated]);
        folded(graph, &difference)
    } else if graph
        .operands()
        .iter()
        .any(|operand| operand.centre.is_some())
    {
        folded(graph, &written)
    } else {
        written.clone()
    };
    Target {
        shape,
        written,
        centre,
        exponents: Vec::new(),
        root: centred.clone(),
        levelled: centred.clone(),
        centred,
        unit: None,
    }
}

/// For each target, what the server would compute with the operands' scales taken out, and the exponents that make
/// the target of it. `None` unless some entry gains by that. Scales change how an operand is encrypted, so all targets
/// take them or none does.
fn gainful_scales(graph: &mut Graph, targets: &[Target]) -> Option<Vec<(View, Exponents)>> {
    let mut operands = graph.operands().iter();
    operands.find(|operand| operand.encrypted && operand.bounds.scales.is_some())?;
    // A plan stores every node of its graph, so a rewrite that may be dropped works on a copy.
    let mut trial = graph.clone();
    let mut all = Vec::new();
    let mut gains = false;
    for target in targets {
        let (view, exponents) = levelled(&mut trial, &target.centred, target.shape.len())?;
        let ratio = trial[&view].magnitude() / trial[&target.centred].magnitude();
        let [least, most] = scale_span(&exponents);
        (most * ratio <= SCALES_OVERHEAD).then_some(())?;
        // An activation hides what its argument has gained.
        gains |= least * ratio < 0.5 || trial.has_curves();
        all.push((view, exponents));
    }
    gains.then(|| {
        *graph = trial;
        all
    })
}

/// An operand has one free axis at most, which is its rows if they qualify.
fn one_axis_of_each_operand(mut groups: Vec<Vec<FreeAxis>>) -> Vec<FreeAxis> {
    groups.sort_by_key(|group| group.iter().map(|free| free.axis).max());
    let mut chosen = Vec::<FreeAxis>::new();
    for group in groups {
        let is_new = |(at, own): (usize, &FreeAxis)| {
            let mut earlier = chosen.iter().chain(&group[..at]);
            earlier.all(|other| other.operand != own.operand)
        };
        if group.iter().enumerate().all(is_new) {
            chosen.extend(group);
        }
    }
    chosen
}
