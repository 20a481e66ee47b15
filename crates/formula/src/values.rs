//! The data given for a plan's operands, checked against the plan.

use std::sync::{Arc, OnceLock};

use cipherblas_base::{Error, Result};
use ndarray::{
    Array, Array1, Array2, ArrayD, ArrayRef, ArrayViewD, Axis, CowArray, Dimension, Ix2, IxDyn,
    concatenate,
};

use crate::element::Element;
use crate::graph::View;
use crate::graph::arrays::aligned;
use crate::interface::Folding;
use crate::product::{Factor, Piece, Product};
use crate::source::Source;
use crate::stages::Ball;
use crate::violation::Labelling;

pub type Widened<'a> = CowArray<'a, f64, IxDyn>;

/// Checks `data` against operand `index`, and gives it as `f64` with its columns in the order in which
/// they are computed. There is no copy if it is that already.
pub fn admit<'a, T: Element, D: Dimension>(
    source: &Source,
    index: usize,
    data: &'a ArrayRef<T, D>,
) -> Result<Widened<'a>> {
    source.check_shape(index, data.shape())?;
    admit_widened(source, index, T::widen(data.view().into_dyn()))
}

fn admit_widened<'a>(source: &Source, index: usize, values: Widened<'a>) -> Result<Widened<'a>> {
    let operand = source.operand(index);
    let has_planned_columns = values.shape().last() == Some(&operand.columns.len());
    let labelling = Labelling {
        columns: if has_planned_columns {
            &operand.columns
        } else {
            &[]
        },
        ..Labelling::whole(&operand.name)
    };
    source
        .given_bounds(index)
        .enforce(labelling, values.view())?;
    Ok(match source.naming.order(index) {
        Some(order) => values.select(Axis(values.ndim() - 1), order).into(),
        None => values,
    })
}

pub struct Values<'a> {
    pub source: Arc<Source>,
    given: Vec<Option<Widened<'a>>>,
    /// The [derived](crate::stages) operands, once all plain ones have been given.
    derived: OnceLock<Vec<ArrayD<f64>>>,
}

impl<'a> Values<'a> {
    pub fn new(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            given: vec![None; source.statement.operands.len()],
            derived: OnceLock::new(),
        }
    }

    pub fn set<T: Element, D: Dimension>(
        &mut self,
        index: usize,
        data: &'a ArrayRef<T, D>,
    ) -> Result<()> {
        self.check_unset(index)?;
        self.given[index] = Some(admit(&self.source, index, data)?);
        Ok(())
    }

    /// Sets an operand to data that the caller gives up, so that an op may [`take`](Self::take) it.
    pub fn set_owned<D: Dimension>(&mut self, index: usize, data: Array<f64, D>) -> Result<()> {
        self.check_unset(index)?;
        self.source.check_shape(index, data.shape())?;
        self.given[index] = Some(admit_widened(&self.source, index, data.into_dyn().into())?);
        Ok(())
    }

    /// Sets an encrypted operand to the array that is encrypted for it.
    pub fn set_encoded(&mut self, index: usize, encoded: Widened<'a>) -> Result<()> {
        self.check_unset(index)?;
        self.given[index] = Some(encoded);
        Ok(())
    }

    fn check_unset(&self, index: usize) -> Result<()> {
        if self.given[index].is_some() {
            let name = &self.source.operand(index).name;
            return Err(Error::Invalid(format!("`{name}` is given twice")));
        }
        Ok(())
    }

    /// Removes an operand that is held as a copy of its own, which nothing may read afterwards.
    pub fn take(&mut self, index: usize) -> Option<ArrayD<f64>> {
        // With several results, a later op may read it.
        let has_one_result = self.source.targets.len() == 1;
        self.given
            .get_mut(index)?
            .take_if(|data| data.is_owned() && has_one_result)
            .map(CowArray::into_owned)
    }

    /// Fails unless all plain operands are given, and the encrypted ones too if `encrypted`. It then
    /// computes the derived ones.
    pub fn check_complete(&self, encrypted: bool) -> Result<()> {
        let mut operands = self.source.statement.operands.iter().zip(&self.given);
        match operands.find(|(operand, given)| given.is_none() && (encrypted || !operand.encrypted))
        {
            Some((operand, _)) => Err(Error::Invalid(format!(
                "the plan needs `{}`, which is not given",
                operand.name
            ))),
            None => self.derive(),
        }
    }

    fn derive(&self) -> Result<()> {
        let stages = &self.source.stages;
        let Some(steps) = stages
            .derived
            .as_ref()
            .filter(|_| self.derived.get().is_none())
        else {
            return Ok(());
        };
        let results = steps.evaluate(&mut |operand| Ball::new(self.get(operand)), None)?;
        let mut derived = Vec::new();
        for (result, declared) in results
            .into_iter()
            .zip(&stages.operands[self.given.len()..])
        {
            // The true values are in this range, so only a rounding can have left it.
            let [low, high] = declared.bounds.range;
            let values = result.values.mapv(|entry| {
                if entry.is_finite() {
                    entry.clamp(low, high)
                } else {
                    entry
                }
            });
            declared.bounds.enforce(Labelling::whole(&declared.name), values.view()).map_err(|_| {
                Error::out_of_bounds(format!(
                    "a function of `{}` gives no finite number, as with a division by zero or the root of a negative number; fix the data",
                    declared.name
                ))
            })?;
            derived.push(values);
        }
        self.derived.get_or_init(|| derived);
        Ok(())
    }

    /// The rows of the source's [index](Source::index), if it has one. Its operands have been given.
    pub fn count(&self) -> Result<Option<usize>> {
        let rows = |operand: usize| self.get(operand).len_of(Axis(0));
        let index = self.source.index.as_ref();
        index
            .map(|index| index.count(&self.source.graph, rows))
            .transpose()
    }

    /// Repeats the last row of each operand of the index until it has the declared rows. The results of those are
    /// copies, so they show nothing new.
    pub fn fill_index(&mut self) -> Result<()> {
        let source = self.source.clone();
        let Some((index, count)) = source.index.as_ref().zip(self.count()?) else {
            return Ok(());
        };
        let rows = Vec::from_iter((0..index.capacity).map(|row| row.min(count - 1)));
        for &operand in index.operands.iter().filter(|_| count < index.capacity) {
            let filled = self.get(operand).select(Axis(0), &rows);
            let declared = source.operand(operand);
            let name = &declared.name;
            declared.bounds.enforce(Labelling::whole(name), filled.view()).map_err(|_| {
                Error::Invalid(format!(
                    "`{name}` has {count} rows, and filling it up to {} would pass its norms; plan again for its own rows",
                    index.capacity
                ))
            })?;
            self.given[operand] = Some(filled.into());
        }
        Ok(())
    }

    /// The operand `index`, if it has been given.
    pub fn given(&self, index: usize) -> Option<ArrayViewD<'_, f64>> {
        match index.checked_sub(self.given.len()) {
            Some(derived) => Some(self.derived.get()?[derived].view()),
            None => self.given[index].as_ref().map(|values| values.view()),
        }
    }

    pub fn get(&self, index: usize) -> ArrayViewD<'_, f64> {
        self.given(index)
            .expect("the operands were checked to be complete")
    }

    /// A plain part of the formula, with an axis for each label in `order`.
    pub fn evaluate(&self, view: &View, order: impl IntoIterator<Item = usize>) -> Widened<'_> {
        self.source
            .graph
            .evaluate(view, order, &|operand| self.get(operand))
    }
}

impl std::fmt::Debug for Values<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Values").finish_non_exhaustive()
    }
}

impl Values<'_> {
    /// The matrix of a plain factor.
    pub fn matrix(&self, factor: &Factor) -> CowArray<'_, f64, Ix2> {
        self.stacked(&factor.pieces).expect("a factor has a piece")
    }

    /// Those pieces of a plain factor that are not diagonal, one above the other.
    pub fn dense_part(&self, factor: &Factor) -> Option<CowArray<'_, f64, Ix2>> {
        self.stacked(
            factor
                .pieces
                .iter()
                .filter(|piece| piece.diagonal.is_none()),
        )
    }

    fn stacked<'p>(
        &self,
        pieces: impl IntoIterator<Item = &'p Piece>,
    ) -> Option<CowArray<'_, f64, Ix2>> {
        let parts = pieces.into_iter().map(|piece| {
            let array = self.evaluate(&piece.view, piece.folding.order());
            in_label_order(&piece.folding).fold(array)
        });
        parts.reduce(|above, below| concatenate![Axis(0), above.view(), below.view()].into())
    }

    /// The diagonal of each piece of a product's plain factor that is diagonal.
    pub fn diagonals(&self, product: &Product) -> Vec<Array1<f64>> {
        let columns = &product.folding.0[1];
        let shape = Vec::from_iter(columns.iter().map(|&axis| product.shape[axis]));
        let entries = |view: &View| {
            let values = self.evaluate(view, columns.iter().copied());
            let values = values
                .broadcast(&shape[..])
                .expect("a diagonal varies only along the columns");
            values.iter().copied().collect()
        };
        let pieces = product.factors[1].pieces.iter();
        pieces
            .filter_map(|piece| piece.diagonal.as_ref().map(entries))
            .collect()
    }

    /// The plain term that is added to an encrypted factor, as a matrix that broadcasts to it.
    pub fn offset(&self, factor: &Factor) -> Option<Array2<f64>> {
        let piece = &factor.pieces[0];
        let sum = &self.source.graph[&piece.view];
        let term = self.evaluate(piece.offset(&self.source.graph)?, 0..sum.rank);
        Some(piece.own_folding().fold_term(term, sum.shape()))
    }

    /// The matrix of a plain factor, which uses up an operand that was given away.
    pub fn take_matrix(&mut self, factor: &Factor) -> CowArray<'_, f64, Ix2> {
        let Some(array) = factor.operand.and_then(|operand| self.take(operand)) else {
            return self.matrix(factor);
        };
        let Piece { view, folding, .. } = &factor.pieces[0];
        in_label_order(folding).fold(aligned(array, view, folding.order()).into())
    }

    /// The plain term of a product, as a matrix that broadcasts to it.
    pub fn bias(&self, product: &Product) -> Option<Array2<f64>> {
        let bias = self.evaluate(product.bias.as_ref()?, 0..product.shape.len());
        let mut shape = product.shape.clone();
        if let Some(index) = self.source.index.as_ref().filter(|_| product.follows_index) {
            shape[index.axis] = bias.len_of(Axis(index.axis));
        }
        Some(product.folding.fold_term(bias, &shape))
    }
}

/// The folding of an array whose axes are already in the order of this one's labels.
fn in_label_order(folding: &Folding) -> Folding {
    let [rows, columns] = folding.0.each_ref().map(Vec::len);
    Folding([(0..rows).collect(), (rows..rows + columns).collect()])
}
