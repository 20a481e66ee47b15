//! The shapes that a source takes beside the declared ones.

use cipherblas_base::{Error, Result};

use super::checked::Source;
use crate::bounds::{Declared, Shape, check_size};
use crate::graph::FreeAxis;
use crate::meetings::OperandAxis;
use crate::stages::Padding;

impl Source {
    /// The groups of axes that the formula lets have any length. Each becomes one axis of the result.
    pub fn free_groups(&self) -> Vec<Vec<FreeAxis>> {
        let [target] = &self.targets[..] else {
            return Vec::new();
        };
        let rank = target.shape.len();
        // Two values that are equal at the declared shapes need not be at others. So an axis must
        // be free both as the formula is written and as it is computed.
        let [written, centred, mut groups] = [&target.written, &target.centred, &target.root]
            .map(|value| self.graph.free_axes(value, rank));
        let has_no_scales = |group: &[FreeAxis]| {
            target
                .exponents
                .get(group[0].result)
                .is_none_or(Vec::is_empty)
        };
        let is_given = |free: &FreeAxis| match &self.stages.openings[free.operand] {
            Some(opening) => free.axis == 0 && opening.keeps_rows,
            None => true,
        };
        let suits_stages = |group: &[FreeAxis]| {
            group.iter().all(is_given) && self.stages.closing_frees(group[0].result)
        };
        groups.retain(|group| {
            written.contains(group)
                && centred.contains(group)
                && has_no_scales(group)
                && suits_stages(group)
        });
        groups
    }

    /// Lets these axes have any length. They must be whole groups, with one axis of an operand at most.
    pub fn set_free(&mut self, free: Vec<FreeAxis>) -> Result<()> {
        let possible = self.free_groups();
        let mut groups = free.chunk_by(|one, other| one.result == other.result);
        let is_first_use = |(at, own): (usize, &FreeAxis)| {
            free[..at]
                .iter()
                .all(|earlier| earlier.operand != own.operand)
        };
        if !groups.all(|group| possible.iter().any(|own| own == group))
            || !free.iter().enumerate().all(is_first_use)
        {
            return Err(Error::Invalid(
                "the plan frees an axis whose length its formula fixes".into(),
            ));
        }
        self.free = free;
        Ok(())
    }

    /// Refuses a shape that operand `index` may not have.
    pub fn check_shape(&self, index: usize, shape: &[usize]) -> Result<()> {
        let Declared { name, bounds, .. } = self.operand(index);
        let free = self.free.iter().find(|free| free.operand == index);
        // Columns that are put in another order must all be there.
        let is_reordered =
            |axis: &usize| axis + 1 == bounds.shape.len() && self.naming.order(index).is_some();
        let axis = free
            .map(|free| free.axis)
            .filter(|axis| !is_reordered(axis));
        let is_listed = self
            .index
            .as_ref()
            .is_some_and(|own| own.operands.contains(&index));
        check_fit(
            &format!("`{name}`"),
            shape,
            &bounds.shape,
            axis.as_slice(),
            (is_listed || self.stages.padding(index).is_some()).then_some(0),
        )?;
        if let Some(free) = free {
            // Another free axis may be shorter than planned, so it counts as 1.
            let mut result = self.targets[0].shape.clone();
            self.free.iter().for_each(|other| result[other.result] = 1);
            result[free.result] = shape[free.axis];
            self.limits.check_entries("the result", &result)?;
        }
        check_size(name, shape)?;
        self.limits.check_entries(format_args!("`{name}`"), shape)
    }

    /// The shape of the array that is encrypted for operand `index`, if that has this `shape`.
    pub fn encrypted_shape(&self, index: usize, shape: &[usize]) -> Vec<usize> {
        let mut encrypted = self.stages.operands[index].bounds.shape.clone();
        if let Some(free) = self.free.iter().find(|free| free.operand == index) {
            encrypted[free.axis] = shape[free.axis];
        }
        encrypted
    }

    /// The rows of each [padded](crate::stages::Padding) table, when `given` has the shape of an encrypted operand.
    /// Tables whose rows meet count once, and must agree.
    pub fn padded_rows(&self, given: impl Fn(usize) -> Vec<usize>) -> Result<Vec<usize>> {
        let rows = |padding: &Padding| {
            let first = padding.operands[0];
            let rows = given(first)[0];
            match padding
                .operands
                .iter()
                .find(|&&other| given(other)[0] != rows)
            {
                Some(&other) => Err(self.unequal_rows([first, other], &given)),
                None => Ok(rows),
            }
        };
        self.stages.paddings.iter().map(rows).collect()
    }

    fn unequal_rows(&self, operands: [usize; 2], given: impl Fn(usize) -> Vec<usize>) -> Error {
        let [one, other] = operands.map(|operand| {
            format!(
                "`{}` is {}",
                self.operand(operand).name,
                Shape(&given(operand))
            )
        });
        Error::Invalid(format!(
            "shape mismatch: {one} and {other}, but they meet row by row"
        ))
    }

    /// The rows of operand `index`, if it has this shape. In `w @ x`, the columns of `x` count as its
    /// rows, and so do the entries of a vector of any length.
    pub fn rows(&self, index: usize, shape: &[usize]) -> u64 {
        let rank = shape.len();
        let is_last_free = |free: &FreeAxis| free.operand == index && free.axis + 1 == rank;
        let along = rank.wrapping_sub(if self.free.iter().any(is_last_free) {
            2
        } else {
            1
        });
        let others = shape.iter().enumerate().filter(|&(axis, _)| axis != along);
        others.fold(1, |rows: u64, (_, &len)| rows.saturating_mul(len as u64))
    }

    /// Refuses kept data for operand `index` that has lost bad rows, if the places of its rows matter.
    pub fn check_gaps(&self, index: usize) -> Result<()> {
        let rows = OperandAxis {
            operand: index,
            axis: 0,
        };
        let meetings = self.stages.meetings();
        if meetings.group(rows).len() > 1 || meetings.is_placed(rows) {
            return Err(Error::Unsupported(format!(
                "bad rows of `{}` are skipped, so the others are out of place, and this formula goes by their places; remove such \
                 rows from every table first, or clip them",
                self.operand(index).name
            )));
        }
        Ok(())
    }

    /// Refuses a shape that the result of this `target` cannot have.
    pub fn check_result(&self, target: usize, shape: &[usize]) -> Result<()> {
        let target = self.targets.get(target);
        let target = target.ok_or_else(|| Error::Invalid("the plan has no such result".into()))?;
        let mut free: Vec<_> = self.free.iter().map(|free| free.result).collect();
        free.dedup();
        check_fit(
            "the result",
            shape,
            &target.shape,
            &free,
            self.index.as_ref().map(|index| index.axis),
        )?;
        self.limits.check_entries("the result", shape)
    }

    /// The shape of the result of this `target`, when `given` has that of an encrypted operand, and the
    /// [index](Self::index) has this `count` of rows.
    pub fn result_shape(
        &self,
        target: usize,
        given: impl Fn(usize) -> Vec<usize>,
        count: Option<usize>,
    ) -> Result<Vec<usize>> {
        let mut shape = self.targets[target].shape.clone();
        if let Some((index, count)) = self.index.as_ref().zip(count) {
            shape[index.axis] = count;
        }
        for group in self.free.chunk_by(|one, other| one.result == other.result) {
            let first = group[0];
            shape[first.result] = given(first.operand)[first.axis];
            if let Some(other) = group
                .iter()
                .find(|free| given(free.operand)[free.axis] != shape[free.result])
            {
                return Err(self.unequal_rows([first.operand, other.operand], &given));
            }
        }
        self.limits.check_entries("the result", &shape)?;
        Ok(shape)
    }
}

/// The `free` axes may have any length, and the `capped` one any up to the planned.
fn check_fit(
    what: &str,
    found: &[usize],
    planned: &[usize],
    free: &[usize],
    capped: Option<usize>,
) -> Result<()> {
    let fits = |axis: usize| {
        let may_differ =
            free.contains(&axis) || capped == Some(axis) && found[axis] < planned[axis];
        found[axis] == planned[axis] || may_differ && found[axis] > 0
    };
    if found.len() == planned.len() && (0..found.len()).all(fits) {
        return Ok(());
    }
    let latitude = match free {
        [] if capped == Some(0) => ", or fewer rows",
        [] => "",
        [0] if planned.len() == 1 => ", or any other length from 1 up",
        [0] => ", with any number of rows from 1 up",
        [_] => ", with any number of columns from 1 up",
        _ => ", with any numbers of rows and columns from 1 up",
    };
    Err(Error::Invalid(format!(
        "shape mismatch: {what} is {}, but the plan is for {}{latitude}",
        Shape(found),
        Shape(planned)
    )))
}
