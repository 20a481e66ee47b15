//! What a sender computes from one operand before it encrypts.

use std::sync::Arc;

use cipherblas_base::Result;
use ndarray::{ArrayD, ArrayViewD};

use super::local::{Ball, Local};
use super::ranges::Ranges;
use crate::bounds::Declared;
use crate::language::skeleton::Skeleton;
use crate::language::{Value, Walk};
use crate::limits::Limits;
use crate::scales::Scales;

#[derive(Clone, Debug)]
pub struct Opening {
    /// Its one result is the array that is encrypted.
    pub steps: Local,
    /// Whether each row of that array comes from the same row of the operand, and from no other.
    pub keeps_rows: bool,
    /// Whether its last axis is that of the operand.
    pub keeps_columns: bool,
    /// The shape of each value that the server needs. If there are several, they lie side by side, flattened but for
    /// any rows that are kept.
    forms: Vec<Vec<usize>>,
}

impl Opening {
    /// The one that computes these `forms` of an `operand`, which are steps of the `whole` formula.
    pub(super) fn new(
        whole: &Skeleton,
        text: &Arc<str>,
        operand: usize,
        forms: &[usize],
        limits: Limits,
    ) -> Result<Self> {
        let shape = whole.steps[operand].shape();
        let copied = || {
            let mut walk = Walk::new(text, &[shape], true);
            let values = walk.copied(whole, &[(operand, Value(0))], forms);
            (walk, values)
        };
        let (walk, values) = copied();
        let rows = walk.finish(&values).course(&[(0, 0)][..shape.len().min(1)]);
        let keeps_rows = rows.is_apart && rows.ends.iter().all(|&end| end == Some(0));

        let (mut walk, mut values) = copied();
        let shapes = Vec::from_iter(values.iter().map(|&value| walk.shape(value)));
        if values.len() > 1 {
            let at = whole.steps[operand].at;
            for (value, shape) in values.iter_mut().zip(&shapes) {
                *value = walk.reshaped(at, *value, &flattened(shape, keeps_rows))?;
            }
            values = vec![walk.concatenated(at, &values, keeps_rows.into())?];
        }
        let last = walk.shape(values[0]).len().checked_sub(1);
        let skeleton = walk.finish(&values);
        let columns = skeleton.course(&Vec::from_iter(
            shape.len().checked_sub(1).map(|last| (0, last)),
        ));
        Ok(Self {
            steps: Local::new(skeleton, text, limits)?,
            keeps_rows,
            keeps_columns: columns.ends == [last],
            forms: shapes,
        })
    }

    /// The operand as the server's graph has it.
    pub(super) fn declared(&self, given: &Declared) -> Result<Declared> {
        let mut bounds = Ranges::of(&self.steps, |_| Some(given.bounds.clone()))?.of_result(0)?;
        bounds.scales = self.column_scales(given)?;
        let centre = given.centre.filter(|_| {
            bounds.range == given.bounds.range && bounds.integer == given.bounds.integer
        });
        Ok(Declared {
            centre,
            ..Declared::new(&given.name, true, bounds)
        })
    }

    /// The limits for a table's columns, if it has any and is only moved to another table.
    fn column_scales(&self, given: &Declared) -> Result<Option<Scales>> {
        let steps = &self.steps.skeleton.steps;
        let is_moved = self.keeps_rows && steps[1..].iter().all(|step| step.only_moves());
        let are_tables = given.bounds.shape.len() == 2 && steps[steps.len() - 1].rank == 2;
        let Some(scales) = given
            .bounds
            .scales
            .as_ref()
            .filter(|scales| scales.axis == 1 && is_moved && are_tables)
        else {
            return Ok(None);
        };
        let limits = self.apply(scales.powers(1, 2).view())?;
        Ok((2..=crate::scales::MOST)
            .contains(&limits.len())
            .then(|| Scales::above(1, limits)))
    }

    /// Each form, as the server takes it out of the `encrypted` array.
    pub(super) fn forms(&self, walk: &mut Walk, at: usize, encrypted: Value) -> Result<Vec<Value>> {
        if self.forms.len() == 1 {
            return Ok(vec![encrypted]);
        }
        let axis = usize::from(self.keeps_rows);
        let mut start = 0;
        let mut forms = Vec::new();
        for shape in &self.forms {
            let len = flattened(shape, self.keeps_rows)[axis];
            let part = walk.narrowed(at, encrypted, axis, start, len)?;
            forms.push(walk.reshaped(at, part, shape)?);
            start += len;
        }
        Ok(forms)
    }

    pub(crate) fn apply(&self, operand: ArrayViewD<f64>) -> Result<ArrayD<f64>> {
        let mut results = self
            .steps
            .evaluate(&mut |_| Ball::new(operand.view()), None)?;
        Ok(results.swap_remove(0).values.into_owned())
    }
}

fn flattened(shape: &[usize], keeps_rows: bool) -> Vec<usize> {
    let (rows, rest) = shape.split_at(keeps_rows.into());
    [rows, &[rest.iter().product()]].concat()
}
