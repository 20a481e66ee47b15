//! The data given for a plan's operands, checked against the plan.

use ndarray::{Array, ArrayD, ArrayRef, ArrayViewD, CowArray, Dimension, IxDyn};

use crate::flaw::Labelling;
use crate::graph::View;
use crate::{Element, Error, Plan, Result};

pub(crate) type Widened<'a> = CowArray<'a, f64, IxDyn>;

/// Checks `data` against operand `index`, and gives it as `f64`, without a copy if it is that.
pub(crate) fn admit<'a, T: Element, D: Dimension>(
    plan: &Plan,
    index: usize,
    data: &'a ArrayRef<T, D>,
) -> Result<Widened<'a>> {
    let operand = plan.problem().operand(index);
    plan.problem().check_shape(index, data.shape())?;
    let values = T::widen(data.view().into_dyn());
    operand
        .bounds
        .enforce(Labelling::whole(&operand.name), values.view())?;
    Ok(values)
}

pub(crate) struct Values<'a> {
    pub(crate) plan: Plan,
    given: Vec<Option<Widened<'a>>>,
}

impl<'a> Values<'a> {
    pub(crate) fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            given: vec![None; plan.problem().statement.operands.len()],
        }
    }

    pub(crate) fn set<T: Element, D: Dimension>(
        &mut self,
        index: usize,
        data: &'a ArrayRef<T, D>,
    ) -> Result<()> {
        self.check_unset(index)?;
        self.given[index] = Some(admit(&self.plan, index, data)?);
        Ok(())
    }

    /// Sets an operand to data that the caller gives up, so that a step may [`take`](Self::take) it.
    pub(crate) fn set_owned<D: Dimension>(
        &mut self,
        index: usize,
        data: Array<f64, D>,
    ) -> Result<()> {
        self.check_unset(index)?;
        admit(&self.plan, index, &data)?;
        self.given[index] = Some(data.into_dyn().into());
        Ok(())
    }

    fn check_unset(&self, index: usize) -> Result<()> {
        if self.given[index].is_some() {
            let name = &self.plan.problem().operand(index).name;
            return Err(Error::Invalid(format!("`{name}` is given twice")));
        }
        Ok(())
    }

    /// Removes an operand that is held as a copy of its own, which nothing may read afterwards.
    pub(crate) fn take(&mut self, index: usize) -> Option<ArrayD<f64>> {
        self.given[index]
            .take_if(|data| data.is_owned())
            .map(CowArray::into_owned)
    }

    /// Fails unless all plain operands are given, and the encrypted ones too if `encrypted`.
    pub(crate) fn check_complete(&self, encrypted: bool) -> Result<()> {
        let mut operands = self
            .plan
            .problem()
            .statement
            .operands
            .iter()
            .zip(&self.given);
        match operands.find(|(operand, given)| given.is_none() && (encrypted || !operand.encrypted))
        {
            Some((operand, _)) => Err(Error::Invalid(format!(
                "the plan needs `{}`, which is not given",
                operand.name
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn get(&self, index: usize) -> ArrayViewD<'_, f64> {
        self.given[index]
            .as_ref()
            .expect("the operands were checked to be complete")
            .view()
    }

    /// A plain part of the formula, with an axis for each label in `order`.
    pub(crate) fn evaluate(
        &self,
        view: &View,
        order: impl IntoIterator<Item = usize>,
    ) -> Widened<'_> {
        self.plan
            .problem()
            .graph
            .evaluate(view, order, &|operand| self.get(operand))
    }
}

impl std::fmt::Debug for Values<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Values")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}
