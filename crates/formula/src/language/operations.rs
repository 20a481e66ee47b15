//! The shape and the labels of each kind of step, by numpy's rules.

use cipherblas_base::{Result, limits};

use super::function::{Function, Relation};
use super::skeleton::{Action, Side, Sliding, Step};
use super::syntax::Operator;
use super::walk::{Value, Walk};
use crate::bounds::Shape;
use crate::graph::{Labels, members};

/// The most equations in a system. Solving takes the cube of this.
const MOST_EQUATIONS: u64 = 1024;

/// A value with a label for each of its axes. An axis of length 1 may have none.
pub(super) type Labelled = (Value, Vec<Option<usize>>);

impl Walk<'_> {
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
