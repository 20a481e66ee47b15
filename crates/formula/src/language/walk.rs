//! Records steps as a skeleton, with their shapes by numpy's rules.

use std::collections::HashMap;
use std::fmt::Display;

use cipherblas_base::{Error, Result, limits};

use super::function::{Function, Relation};
use super::skeleton::{Action, Side, Skeleton, Sliding, Step};
use super::syntax::{Operator, point_at};
use crate::bounds::Shape;
use crate::graph::{Labels, Op, members};

/// The most parts that a formula may evaluate, with its loops written out.
const MOST_STEPS: u64 = 1 << 16;

/// The most equations in a system. Solving takes the cube of this.
const MOST_EQUATIONS: u64 = 1024;

/// An array that a [`Walk`] has made, by the number of its step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Value(pub(crate) usize);

/// A value with a label for each of its axes. An axis of length 1 may have none.
pub(super) type Labelled = (Value, Vec<Option<usize>>);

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
    fn require_fit(&mut self, at: usize, fits: bool, cause: impl Display) -> Result<()> {
        self.skeleton.fits &= fits;
        if fits || !self.is_strict {
            Ok(())
        } else {
            Err(self.invalid(at, format_args!("shape mismatch: {cause}")))
        }
    }

    /// Refuses a sum of truth values, which numpy takes for a logical `or`.
    fn refuse_booleans(&self, at: usize, sides: [Value; 2]) -> Result<()> {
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

    /// A step on each pair of entries, with numpy's broadcasting.
    pub(super) fn entrywise(
        &mut self,
        at: usize,
        action: Action,
        values: [Value; 2],
    ) -> Result<Value> {
        let [left, right] = values.map(|value| self.shape(value));
        let Broadcast { lens, sides, fits } = Broadcast::of(values, [&left, &right]);
        self.require_fit(
            at,
            fits,
            format_args!(
                "{} and {} do not broadcast together",
                Shape(&left),
                Shape(&right)
            ),
        )?;
        self.check_shape(at, &lens)?;
        let rank = lens.len();
        Ok(self.add(Step::new(action, sides.into(), lens, rank)))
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

    /// Any operator but a power.
    pub(super) fn binary(
        &mut self,
        at: usize,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        if matches!(
            operator,
            Operator::Add | Operator::Subtract | Operator::MatMul
        ) {
            self.refuse_booleans(at, [left, right])?;
        }
        let action = match operator {
            Operator::MatMul => return self.matmul(at, [left, right], None),
            Operator::Compare(relation) => return self.compared(at, relation, [left, right]),
            Operator::Add => Action::Sum,
            Operator::Subtract => Action::Difference,
            Operator::Divide => Action::Quotient,
            Operator::Multiply | Operator::Power => Action::Product,
        };
        self.entrywise(at, action, [left, right])
    }

    /// Two arrays are compared by their difference, which the server can take, and which shows less than both.
    fn compared(&mut self, at: usize, relation: Relation, mut sides: [Value; 2]) -> Result<Value> {
        if !sides.iter().any(|&side| self.is_number(side)) {
            sides = [
                self.entrywise(at, Action::Difference, sides)?,
                self.number(0.0),
            ];
        }
        self.entrywise(at, Action::Function(Function::Comparison(relation)), sides)
    }

    /// With a `ddof`, it is a [mean](Step::ddof).
    pub(super) fn matmul(
        &mut self,
        at: usize,
        values: [Value; 2],
        ddof: Option<i64>,
    ) -> Result<Value> {
        let shapes = values.map(|value| self.shape(value));
        let both = format!("{} @ {}", Shape(&shapes[0]), Shape(&shapes[1]));
        let [(left_stack, left_matrix), (right_stack, right_matrix)] = shapes
            .each_ref()
            .map(|shape| shape.split_at(shape.len().saturating_sub(2)));
        let (Some((&inner, rows)), Some((&other, columns))) =
            (left_matrix.split_last(), right_matrix.split_first())
        else {
            return Err(self.invalid(
                at,
                format_args!("shape mismatch: {both} needs at least one axis on each side"),
            ));
        };
        let Broadcast {
            mut lens,
            sides: [mut left, mut right],
            fits,
        } = Broadcast::of(values, [left_stack, right_stack]);
        self.require_fit(
            at,
            inner == other,
            format_args!("{both} has inner dimensions {inner} and {other}"),
        )?;
        self.require_fit(
            at,
            fits,
            format_args!("{both} has stacks that do not broadcast together"),
        )?;
        self.check(
            at,
            "the inner dimension",
            inner as u64,
            limits::INNER_DIMENSION,
        )?;

        let first_row = lens.len();
        let first_column = first_row + rows.len();
        let summed = first_column + columns.len();
        lens.extend([rows, columns, &[inner.max(other)]].concat());
        left.labels
            .extend((first_row..first_column).chain([summed]).map(Some));
        right
            .labels
            .extend([summed].into_iter().chain(first_column..summed).map(Some));
        self.add_mean(
            at,
            Step::new(Action::MatMul, vec![left, right], lens, summed),
            ddof,
        )
    }

    fn add_mean(&mut self, at: usize, step: Step, ddof: Option<i64>) -> Result<Value> {
        let step = Step { ddof, ..step };
        self.check_shape(at, step.shape())?;
        if step.divisor() <= 0.0 {
            return Err(self.invalid(at, "`ddof` must be below the number of values"));
        }
        Ok(self.add(step))
    }

    /// Each axis of the result is the one that `from` names, or a new one of length 1. An axis that is not named has
    /// length 1.
    pub(super) fn moved(&mut self, value: Value, from: &[Option<usize>]) -> Value {
        let shape = self.shape(value);
        if from.iter().copied().eq((0..shape.len()).map(Some)) {
            return value;
        }
        let lens = from
            .iter()
            .map(|axis| axis.map_or(1, |axis| shape[axis]))
            .collect();
        let labels = (0..shape.len())
            .map(|axis| from.iter().position(|&own| own == Some(axis)))
            .collect();
        self.add(Step::new(
            Action::Moved,
            vec![Side {
                step: value.0,
                labels,
            }],
            lens,
            from.len(),
        ))
    }

    /// A step that takes all entries along some `axes` to one. With a `ddof`, it is a [mean](Step::ddof).
    pub(super) fn reduced(
        &mut self,
        at: usize,
        action: Action,
        value: Value,
        axes: Labels,
        ddof: Option<i64>,
    ) -> Result<Value> {
        let shape = self.shape(value);
        let kept = (0..shape.len()).filter(|axis| axes >> axis & 1 == 0);
        let order = Vec::from_iter(kept.chain(members(axes)));
        let labels = (0..shape.len())
            .map(|axis| order.iter().position(|&own| own == axis))
            .collect();
        let lens = order.iter().map(|&axis| shape[axis]).collect();
        let rank = shape.len() - axes.count_ones() as usize;
        self.add_mean(
            at,
            Step::new(
                action,
                vec![Side {
                    step: value.0,
                    labels,
                }],
                lens,
                rank,
            ),
            ddof,
        )
    }

    /// The product of two sides whose labels have these `lens`, summed over those from `rank` on.
    pub(super) fn contracted(
        &mut self,
        lens: &[usize],
        rank: usize,
        sides: [Labelled; 2],
    ) -> Value {
        let sides = sides.map(|(Value(step), labels)| Side { step, labels });
        self.add(Step::new(
            Action::Contraction,
            sides.into(),
            lens.into(),
            rank,
        ))
    }

    /// The x with `matrix @ x == right`.
    pub(super) fn solved(&mut self, at: usize, matrix: Value, right: Value) -> Result<Value> {
        let shapes = [matrix, right].map(|value| self.shape(value));
        let cause = format!(
            "a system needs a square matrix, and a vector or a matrix with as many rows, but has {} and {}",
            Shape(&shapes[0]),
            Shape(&shapes[1])
        );
        let (&[rows, columns], &[equations] | &[equations, _]) = (&shapes[0][..], &shapes[1][..])
        else {
            return Err(self.invalid(at, format_args!("shape mismatch: {cause}")));
        };
        self.require_fit(at, rows == columns && rows == equations, cause)?;
        self.check(at, "the number of equations", rows as u64, MOST_EQUATIONS)?;
        let rank = shapes[1].len();
        let lens = [&[columns], &shapes[1][1..], &[rows]].concat();
        let matrix = Side {
            step: matrix.0,
            labels: vec![Some(rank), Some(0)],
        };
        let right = Side {
            step: right.0,
            labels: [rank].into_iter().chain(1..rank).map(Some).collect(),
        };
        Ok(self.add(Step::new(
            Action::Function(Function::Solve),
            vec![matrix, right],
            lens,
            rank,
        )))
    }

    pub(super) fn convolution(
        &mut self,
        at: usize,
        image: Value,
        kernel: Value,
        sliding: Sliding,
    ) -> Result<Value> {
        let shapes = [image, kernel].map(|value| self.shape(value));
        let both = format!("conv2d of {} with {}", Shape(&shapes[0]), Shape(&shapes[1]));
        let (batch, channels) = match (&shapes[0][..], &shapes[1][..]) {
            ([batch @ .., _, _], [_, _]) if batch.len() <= 2 => (batch, None),
            ([batch @ .., own, _, _], &[outputs, inputs, _, _]) if batch.len() <= 1 => {
                self.require_fit(
                    at,
                    *own == inputs,
                    format_args!("{both}: their channels differ"),
                )?;
                (batch, Some([outputs, inputs]))
            }
            _ => {
                let cause = "a kernel HxW takes an image of two to four axes, and one OxCxHxW takes CxHxW or NxCxHxW";
                return Err(self.invalid(at, format_args!("shape mismatch: {both}: {cause}")));
            }
        };
        let window = sliding.window(&shapes[0], &shapes[1]);
        if (0..2).any(|axis| window.kernel[axis] > window.padded()[axis]) {
            return Err(self.invalid(
                at,
                format_args!("shape mismatch: {both}: the kernel is larger than the padded image"),
            ));
        }
        let windows = window.shape(&shapes[0]);
        self.check(
            at,
            "the number of entries in all windows",
            limits::entries(&windows),
            limits::ENTRIES,
        )?;

        let mut lens = batch.to_vec();
        let mut image_labels = Vec::from_iter((0..batch.len()).map(Some));
        let mut kernel_labels = Vec::new();
        let rank = shapes[0].len();
        if let Some([outputs, _]) = channels {
            lens.push(outputs);
            image_labels.push(Some(rank));
            kernel_labels = vec![Some(batch.len()), Some(rank)];
        }
        lens.extend(&windows[rank - 2..rank]);
        lens.extend(channels.map(|[_, inputs]| inputs));
        let sides =
            [(image, image_labels), (kernel, kernel_labels)].map(|(Value(step), labels)| Side {
                step,
                labels: [labels, vec![None; 2]].concat(),
            });
        self.add_mean(
            at,
            Step::new(Action::Convolution(sliding), sides.into(), lens, rank),
            None,
        )
    }
}

/// numpy's broadcasting of two values.
struct Broadcast {
    lens: Vec<usize>,
    sides: [Side; 2],
    fits: bool,
}

impl Broadcast {
    /// `shapes` has the lengths of their leading axes, which take part.
    fn of(values: [Value; 2], shapes: [&[usize]; 2]) -> Self {
        let rank = shapes[0].len().max(shapes[1].len());
        let mut lens = vec![1; rank];
        let mut fits = true;
        for own in shapes {
            for (len, &own) in lens[rank - own.len()..].iter_mut().zip(own) {
                fits &= *len == own || *len == 1 || own == 1;
                *len = own.max(*len);
            }
        }
        let side = |which: usize| {
            let labels = shapes[which].iter().zip(rank - shapes[which].len()..);
            let labels =
                labels.map(|(&len, label)| (len != 1 || lens[label] == 1).then_some(label));
            Side {
                step: values[which].0,
                labels: labels.collect(),
            }
        };
        let sides = [side(0), side(1)];
        Self { lens, sides, fits }
    }
}
