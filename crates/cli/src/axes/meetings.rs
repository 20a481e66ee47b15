//! numpy's rules for shapes, with a record of the axes that they pair up.

/// An axis of an operand or of a value that is computed from operands.
#[derive(Clone, Copy)]
pub(super) enum Axis {
    /// It has length 1, so it pairs with nothing.
    Unit,
    /// It comes from an operand, and has this index among the long axes of all operands.
    Long { index: usize, len: usize },
    /// The places of a convolution's window, which fit any length.
    Places,
}

/// The axes that a formula has paired up.
#[derive(Default)]
pub struct Meetings {
    /// A group for each axis that is longer than 1. Axes that meet share their group.
    groups: Vec<usize>,
    /// For each operand, the index of its last such axis.
    columns: Vec<Option<usize>>,
    outer_broadcasts: usize,
}

impl Meetings {
    /// Whether the last axes of the operands at these two positions meet.
    pub fn columns_meet(&self, one: usize, other: usize) -> bool {
        let columns = self.columns[one].zip(self.columns[other]);
        columns.is_some_and(|(one, other)| self.groups[one] == self.groups[other])
    }

    /// How many operations repeat both of their sides, as a column minus a row does.
    pub fn outer_broadcasts(&self) -> usize {
        self.outer_broadcasts
    }

    /// Whether this pairs up axes that `other` leaves apart or broadcasts against each other.
    /// The two must be traced from shapes that differ only in axes of length 1.
    pub fn pairs_more_than(&self, other: &Self) -> bool {
        // A group is named by one of its axes, so each axis need only be compared with that one.
        let mut axes = self.groups.iter().enumerate();
        self.outer_broadcasts < other.outer_broadcasts
            || axes.any(|(axis, &group)| other.groups[axis] != other.groups[group])
    }

    /// Adds the next operand, and gives its axes.
    pub(super) fn operand(&mut self, shape: &[usize]) -> Vec<Axis> {
        let mut axes = Vec::new();
        let mut last_long = None;
        for &len in shape {
            if len == 1 {
                axes.push(Axis::Unit);
            } else {
                let index = self.groups.len();
                self.groups.push(index);
                axes.push(Axis::Long { index, len });
                last_long = Some(index);
            }
        }
        self.columns.push(last_long);
        axes
    }

    /// Pairs two axes, which must be equally long.
    fn pair(&mut self, one: Axis, other: Axis) -> Option<Axis> {
        match (one, other) {
            (Axis::Places, axis) | (axis, Axis::Places) => Some(axis),
            (Axis::Unit, Axis::Unit) => Some(Axis::Unit),
            (
                Axis::Long { index, len },
                Axis::Long {
                    index: other,
                    len: other_len,
                },
            ) if len == other_len => {
                let [kept, merged] = [index, other].map(|axis| self.groups[axis]);
                self.groups
                    .iter_mut()
                    .filter(|group| **group == merged)
                    .for_each(|group| *group = kept);
                Some(one)
            }
            _ => None,
        }
    }

    /// The axes of a result that is computed entry by entry.
    pub(super) fn broadcast(&mut self, left: &[Axis], right: &[Axis]) -> Option<Vec<Axis>> {
        let from_end = |axes: &[Axis], at| axes.iter().rev().nth(at).copied().unwrap_or(Axis::Unit);
        let mut axes = Vec::new();
        let mut repeats_left = false;
        let mut repeats_right = false;
        for at in (0..left.len().max(right.len())).rev() {
            axes.push(match (from_end(left, at), from_end(right, at)) {
                (Axis::Unit, Axis::Unit) => Axis::Unit,
                (Axis::Unit, axis) => {
                    repeats_left = true;
                    axis
                }
                (axis, Axis::Unit) => {
                    repeats_right = true;
                    axis
                }
                (one, other) => self.pair(one, other)?,
            });
        }
        self.outer_broadcasts += usize::from(repeats_left && repeats_right);
        Some(axes)
    }

    /// The axes of `left @ right`.
    pub(super) fn matmul(&mut self, left: &[Axis], right: &[Axis]) -> Option<Vec<Axis>> {
        let (left_stack, left_matrix) = left.split_at(left.len().saturating_sub(2));
        let (right_stack, right_matrix) = right.split_at(right.len().saturating_sub(2));
        let (&left_inner, rows) = left_matrix.split_last()?;
        let (&right_inner, columns) = right_matrix.split_first()?;
        self.pair(left_inner, right_inner)?;
        Some([&self.broadcast(left_stack, right_stack)?, rows, columns].concat())
    }

    /// The axes of `conv2d(image, kernel)`.
    pub(super) fn convolve(&mut self, image: &[Axis], kernel: &[Axis]) -> Option<Vec<Axis>> {
        let places = [Axis::Places; 2];
        match (image, kernel) {
            ([batch @ .., _, _], [_, _]) => Some([batch, &places].concat()),
            ([batch @ .., channels, _, _], [outputs, inputs, _, _]) => {
                self.pair(*channels, *inputs)?;
                Some([batch, &[*outputs], &places].concat())
            }
            _ => None,
        }
    }
}
