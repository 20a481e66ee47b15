//! Records steps as a skeleton, within the limits of a formula.

use std::collections::HashMap;
use std::fmt::Display;

use cipherblas_base::{Error, Result, limits};

use super::function::Function;
use super::skeleton::{Action, Side, Skeleton, Step};
use super::syntax::point_at;
use crate::graph::Op;

/// The most parts that a formula may evaluate, with its loops written out.
const MOST_STEPS: u64 = 1 << 16;

/// An array that a [`Walk`] has made, by the number of its step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Value(pub(crate) usize);

/// All that makes two steps equal.
type Key = (Action, Vec<Side>, Vec<usize>, Option<i64>);

/// In its methods, `at` is the place in the text that a refusal points at.
pub(crate) struct Walk<'a> {
    text: &'a str,
    /// Whether lengths that differ are refused, and not only noted.
    is_strict: bool,
    skeleton: Skeleton,
    operands: usize,
    known: HashMap<Key, usize>,
    /// The steps before this one have their place in the text.
    marked: usize,
    spent: u64,
}

impl<'a> Walk<'a> {
    /// Starts with operands of these `shapes`, which are the first values.
    pub(crate) fn new(text: &'a str, shapes: &[&[usize]], is_strict: bool) -> Self {
        let leaf = |(index, shape): (usize, &&[usize])| {
            Step::new(
                Action::Operand(index),
                Vec::new(),
                shape.to_vec(),
                shape.len(),
            )
        };
        let skeleton = Skeleton {
            steps: shapes.iter().enumerate().map(leaf).collect(),
            results: Vec::new(),
            fits: true,
        };
        Self {
            text,
            is_strict,
            skeleton,
            operands: shapes.len(),
            known: HashMap::new(),
            marked: shapes.len(),
            spent: 0,
        }
    }

    /// The skeleton of these `results`, without the steps that they do not need.
    pub(crate) fn finish(self, results: &[Value]) -> Skeleton {
        let results = Vec::from_iter(results.iter().map(|result| result.0));
        let needed = self.skeleton.needed(&results, |_| false);
        let mut places = Vec::new();
        let mut steps = Vec::new();
        for (index, mut step) in self.skeleton.steps.into_iter().enumerate() {
            places.push(steps.len());
            if needed[index] || index < self.operands {
                step.sides
                    .iter_mut()
                    .for_each(|side| side.step = places[side.step]);
                steps.push(step);
            }
        }
        Skeleton {
            steps,
            results: results.into_iter().map(|result| places[result]).collect(),
            fits: self.skeleton.fits,
        }
    }

    /// Repeats the `wanted` steps of another skeleton, some of whose steps are `given` as values of this one.
    pub(crate) fn copied(
        &mut self,
        from: &Skeleton,
        given: &[(usize, Value)],
        wanted: &[usize],
    ) -> Vec<Value> {
        let mut values = HashMap::<usize, Value>::from_iter(given.iter().copied());
        for &(step, value) in given {
            self.skeleton.steps[value.0].at = from.steps[step].at;
        }
        let needed = from.needed(wanted, |step| values.contains_key(&step));
        for (index, step) in from.steps.iter().enumerate() {
            if needed[index] && !values.contains_key(&index) {
                let mut step = step.clone();
                step.sides
                    .iter_mut()
                    .for_each(|side| side.step = values[&side.step].0);
                values.insert(index, self.add(step));
            }
        }
        wanted.iter().map(|step| values[step]).collect()
    }

    pub(super) fn invalid(&self, at: usize, message: impl Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    pub(super) fn check(&self, at: usize, what: &str, requested: u64, limit: u64) -> Result<()> {
        limits::check(what, requested, limit)
            .map_err(|error| Error::Limit(point_at(self.text, at, error)))
    }

    /// Counts further steps, and refuses too many.
    pub(super) fn spend(&mut self, at: usize, steps: u64) -> Result<()> {
        self.spent = self.spent.saturating_add(steps);
        self.check(
            at,
            "the number of steps, with all loops written out",
            self.spent,
            MOST_STEPS,
        )
    }

    /// Gives this place in the text to the steps that have none yet.
    pub(super) fn mark(&mut self, at: usize) {
        self.skeleton.steps[self.marked..]
            .iter_mut()
            .for_each(|step| step.at = at);
        self.marked = self.skeleton.steps.len();
    }

    /// An operand, which the text reads at this place.
    pub(super) fn operand(&mut self, at: usize, index: usize) -> Value {
        let key = (Action::Operand(index), Vec::new(), Vec::new(), None);
        if self.known.insert(key, index).is_none() {
            self.skeleton.steps[index].at = at;
        }
        Value(index)
    }

    pub(crate) fn shape(&self, value: Value) -> Vec<usize> {
        self.skeleton.steps[value.0].shape().into()
    }

    pub(super) fn is_number(&self, value: Value) -> bool {
        self.skeleton.steps[value.0].number().is_some()
    }

    pub(super) fn add(&mut self, mut step: Step) -> Value {
        let steps = &mut self.skeleton.steps;
        let keeps_type = step.only_moves()
            || matches!(
                step.action,
                Action::Product | Action::Function(Function::Extreme(_))
            );
        step.is_boolean = matches!(step.action, Action::Function(Function::Comparison(_)))
            || keeps_type && step.sides.iter().all(|side| steps[side.step].is_boolean);
        let key = (
            step.action.clone(),
            step.sides.clone(),
            step.lens.clone(),
            step.ddof,
        );
        let place = *self.known.entry(key).or_insert(steps.len());
        if place == steps.len() {
            steps.push(step);
        }
        Value(place)
    }

    pub(super) fn number(&mut self, number: f64) -> Value {
        self.add(Step::new(
            Action::Number(number.to_bits()),
            Vec::new(),
            Vec::new(),
            0,
        ))
    }

    /// One number for a part that is made of numbers alone, which `f64` has computed as `number`.
    pub(super) fn folded(&mut self, at: usize, number: f64) -> Result<Value> {
        if number.is_nan() || number.abs() > limits::REAL_MAGNITUDE {
            return Err(self.invalid(at, "this is not a real number, or is past ±1e100"));
        }
        Ok(self.add(Step::new(
            Action::Folded(number.to_bits()),
            Vec::new(),
            Vec::new(),
            0,
        )))
    }

    pub(super) fn constant(&mut self, op: Op, shape: &[usize]) -> Value {
        self.add(Step::new(
            Action::Constant(op),
            Vec::new(),
            shape.into(),
            shape.len(),
        ))
    }

    /// Notes that several parts read this value, so that it is computed once.
    pub(super) fn share(&mut self, value: Value) {
        self.skeleton.steps[value.0].is_shared = true;
    }

    /// A step that keeps the shape of its one side.
    pub(super) fn unary(&mut self, action: Action, value: Value) -> Value {
        let lens = self.shape(value);
        let rank = lens.len();
        let is_kept = |axis| action != Action::Function(Function::ArgSort(axis));
        let labels = (0..rank)
            .map(|axis| is_kept(axis).then_some(axis))
            .collect();
        self.add(Step::new(
            action,
            vec![Side {
                step: value.0,
                labels,
            }],
            lens,
            rank,
        ))
    }

    pub(super) fn raised(&mut self, value: Value, power: u32) -> Value {
        if power == 1 {
            value
        } else {
            self.unary(Action::Power(power), value)
        }
    }

    /// Refuses lengths that do not agree, or only notes them.
    pub(super) fn require_fit(&mut self, at: usize, fits: bool, cause: impl Display) -> Result<()> {
        self.skeleton.fits &= fits;
        if fits || !self.is_strict {
            Ok(())
        } else {
            Err(self.invalid(at, format_args!("shape mismatch: {cause}")))
        }
    }

    /// Refuses a sum of truth values, which numpy takes for a logical `or`.
    pub(super) fn refuse_booleans(&self, at: usize, sides: [Value; 2]) -> Result<()> {
        if sides
            .iter()
            .all(|side| self.skeleton.steps[side.0].is_boolean)
        {
            return Err(self.invalid(
                at,
                "numpy does not count two comparisons here; multiply one of them by 1",
            ));
        }
        Ok(())
    }

    /// Refuses an array that has too many axes or entries, before it is made.
    pub(super) fn check_shape(&self, at: usize, shape: &[usize]) -> Result<()> {
        self.check(
            at,
            "the number of axes in this result",
            shape.len() as u64,
            limits::RANK,
        )?;
        self.check(
            at,
            "the number of entries in this result",
            limits::entries(shape),
            limits::ENTRIES,
        )
    }
}
