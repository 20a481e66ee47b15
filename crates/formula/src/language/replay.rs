//! Turns the steps of a skeleton into the nodes of a graph.

use cipherblas_base::{Error, Result};

use super::advice::Growth;
use super::function::Function;
use super::reader::{Array, Reader};
use super::skeleton::{Action, Skeleton, Step};
use super::syntax::point_at;
use crate::graph::arrays::lens_of;
use crate::graph::{first, volume};

impl Reader<'_> {
    /// The value of a step whose sides have these values. They may have other lengths along an axis that stays apart.
    pub(crate) fn step(&mut self, step: &Step, sides: &[Array]) -> Result<Array> {
        let at = step.at;
        let rank = step.rank;
        let views = Vec::from_iter(step.sides.iter().map(|side| side.view()));
        let lens = || {
            lens_of(
                step.lens.len(),
                [0, sides.len() - 1].map(|side| (&views[side], &sides[side].shape[..])),
            )
        };
        let summed = first(step.lens.len()) & !first(rank);
        let mut array = match (&step.action, sides) {
            (Action::Operand(index), _) => self.operand(*index),
            (Action::Number(bits), _) => self.number(f64::from_bits(*bits)),
            (Action::Folded(bits), _) => self.folded(f64::from_bits(*bits)),
            (Action::Constant(op), _) => Array::new(
                self.graph.insert(op.clone(), &step.lens, rank),
                step.lens.clone(),
            ),
            (Action::Moved, [side])
                if views[0].axes.iter().copied().eq((0..rank).rev().map(Some)) =>
            {
                side.transposed()
            }
            (Action::Moved, [side]) => Array::new(side.view.within(&views[0].axes), lens()),
            (Action::Select(start, selection), [side]) => {
                let count = side.shape.len() + selection.output_axes - rank;
                self.selected(
                    side,
                    [*start, count],
                    &step.lens[*start..][..selection.output_axes],
                    selection.clone(),
                )
            }
            (Action::Negation, [side]) => self.negated(side),
            (Action::Power(power), [side]) => self.raised(side, *power),
            (Action::Reduction, [side]) => self.sum(side.clone(), views[0].axes_in(summed)),
            (Action::Centred(axis), [side]) => self.centred(at, side.clone(), *axis)?,
            (Action::Sum | Action::Join, [left, right]) => self.added(left, right),
            (Action::Difference, [left, right]) => {
                let negated = self.negated(right);
                self.added(left, &negated)
            }
            (Action::Product, [left, right]) => self.entrywise_product(left, right),
            (Action::Quotient, [left, right]) if self.graph[&right.view].encrypted => {
                let reciprocal = self.inverted(right);
                self.entrywise_product(left, &reciprocal)
            }
            (Action::Function(Function::Entrywise(curve)), [side])
                if self.graph[&side.view].encrypted =>
            {
                self.activated(side, *curve)
            }
            (Action::Function(Function::Softmax(axis)), [side]) => self.softmax(side, *axis),
            (Action::Quotient, [left, right]) => self.divided(at, left, right)?,
            (Action::MatMul, [left, right]) => self.chained(left.clone(), right.clone()),
            (Action::Contraction, _) => {
                let factors = [0, 1].map(|side| sides[side].view.within(&views[side].axes));
                Array::new(
                    self.graph.product(&lens(), first(rank), factors),
                    lens()[..rank].into(),
                )
            }
            (Action::Convolution(sliding), [image, kernel]) => {
                self.convolved(image, kernel, *sliding)
            }
            _ => {
                return Err(Error::Unsupported(point_at(
                    self.text,
                    at,
                    "this step is no sum or product",
                )));
            }
        };
        if let Some(ddof) = step.ddof {
            let count = self.number(volume(&lens(), summed) - ddof as f64);
            array = self.divided(at, &array, &count)?;
        }
        if step.is_shared {
            array.chain.clear();
        }
        Ok(array)
    }

    /// The value of each step that a result needs. A `given` operand has another value than the graph's own.
    pub(crate) fn replay(
        &mut self,
        skeleton: &Skeleton,
        given: Option<(usize, Array)>,
    ) -> Result<Vec<Option<Array>>> {
        let needed = skeleton.needed(&skeleton.results, |_| false);
        let mut arrays = vec![None; needed.len()];
        if let Some((operand, array)) = given {
            arrays[operand] = Some(array);
        }
        for (index, step) in skeleton.steps.iter().enumerate() {
            if !needed[index] || arrays[index].is_some() {
                continue;
            }
            let sides = Vec::from_iter(
                step.sides
                    .iter()
                    .filter_map(|side| arrays[side.step].clone()),
            );
            let array = self.step(step, &sides)?;
            if !self.graph[&array.view].is_moderate() {
                let message = "the bounds of the factors multiply to a number outside 1e-220..1e220; scale the data";
                return Err(Error::Limit(point_at(self.text, step.at, message)));
            }
            arrays[index] = Some(array);
        }
        Ok(arrays)
    }

    /// Tells where the bounds grow most, and what to declare, from the `arrays` that the steps have been replayed as.
    pub(crate) fn advice(&self, skeleton: &Skeleton, arrays: &[Option<Array>]) -> String {
        let mut steepest = None;
        for (step, array) in skeleton.steps.iter().zip(arrays) {
            let Some(array) = array else { continue };
            let sides = step.sides.iter().flat_map(|side| &arrays[side.step]);
            let largest = sides
                .map(|side| self.graph[&side.view].magnitude())
                .reduce(f64::max);
            Growth::record(&mut steepest, self.graph, step.at, array.view.node, largest);
        }
        steepest
            .map(|growth| growth.advice(self.text, self.graph))
            .unwrap_or_default()
    }
}
