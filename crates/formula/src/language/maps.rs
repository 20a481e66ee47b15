//! Index maps: reshaping, slicing and joining, with numpy's meaning.

use std::ops::Range;

use cipherblas_base::{Result, limits};
use cipherblas_ir::{Run, Selection};

use super::skeleton::{Action, Side, Step};
use super::walk::{Value, Walk};
use crate::bounds::Shape;

/// The number of entries along some axes.
fn size(lens: &[usize]) -> usize {
    lens.iter().product()
}

impl Walk<'_> {
    /// Replaces some `axes` by others with these `lens`, whose entries take the old ones as the `runs` say.
    pub(super) fn selected(
        &mut self,
        at: usize,
        value: Value,
        axes: Range<usize>,
        lens: &[usize],
        runs: Vec<Run>,
    ) -> Result<Value> {
        let shape = self.shape(value);
        let old = &shape[axes.clone()];
        if old == lens && runs == [Run::new(0, 0, size(old))] {
            return Ok(value);
        }
        let result = [&shape[..axes.start], lens, &shape[axes.end..]].concat();
        self.check_shape(at, &result)?;
        self.check(
            at,
            "the number of entries that are moved, times their places",
            limits::entries(&[size(lens), size(old)]),
            1 << 56,
        )?;
        self.spend(at, runs.len() as u64)?;
        let action = Action::Select(
            axes.start,
            Selection {
                output_axes: lens.len(),
                runs,
            },
        );
        let rank = result.len();
        let before = (0..axes.start).map(Some);
        let after = (axes.start + lens.len()..rank).map(Some);
        let labels = before
            .chain(old.iter().map(|_| None))
            .chain(after)
            .collect();
        Ok(self.add(Step::new(
            action,
            vec![Side {
                step: value.0,
                labels,
            }],
            result,
            rank,
        )))
    }

    /// The entries in row-major order under another shape, which has as many.
    pub(crate) fn reshaped(
        &mut self,
        at: usize,
        mut value: Value,
        shape: &[usize],
    ) -> Result<Value> {
        self.check_shape(at, shape)?;
        let old = self.shape(value);
        // A first axis of length 1 stays, since it may be that of the rows.
        let keeps_first = old.first() == Some(&1) && shape.first() == Some(&1);
        let counts = |axis: usize, len: usize| len > 1 || axis == 0 && keeps_first;
        let long = Vec::from_iter(
            (0..old.len())
                .filter(|&axis| counts(axis, old[axis]))
                .map(Some),
        );
        value = self.moved(value, &long);

        // Each shortest run of axes that has as many entries on both sides is reshaped on its own.
        let wanted = Vec::from_iter(
            (0..shape.len())
                .filter(|&axis| counts(axis, shape[axis]))
                .map(|axis| shape[axis]),
        );
        let mut start = 0;
        while start < wanted.len() {
            let current = self.shape(value);
            let [mut from, mut to] = [start + 1; 2];
            while size(&current[start..from]) != size(&wanted[start..to]) {
                if size(&current[start..from]) < size(&wanted[start..to]) {
                    from += 1
                } else {
                    to += 1
                }
            }
            let all = vec![Run::new(0, 0, size(&wanted[start..to]))];
            value = self.selected(at, value, start..from, &wanted[start..to], all)?;
            start = to;
        }
        let mut next = 0..;
        let from = Vec::from_iter(
            (0..shape.len()).map(|axis| counts(axis, shape[axis]).then(|| next.next()).flatten()),
        );
        Ok(self.moved(value, &from))
    }

    pub(crate) fn flattened(&mut self, at: usize, value: Value) -> Result<Value> {
        self.reshaped(at, value, &[size(&self.shape(value))])
    }

    /// Gives it a new axis of length 1 at this place.
    pub(super) fn with_axis(&mut self, at: usize, value: Value, place: usize) -> Result<Value> {
        let rank = self.shape(value).len();
        self.check(
            at,
            "the number of axes in this result",
            rank as u64 + 1,
            limits::RANK,
        )?;
        let mut from = Vec::from_iter((0..rank).map(Some));
        from.insert(place, None);
        Ok(self.moved(value, &from))
    }

    /// Removes an axis of length 1.
    pub(super) fn without_axis(&mut self, value: Value, axis: usize) -> Value {
        let from = Vec::from_iter(
            (0..self.shape(value).len())
                .filter(|&own| own != axis)
                .map(Some),
        );
        self.moved(value, &from)
    }

    pub(super) fn swapped(&mut self, value: Value, [one, other]: [usize; 2]) -> Value {
        let mut from = Vec::from_iter((0..self.shape(value).len()).map(Some));
        from.swap(one, other);
        self.moved(value, &from)
    }

    pub(super) fn transposed(&mut self, value: Value) -> Value {
        let from = Vec::from_iter((0..self.shape(value).len()).rev().map(Some));
        self.moved(value, &from)
    }

    /// `count` neighbouring places along an axis, from `start` on.
    pub(crate) fn narrowed(
        &mut self,
        at: usize,
        value: Value,
        axis: usize,
        start: usize,
        count: usize,
    ) -> Result<Value> {
        self.selected(
            at,
            value,
            axis..axis + 1,
            &[count],
            vec![Run::new(0, start, count)],
        )
    }

    /// One place along an axis, without that axis.
    pub(super) fn picked(
        &mut self,
        at: usize,
        value: Value,
        axis: usize,
        place: usize,
    ) -> Result<Value> {
        self.selected(at, value, axis..axis + 1, &[], vec![Run::new(0, place, 1)])
    }

    /// Moves the entries along an axis by `shift` places, and those that leave at one end enter at the other.
    pub(super) fn rolled(
        &mut self,
        at: usize,
        value: Value,
        axis: usize,
        shift: i64,
    ) -> Result<Value> {
        let len = self.shape(value)[axis];
        let shift = shift.rem_euclid(len as i64) as usize;
        let runs = [
            Run::new(0, len - shift, shift),
            Run::new(shift, 0, len - shift),
        ];
        self.selected(
            at,
            value,
            axis..axis + 1,
            &[len],
            runs.into_iter().filter(|run| run.count > 0).collect(),
        )
    }

    /// Arrays that differ only in the length of this axis, one after the other along it.
    pub(crate) fn concatenated(
        &mut self,
        at: usize,
        parts: &[Value],
        axis: usize,
    ) -> Result<Value> {
        let shapes = Vec::from_iter(parts.iter().map(|&part| self.shape(part)));
        let first = &shapes[0];
        let agrees = |own: &&Vec<usize>| {
            own.len() == first.len() && (0..own.len()).all(|at| at == axis || own[at] == first[at])
        };
        if let Some(other) = shapes.iter().find(|own| !agrees(own)) {
            return Err(self.invalid(
                at,
                format_args!(
                    "shape mismatch: {} and {} cannot be joined along this axis",
                    Shape(first),
                    Shape(other)
                ),
            ));
        }
        let len = shapes.iter().map(|shape| shape[axis]).sum();
        let mut placed = Vec::new();
        let mut start = 0;
        for (&part, shape) in parts.iter().zip(&shapes) {
            placed.push(self.selected(
                at,
                part,
                axis..axis + 1,
                &[len],
                vec![Run::new(start, 0, shape[axis])],
            )?);
            start += shape[axis];
        }
        self.total(at, &Action::Join, &placed)
    }

    /// Arrays of one shape, along a new axis at this place.
    pub(super) fn stacked(&mut self, at: usize, parts: &[Value], place: usize) -> Result<Value> {
        let first = self.shape(parts[0]);
        let mut placed = Vec::new();
        for (index, &part) in parts.iter().enumerate() {
            let shape = self.shape(part);
            if shape != first {
                return Err(self.invalid(
                    at,
                    format_args!(
                        "shape mismatch: {} and {} cannot be stacked",
                        Shape(&first),
                        Shape(&shape)
                    ),
                ));
            }
            placed.push(self.selected(
                at,
                part,
                place..place,
                &[parts.len()],
                vec![Run::new(index, 0, 1)],
            )?);
        }
        self.total(at, &Action::Join, &placed)
    }

    /// The sum or the join of at least one term, taken by halves so that few steps follow each other.
    pub(super) fn total(&mut self, at: usize, action: &Action, terms: &[Value]) -> Result<Value> {
        if let [only] = terms {
            return Ok(*only);
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        let halves = [
            self.total(at, action, left)?,
            self.total(at, action, right)?,
        ];
        self.entrywise(at, action.clone(), halves)
    }
}
