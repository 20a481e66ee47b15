//! The source, and the checks that make it sound.

use std::sync::Arc;

use cipherblas_base::{Error, Result, limits};

use super::finish::Finish;
use super::index::Index;
use super::target::{Target, fixed_error, scale_span};
use crate::bounds::{Bounds, Declared};
use crate::error_budget::ErrorBudget;
use crate::graph::{FreeAxis, Graph, Node, Rounding, View};
use crate::limits::Limits;
use crate::magnitude::NORM_SLACK;
use crate::naming::Naming;
use crate::stages::Stages;
use crate::statement::Statement;

#[derive(Clone, Debug)]
pub struct Source {
    pub statement: Statement,
    pub stages: Arc<Stages>,
    pub finish: Finish,
    pub graph: Graph,
    /// One for each reply.
    pub targets: Vec<Target>,
    /// The axes that may have any length. Only a source with one reply has any.
    pub free: Vec<FreeAxis>,
    pub index: Option<Index>,
    pub limits: Limits,
    /// Only a source that has been loaded, or that uses kept data, has names. Its ops put kept columns in order.
    pub naming: Naming,
    pub(super) fixed_point: Option<FixedPoint>,
}

/// How reals are rounded to integers.
#[derive(Clone, Debug)]
pub(super) struct FixedPoint {
    pub(super) units: Vec<f64>,
    /// For each target, the integers that stand for its levelled value, and the largest difference.
    pub(super) integers: Vec<(View, f64)>,
}

pub fn too_wide_for_fixed_point() -> Error {
    Error::Limit(
        "hiding the plain operands or sharing the result takes fixed point, and no integers hold \
         this formula; narrow the ranges, declare norms, or lower its powers"
            .into(),
    )
}

impl Source {
    /// A source with no free axes. In fixed point, `units` has that of each rounding.
    ///
    /// # Errors
    ///
    /// It refuses targets that `f64` cannot compute to the accuracy of the statement.
    pub fn new(
        statement: Statement,
        stages: Stages,
        graph: Graph,
        targets: Vec<Target>,
        units: Option<Vec<f64>>,
        limits: Limits,
    ) -> Result<Self> {
        let naming = if statement.uses_kept_data() {
            statement.naming(limits)?
        } else {
            Naming::default()
        };
        let mut source = Self {
            index: Index::find(&graph, &targets)
                .filter(|index| stages.derived.is_none() && stages.closing_frees(index.axis))
                .filter(|_| !statement.uses_kept_data()),
            finish: Finish::new(&stages, &graph, &targets, statement.tolerance.is_none())?,
            stages: Arc::new(stages),
            statement,
            graph,
            targets,
            free: Vec::new(),
            limits,
            naming,
            fixed_point: None,
        };
        for target in &source.targets {
            limits.check_entries("the result", &target.shape)?;
            source.check_centre(target)?;
            source.check_parts(&target.levelled)?;
            source.check_parts(&target.root)?;
        }
        source.round(units)?;
        source.check_accuracy()?;
        source.check_total()?;
        for (index, operand) in source.statement.operands.iter().enumerate() {
            if operand
                .kept
                .as_ref()
                .is_some_and(|kept| kept.history.has_gaps)
            {
                source.check_gaps(index)?;
            }
        }
        Ok(source)
    }

    /// Applies the units, which must lead to those of the targets.
    fn round(&mut self, units: Option<Vec<f64>>) -> Result<()> {
        let mismatch = || Error::Invalid("the plan's units are not those of its results".into());
        let Some(units) = units else {
            let has_units = self.targets.iter().any(|target| target.unit.is_some());
            return if has_units { Err(mismatch()) } else { Ok(()) };
        };
        let reals = Vec::from_iter(self.targets.iter().map(|target| target.levelled.clone()));
        let mut given = units.iter().copied();
        let mut next_unit = |_: &Graph, _: Rounding| given.next().unwrap_or(f64::NAN);
        let all = self.graph.fixed_point(&reals, &mut next_unit);
        let all = all.filter(|_| self.statement.tolerance.is_some());
        let mut integers = Vec::new();
        for (target, fixed) in self
            .targets
            .iter()
            .zip(all.ok_or_else(too_wide_for_fixed_point)?)
        {
            if target.unit != Some(fixed.unit) {
                return Err(mismatch());
            }
            let error = fixed_error(&self.graph, &target.levelled, &fixed);
            integers.push((fixed.view, error));
        }
        self.fixed_point = Some(FixedPoint { units, integers });
        Ok(())
    }

    fn check_centre(&self, target: &Target) -> Result<()> {
        let is_sound = |centre: f64| {
            if self.statement.tolerance.is_some() {
                return centre.abs() <= limits::REAL_MAGNITUDE;
            }
            // The client adds the two as `i64`.
            let largest = (centre.abs() + self.graph[&target.centred].magnitude()) * NORM_SLACK;
            centre.fract() == 0.0 && largest < i64::MAX as f64
        };
        if target.centre.is_none_or(is_sound) {
            Ok(())
        } else {
            Err(Error::Invalid("the result cannot have this centre".into()))
        }
    }

    /// Refuses a value with plain parts that `f64` or the memory cannot hold.
    pub(crate) fn check_parts(&self, value: &View) -> Result<()> {
        let parts = self.graph[value].parts;
        if !parts.are_computable {
            return Err(Error::Limit(
                "the plain parts of the formula are past the range or the precision of f64; scale the data".into(),
            ));
        }
        self.limits.check_memory(parts.largest_bytes)
    }

    fn check_accuracy(&self) -> Result<()> {
        let is_exact = |target: &Target| {
            self.graph[&target.root].integer && self.graph[&target.root].parts.are_exact
        };
        let all_exact = || self.targets.iter().all(is_exact);
        let has_scales = |target: &Target| target.exponents.iter().any(|own| !own.is_empty());
        match self.statement.tolerance {
            Some(_) if self.is_fixed_point() && !all_exact() => Err(too_wide_for_fixed_point()),
            Some(tolerance) if tolerance > 0.0 && tolerance.is_finite() => Ok(()),
            Some(tolerance) => Err(Error::Invalid(format!(
                "a tolerance is a positive number, and {tolerance:?} is not; ask for an exact result if you need one"
            ))),
            None if !self.is_integral() || self.targets.iter().any(has_scales) => Err(Error::Invalid(
                "an exact result needs integers throughout the formula, and no `mean` or `/`; give a tolerance instead".into(),
            )),
            None if !all_exact() => Err(Error::Limit(
                "the plain parts of an exact formula must stay below 2^53; narrow their ranges, or give a tolerance".into(),
            )),
            None => Ok(()),
        }
    }

    /// Whether every operand and number is an integer.
    pub fn is_integral(&self) -> bool {
        self.targets
            .iter()
            .all(|target| self.graph[&target.written].integer)
    }

    /// Whether reals are computed as integers.
    pub fn is_fixed_point(&self) -> bool {
        self.fixed_point.is_some()
    }

    /// Whether the server computes integers with no error, as it does in fixed point too.
    pub fn computes_integers(&self) -> bool {
        self.statement.tolerance.is_none() || self.is_fixed_point()
    }

    pub fn operand(&self, index: usize) -> &Declared {
        &self.statement.operands[index]
    }

    /// The bounds of an operand, with its columns in the order in which they are given.
    pub fn given_bounds(&self, index: usize) -> Bounds {
        let bounds = self.operand(index).bounds.clone();
        let Some(order) = self.naming.order(index) else {
            return bounds;
        };
        let mut inverse = Vec::from_iter(0..order.len());
        inverse.sort_by_key(|&place| order[place]);
        bounds.reordered(&inverse)
    }

    /// The nodes that the server's values depend on.
    pub fn computed_nodes(&self) -> Vec<usize> {
        self.graph
            .reached_from(self.targets.iter().map(|target| target.root.node))
    }

    /// How the error in the root of a target becomes that of the result. The server computes that
    /// root divided by `factor`, and its plain parts in `f64` add up to `rounding`.
    pub fn error_budget(&self, index: usize, factor: f64, rounding: f64) -> ErrorBudget {
        let target = &self.targets[index];
        let largest_scale = scale_span(&target.exponents)[1];
        let fixed = self
            .fixed_point
            .as_ref()
            .map_or(0.0, |fixed| fixed.integers[index].1);
        let centring = match target.centre.zip(self.statement.tolerance) {
            Some((centre, _)) => {
                f64::EPSILON * (centre.abs() + self.graph[&target.centred].magnitude())
            }
            None => 0.0,
        };
        let gain = self.finish.gain;
        let closing = self
            .statement
            .tolerance
            .map_or(0.0, |_| self.finish.rounding());
        ErrorBudget {
            factor: largest_scale * factor.abs() * gain,
            rounding: if self.computes_integers() {
                0.0
            } else {
                rounding
            },
            afterwards: (fixed * largest_scale + centring) * gain + closing,
        }
    }

    /// The bytes of the plain operands as `f64`, and of the largest part that is computed from them.
    pub fn plain_bytes(&self) -> u64 {
        let nodes = self
            .computed_nodes()
            .into_iter()
            .map(|node| &self.graph[node]);
        let parts = nodes.filter(|node| node.is_plain_part() && !node.op.reads().is_empty());
        let largest_part = parts.map(Node::bytes).max().unwrap_or(0);
        let operands = self
            .graph
            .operands()
            .iter()
            .filter(|operand| !operand.encrypted);
        operands
            .map(|operand| limits::entries(&operand.bounds.shape).saturating_mul(8))
            .fold(largest_part, u64::saturating_add)
    }
}
