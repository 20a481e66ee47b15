//! Which axes a formula pairs up, entry by entry. In `x @ w.T`, the columns of `x` *meet* those of `w`,
//! and in `x @ w` they meet its rows.

use crate::language::function::Function;
use crate::language::skeleton::{Action, Skeleton, Step};

/// An axis of an operand, by their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandAxis {
    pub operand: usize,
    pub axis: usize,
}

/// The axes that a formula has paired up. One of length 1 pairs with nothing.
pub struct Meetings {
    /// Every axis of an operand that is longer than 1.
    axes: Vec<OperandAxis>,
    /// For each of those, the first one that it meets, which may be itself.
    groups: Vec<usize>,
    /// For each axis of each result, one of `axes` that it comes from.
    results: Vec<Vec<Option<usize>>>,
    /// Those of `axes` whose places some step tells apart, as a slice or a convolution does.
    placed: Vec<usize>,
    outer_broadcasts: usize,
}

/// The labels of a step whose places it tells apart: by their numbers, or by an axis that comes from no operand.
fn placed_labels(step: &Step, origins: &[Vec<Option<usize>>]) -> impl Iterator<Item = usize> {
    let axes = step
        .sides
        .iter()
        .flat_map(|side| side.labels.iter().zip(&origins[side.step]));
    let foreign = axes.filter_map(|(label, origin)| label.filter(|_| origin.is_none()));
    let is_counted = matches!(step.action, Action::Function(Function::ArgExtreme(_)));
    foreign.chain(is_counted.then_some(step.rank))
}

impl Meetings {
    pub fn of(skeleton: &Skeleton) -> Self {
        let mut meetings = Self {
            axes: Vec::new(),
            groups: Vec::new(),
            results: Vec::new(),
            placed: Vec::new(),
            outer_broadcasts: 0,
        };
        // For each label of each step, one of `axes` that it comes from.
        let mut origins = Vec::<Vec<Option<usize>>>::new();
        for step in &skeleton.steps {
            let mut own = vec![None; step.lens.len()];
            if let Action::Operand(operand) = step.action {
                for axis in (0..step.rank).filter(|&axis| step.lens[axis] > 1) {
                    own[axis] = Some(meetings.axes.len());
                    meetings.groups.push(meetings.axes.len());
                    meetings.axes.push(OperandAxis { operand, axis });
                }
            }
            let mut repeated_sides = 0;
            for side in &step.sides {
                for (label, origin) in side.labels.iter().zip(&origins[side.step]) {
                    match (*label, *origin) {
                        (Some(label), Some(origin)) => {
                            meetings.join(*own[label].get_or_insert(origin), origin)
                        }
                        (None, Some(origin)) => meetings.placed.push(origin),
                        (_, None) => {}
                    }
                }
                let is_missing =
                    |label| step.lens[label] != 1 && !side.labels.contains(&Some(label));
                repeated_sides += usize::from((0..step.rank).any(is_missing));
            }
            meetings.outer_broadcasts +=
                usize::from(repeated_sides == 2 && step.rank == step.lens.len());
            meetings
                .placed
                .extend(placed_labels(step, &origins).flat_map(|label| own[label]));
            origins.push(own);
        }
        let of_result = |&result: &usize| origins[result][..skeleton.steps[result].rank].to_vec();
        meetings.results = skeleton.results.iter().map(of_result).collect();
        meetings
    }

    fn join(&mut self, one: usize, other: usize) {
        let kept = self.groups[one].min(self.groups[other]);
        let merged = self.groups[one].max(self.groups[other]);
        for group in self.groups.iter_mut().filter(|group| **group == merged) {
            *group = kept;
        }
    }

    fn members(&self, index: Option<usize>) -> Vec<OperandAxis> {
        let group = index.map(|index| self.groups[index]);
        let all = self.axes.iter().zip(&self.groups);
        let members = all.filter(|&(_, &own)| Some(own) == group);
        members.map(|(axis, _)| *axis).collect()
    }

    /// All axes that meet this one, with itself, in the order of the operands.
    pub fn group(&self, axis: OperandAxis) -> Vec<OperandAxis> {
        self.members(self.axes.iter().position(|own| *own == axis))
    }

    /// Every group of two or more axes that meet.
    pub fn groups(&self) -> impl Iterator<Item = Vec<OperandAxis>> {
        let firsts = (0..self.axes.len()).filter(|&index| self.groups[index] == index);
        let groups = firsts.map(|first| self.members(Some(first)));
        groups.filter(|group| group.len() > 1)
    }

    /// The axes that become this axis of a result.
    pub fn of_result(&self, result: usize, axis: usize) -> Vec<OperandAxis> {
        self.members(self.results[result].get(axis).copied().flatten())
    }

    /// Whether the order of the places along this axis matters, and not only which ones meet.
    pub fn is_placed(&self, axis: OperandAxis) -> bool {
        let group = self.group(axis);
        self.placed
            .iter()
            .any(|&index| group.contains(&self.axes[index]))
    }

    /// How many operations repeat both of their sides, as a column minus a row does.
    pub fn outer_broadcasts(&self) -> usize {
        self.outer_broadcasts
    }

    /// Whether this pairs up axes that `other` leaves apart or broadcasts against each other.
    /// The two must be of shapes that differ only in axes of length 1.
    pub fn pairs_more_than(&self, other: &Self) -> bool {
        // A group is named by one of its axes, so each axis need only be compared with that one.
        let mut axes = self.groups.iter().enumerate();
        self.outer_broadcasts < other.outer_broadcasts
            || axes.any(|(axis, &group)| other.groups[axis] != other.groups[group])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::{Bounds, Declared};
    use crate::graph::Graph;
    use crate::language::{Formula, Reader};
    use crate::limits::Limits;

    fn skeleton(formula: &str, operands: &[(&str, &[usize])]) -> Option<Skeleton> {
        let formula = Formula::parse(formula, Limits::default()).unwrap();
        formula.skeleton(operands).filter(|skeleton| skeleton.fits)
    }

    #[test]
    fn columns_meet_where_the_formula_pairs_them() {
        let square: &[usize] = &[3, 3];
        for (formula, meet) in [
            ("x @ w.T", true),
            ("x @ w", false),
            ("x.T @ w", false),
            ("x - 1e-3 * w ** 2", true),
            ("x + w.T", false),
            ("(x @ w) @ x.T", true),
            ("sum(x, 0) * w.mean(axis=-2)", true),
            ("sum(x, axis=1) * w", false),
            ("sum(x, 0, True).T * w", false),
            ("sum(x, (0, 1), keepdims=True) + w", false),
            ("-x / .5 + +w", true),
        ] {
            let meetings =
                Meetings::of(&skeleton(formula, &[("x", square), ("w", square)]).unwrap());
            let [x, w] = [0, 1].map(|operand| OperandAxis { operand, axis: 1 });
            assert_eq!(meetings.group(x).contains(&w), meet, "{formula}");
        }
    }

    #[test]
    fn a_skeleton_has_the_shapes_of_the_graph() {
        let shapes: [&[usize]; 5] = [&[2], &[2, 1], &[1, 3], &[2, 3], &[2, 3, 2]];
        for formula in [
            "x @ w",
            "x * w.T - 1",
            "sum(x, 1) + w",
            "x.mean(-1, keepdims=True) @ w",
        ] {
            for (x, w) in shapes.into_iter().flat_map(|x| shapes.map(|w| (x, w))) {
                let operands = [("x", x), ("w", w)];
                let declared = operands.map(|(name, shape)| {
                    Declared::new(name, true, Bounds::new(shape.into(), true, [0.0, 1.0]))
                });
                let parsed = Formula::parse(formula, Limits::default()).unwrap();
                let mut graph = Graph::new(&declared);
                let read = parsed
                    .checked_skeleton(&operands)
                    .ok()
                    .and_then(|skeleton| {
                        let arrays = Reader::new(formula, &mut graph).replay(&skeleton, None);
                        arrays.unwrap().swap_remove(skeleton.results[0])
                    });
                let traced = skeleton(formula, &operands)
                    .map(|skeleton| skeleton.steps[skeleton.results[0]].shape().to_vec());
                let shape = read.map(|result| result.shape);
                assert_eq!(traced, shape, "{formula} for {x:?} and {w:?}");
            }
        }
    }

    #[test]
    fn a_convolution_keeps_the_axes_of_its_batch_and_its_outputs() {
        let formula = "sum(conv2d(x, k, stride=(2, 1)), (1, 2, 3)) - y";
        let trace = |y| {
            let operands = [("x", &[5, 2, 8, 8][..]), ("k", &[4, 2, 3, 3]), ("y", y)];
            skeleton(formula, &operands).map(|skeleton| Meetings::of(&skeleton))
        };
        assert!(
            trace(&[5])
                .unwrap()
                .pairs_more_than(&trace(&[5, 1]).unwrap())
        );
        assert!(trace(&[4]).is_none());
    }
}
