//! Indices between square brackets, with numpy's meaning.

use cipherblas_base::Result;
use cipherblas_ir::Run;

use super::interpreter::Interpreter;
use super::syntax::{Kind, Node};
use super::walk::Value;
use crate::bounds::Shape;

impl Interpreter<'_> {
    /// `value[indices]`.
    pub(super) fn indexed(
        &mut self,
        at: usize,
        mut value: Value,
        indices: &[Node],
    ) -> Result<Value> {
        let is_ellipsis = |index: &&Node| matches!(index.kind, Kind::Ellipsis);
        let named = indices
            .iter()
            .filter(|index| !is_ellipsis(index) && !self.is_none(index))
            .count();
        let shape = self.shape(value);
        if indices.is_empty()
            || named > shape.len()
            || indices.iter().filter(is_ellipsis).count() > 1
        {
            return Err(self.invalid(
                at,
                format_args!("these indices do not suit the shape {}", Shape(&shape)),
            ));
        }
        self.check_lists(indices)?;
        let mut axis = 0;
        for index in indices {
            let before = self.shape(value);
            match &index.kind {
                Kind::Ellipsis => {
                    axis += shape.len() - named;
                    continue;
                }
                _ if self.is_none(index) => value = self.walk.with_axis(index.at, value, axis)?,
                Kind::Slice(parts) => {
                    let run = self.slice(index.at, parts, before[axis])?;
                    value = self.walk.selected(
                        index.at,
                        value,
                        axis..axis + 1,
                        &[run.count],
                        vec![run],
                    )?;
                }
                Kind::List(items) if !items.is_empty() => {
                    let run =
                        |(output, item)| Ok(Run::new(output, self.place(item, before[axis])?, 1));
                    let runs = items.iter().enumerate().map(run).collect::<Result<_>>()?;
                    value = self.walk.selected(
                        index.at,
                        value,
                        axis..axis + 1,
                        &[items.len()],
                        runs,
                    )?;
                }
                _ => {
                    value = self.walk.picked(
                        index.at,
                        value,
                        axis,
                        self.place(index, before[axis])?,
                    )?;
                    continue;
                }
            }
            axis += 1;
        }
        Ok(value)
    }

    /// Refuses the uses of a list for which numpy pairs up indices or moves axes.
    fn check_lists(&self, indices: &[Node]) -> Result<()> {
        let lists = Vec::from_iter(
            indices
                .iter()
                .filter(|index| matches!(index.kind, Kind::List(_))),
        );
        let picks = |index: &Node| {
            !matches!(index.kind, Kind::Slice(_) | Kind::Ellipsis) && !self.is_none(index)
        };
        let groups = indices
            .chunk_by(|one, other| picks(one) == picks(other))
            .filter(|group| picks(&group[0]));
        if lists.len() > 1 || lists.len() == 1 && groups.count() > 1 {
            let message = "a list cannot stand with another, or apart from a number; index one axis after the other, as in `x[[0, 2]][:, [1, 3]]`";
            return Err(self.invalid(lists[0].at, message));
        }
        Ok(())
    }

    /// One place along an axis of this length. A negative one counts from the end.
    fn place(&self, index: &Node, len: usize) -> Result<usize> {
        let len = len as i64;
        let place = Some(self.whole(index)?).filter(|place| (-len..len).contains(place));
        let place = place.ok_or_else(|| {
            self.invalid(
                index.at,
                format_args!("this index is outside an axis of length {len}"),
            )
        })?;
        Ok(place.rem_euclid(len) as usize)
    }

    /// What a slice takes from an axis of this length, by Python's rules.
    fn slice(&self, at: usize, parts: &[Option<Node>; 3], len: usize) -> Result<Run> {
        let number = |part: &Option<Node>| {
            part.as_ref()
                .filter(|node| !self.is_none(node))
                .map(|node| self.whole(node))
                .transpose()
        };
        let len = len as i64;
        let step = number(&parts[2])?.unwrap_or(1);
        let [least, most] = if step > 0 { [0, len] } else { [-1, len - 1] };
        let end = |given: Option<i64>, default| {
            given.map_or(default, |end| {
                if end < 0 { end + len } else { end }.clamp(least, most)
            })
        };
        let start = end(number(&parts[0])?, if step > 0 { least } else { most });
        let stop = end(number(&parts[1])?, if step > 0 { most } else { least });
        let distance = (stop - start) * step.signum();
        if distance <= 0 {
            return Err(self.invalid(
                at,
                format_args!("this slice of an axis of length {len} is empty, or has the step 0"),
            ));
        }
        let count = distance.unsigned_abs().div_ceil(step.unsigned_abs()) as usize;
        Ok(Run {
            input_step: if count == 1 { 1 } else { step as isize },
            ..Run::new(0, start as usize, count)
        })
    }
}
