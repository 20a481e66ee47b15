//! The names of every axis of a statement's operands, and the order that matches them up.
//!
//! An operand's data comes in the order of its own names. Its bounds, and all that is computed, have
//! the order of the first operand that it meets with those names.

use cipherblas_base::{Error, Result};

use crate::language::{Formula, printable};
use crate::meetings::{Meetings, OperandAxis};
use crate::names::{Names, overlap, places};

/// What [`Naming::of`] needs of an operand.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub name: &'a str,
    pub shape: &'a [usize],
    pub columns: &'a Names,
}

#[derive(Clone, Debug, Default)]
pub struct Naming {
    /// For operands that are computed in another order, the declared column at each place.
    orders: Vec<(usize, Vec<usize>)>,
    /// The names of each axis that has any, in the order in which they are computed.
    axes: Vec<(OperandAxis, Names)>,
}

impl Naming {
    /// Matches the named axes that meet, and passes their names on to the others.
    ///
    /// # Errors
    ///
    /// It refuses two axes that share only some names, and an order that is in doubt.
    pub fn of(formula: &Formula, operands: &[Named]) -> Result<Self> {
        let mut naming = Self::default();
        for (operand, named) in operands.iter().enumerate() {
            if let Some(axis) = named
                .shape
                .len()
                .checked_sub(1)
                .filter(|_| !named.columns.is_empty())
            {
                naming
                    .axes
                    .push((OperandAxis { operand, axis }, named.columns.clone()));
            }
        }
        if naming.axes.is_empty() {
            return Ok(naming);
        }
        let shapes = Vec::from_iter(operands.iter().map(|named| (named.name, named.shape)));
        // Reading the formula refuses shapes that do not fit, and points at the place.
        if let Some(skeleton) = formula.skeleton(&shapes).filter(|skeleton| skeleton.fits) {
            let meetings = Meetings::of(&skeleton);
            for group in meetings.groups() {
                naming.match_up(&group, meetings.is_placed(group[0]), operands)?;
            }
        }
        Ok(naming)
    }

    fn match_up(
        &mut self,
        group: &[OperandAxis],
        is_placed: bool,
        operands: &[Named],
    ) -> Result<()> {
        let shown = |axis: &OperandAxis| format!("`{}`", printable(operands[axis.operand].name));
        // The first axis with each set of names.
        let mut leaders = Vec::<(OperandAxis, Names)>::new();
        let mut reordered = None;
        for (axis, own) in self
            .axes
            .iter_mut()
            .filter(|(axis, _)| group.contains(axis))
        {
            let Some((leader, names)) = leaders.iter().find(|(_, names)| overlap(names, own))
            else {
                leaders.push((*axis, own.clone()));
                continue;
            };
            let order = places(names, own).map_err(|cause| {
                Error::Invalid(format!(
                    "{}, but meets those of {}; give both the same names, or leave one without any",
                    cause.explain(&shown(axis), "column"),
                    shown(leader)
                ))
            })?;
            if !order.is_sorted() {
                *own = order.iter().map(|&place| own[place].clone()).collect();
                reordered = Some([*leader, *axis]);
                self.orders.push((axis.operand, order));
            }
        }
        let Some((_, names)) = leaders.first() else {
            return Ok(());
        };
        let unnamed = Vec::from_iter(group.iter().filter(|axis| self.names(**axis).is_none()));
        if let Some(pair) = reordered {
            let [one, other] = pair.each_ref().map(shown);
            if is_placed {
                return Err(Error::Invalid(format!(
                    "{one} and {other} have their columns in different orders, and the formula goes by their places; declare both in one order"
                )));
            }
            let other_leaders = leaders
                .iter()
                .map(|(axis, _)| axis)
                .filter(|axis| **axis != pair[0]);
            if let Some(third) = unnamed.iter().copied().chain(other_leaders).next() {
                return Err(Error::Invalid(format!(
                    "{one} and {other} have their columns in different orders, and {} could be in either; declare both in its order",
                    shown(third)
                )));
            }
        }
        self.axes
            .extend(unnamed.into_iter().map(|axis| (*axis, names.clone())));
        Ok(())
    }

    /// The names along an axis, its own or those that it has taken, in the order in which they are computed.
    pub fn names(&self, axis: OperandAxis) -> Option<&Names> {
        let found = self.axes.iter().find(|(own, _)| *own == axis);
        found.map(|(_, names)| names)
    }

    /// If an operand is computed in another order than it is given, the given column at each place.
    pub fn order(&self, operand: usize) -> Option<&[usize]> {
        let found = self.orders.iter().find(|(own, _)| *own == operand);
        found.map(|(_, order)| &order[..])
    }
}
