//! Bounds on the values of local steps, before there is any data.
//!
//! Sums and products get theirs from a graph, in which the value of each function is a new operand.

use cipherblas_base::{Error, Result, limits};

use super::local::Local;
use super::normalising::{Normalised, normalised};
use crate::bounds::{Bounds, Declared, Line};
use crate::graph::{Graph, Interval, Labels, first};
use crate::language::function::Function;
use crate::language::skeleton::{Action, Step};
use crate::language::{Array, Reader, point_at};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};

const ALL_REALS: Interval = Interval::new([f64::NEG_INFINITY, f64::INFINITY]);

pub(super) struct Ranges<'a> {
    local: &'a Local,
    graph: Graph,
    /// The value of each step, unless it has no bound or is not needed.
    arrays: Vec<Option<Array>>,
}

/// The axes that each kind of [`Line`] runs along, in an array of this rank.
fn line_axes(rank: usize) -> [Labels; 2] {
    let leading = first(rank.saturating_sub(1));
    [first(rank) & !leading, leading]
}

impl<'a> Ranges<'a> {
    /// `operand` gives the bounds of each operand that has any.
    pub(super) fn of(local: &'a Local, operand: impl Fn(usize) -> Option<Bounds>) -> Result<Self> {
        let mut ranges = Self {
            local,
            graph: Graph::new(&[]),
            arrays: Vec::new(),
        };
        let skeleton = &local.skeleton;
        for (step, is_needed) in skeleton
            .steps
            .iter()
            .zip(skeleton.needed(&skeleton.results, |_| false))
        {
            let array = match step.action {
                _ if !is_needed => None,
                Action::Operand(index) => operand(index).and_then(|bounds| ranges.declared(bounds)),
                Action::Function(function) => ranges
                    .of_function(function, step)
                    .and_then(|bounds| ranges.declared(bounds)),
                Action::Centred(_) => ranges.arrays[step.sides[0].step].clone(),
                Action::Quotient => ranges.of_quotient(step)?,
                _ => ranges.of_arithmetic(step)?,
            };
            ranges.arrays.push(array);
        }
        Ok(ranges)
    }

    fn declared(&mut self, bounds: Bounds) -> Option<Array> {
        (bounds.magnitude() <= limits::REAL_MAGNITUDE).then_some(())?;
        let index = self.graph.declare(Declared::new("", false, bounds));
        Some(Reader::new("", &mut self.graph).operand(index))
    }

    fn of_arithmetic(&mut self, step: &Step) -> Result<Option<Array>> {
        let sides = step.sides.iter().map(|side| self.arrays[side.step].clone());
        let Some(sides) = sides.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let array = Reader::new(&self.local.text, &mut self.graph).step(step, &sides)?;
        Ok((self.graph[&array.view].magnitude() <= limits::REAL_MAGNITUDE).then_some(array))
    }

    fn of_quotient(&mut self, step: &Step) -> Result<Option<Array>> {
        let is_never_negative = self.interval(step.sides[0].step).low >= 0.0;
        if let Some(Normalised { axes, norm }) =
            normalised(&self.local.skeleton, step, is_never_negative)
        {
            let mut bounds = Bounds::new(
                step.shape().into(),
                false,
                [if is_never_negative { 0.0 } else { -norm }, norm],
            );
            let is_covered = |line: Labels| line != 0 && line & !axes == 0;
            bounds.norms = line_axes(step.rank).map(|line| is_covered(line).then_some(norm));
            return Ok(self.declared(bounds));
        }
        let divisor = self.arrays[step.sides[1].step]
            .as_ref()
            .map(|divisor| &self.graph[&divisor.view]);
        let has_bound =
            divisor.is_some_and(|divisor| divisor.is_invertible() || divisor.number().is_some());
        if has_bound {
            self.of_arithmetic(step)
        } else {
            Ok(None)
        }
    }

    fn of_function(&self, function: Function, step: &Step) -> Option<Bounds> {
        let side = step.sides[0].step;
        let Interval { low, high } = self.interval(side);
        let bounds = |integer, range| Bounds::new(step.shape().into(), integer, range);
        Some(match function {
            Function::Entrywise(curve) if curve.is_fold() => {
                let mut bounds = self.bounds(side)?;
                bounds.range = curve.span(low, high);
                bounds
            }
            Function::Entrywise(curve) => {
                let slack = 8.0 * f64::EPSILON;
                bounds(
                    false,
                    Interval::new(curve.span(low, high))
                        .times(Interval::new([1.0 - slack, 1.0 + slack]))
                        .ends(),
                )
            }
            Function::Comparison(_) => bounds(true, [0.0, 1.0]),
            Function::Softmax(axis) => Bounds {
                norms: line_axes(step.rank).map(|line| (line == 1 << axis).then_some(1.0)),
                ..bounds(false, [0.0, 1.0])
            },
            Function::ArgSort(axis) => bounds(true, [0.0, step.lens[axis] as f64 - 1.0]),
            Function::ArgExtreme(_) => bounds(true, [0.0, step.terms() - 1.0]),
            Function::Extreme(_) => bounds(self.is_integer(side), [low, high]),
            Function::Solve => return None,
        })
    }

    /// Where the entries of a step lie. Its ends may be infinite.
    pub(super) fn interval(&self, step: usize) -> Interval {
        let Some(array) = &self.arrays[step] else {
            return ALL_REALS;
        };
        let interval = self.graph[&array.view].interval;
        if self.is_integer(step) {
            Interval::new([interval.low.ceil(), interval.high.floor()])
        } else {
            interval
        }
    }

    /// A bound on every partial sum in a step.
    pub(super) fn partial_sums(&self, step: usize) -> f64 {
        self.arrays[step]
            .as_ref()
            .map_or(f64::INFINITY, |array| self.graph[&array.view].partial_sums)
    }

    /// Whether a step has integers that `f64` computes exactly.
    pub(super) fn is_integer(&self, step: usize) -> bool {
        let node = self.arrays[step]
            .as_ref()
            .map(|array| &self.graph[&array.view]);
        node.is_some_and(|node| node.integer && node.parts.are_exact)
    }

    fn bounds(&self, step: usize) -> Option<Bounds> {
        let Array { view, shape, .. } = self.arrays[step].as_ref()?;
        let mut bounds = Bounds::new(
            shape.clone(),
            self.is_integer(step),
            self.interval(step).ends(),
        );
        for (line, axes) in Line::BOTH.into_iter().zip(line_axes(shape.len())) {
            let norm = self.graph[view].norms.over(view, shape, axes) * NORM_SLACK;
            let is_useful = axes != 0
                && (SMALLEST_BOUND..bounds.norm_from_range(line).min(limits::REAL_MAGNITUDE))
                    .contains(&norm);
            bounds.norms[line as usize] = is_useful.then_some(norm);
        }
        Some(bounds)
    }

    /// The bounds of a result that encrypted steps go on from. One with none is refused where it loses them.
    pub(super) fn of_result(&self, result: usize) -> Result<Bounds> {
        let skeleton = &self.local.skeleton;
        let mut step = skeleton.results[result];
        if let Some(bounds) = self.bounds(step) {
            return Ok(bounds);
        }
        while let Some(side) = skeleton.steps[step]
            .sides
            .iter()
            .find(|side| self.arrays[side.step].is_none())
        {
            step = side.step;
        }
        let step = &skeleton.steps[step];
        let cause = match step.action {
            Action::Quotient => {
                "this divisor's bounds do not exclude zero; declare ranges that keep it on one side of zero"
            }
            Action::Function(Function::Solve) => {
                "a solution has no bound, so it can come only after decryption; give it as an operand"
            }
            _ => {
                "this value has no bound within ±1e100, and later steps need one; declare narrower ranges, and positive ones for `log`"
            }
        };
        Err(Error::Invalid(point_at(&self.local.text, step.at, cause)))
    }
}
