//! Converts a value of kept data to the layout that its reader needs.
//!
//! | From | To | Op | Price |
//! |---|---|---|---|
//! | Packed | A constant for each entry | `unpack` | Nothing |
//! | A constant | All slots | `spread` | log2 N key switches |
//! | Constants | Packed | `pack` | A key switch for each entry |
//! | Rows | Constants, or back from all slots | `turn` | A multiplication |

use cipherblas_base::Result;
use cipherblas_formula::graph::View;
use cipherblas_ir::{Span, ValueId};
use cipherblas_program::ops::tables::mask::Mask;
use cipherblas_program::ops::tables::pack::{Pack, Spread, Unpack};
use cipherblas_program::ops::tables::turn::Turn;
use cipherblas_program::value::{Cut, Home};
use cipherblas_rlwe_matmul::blas::primes::constants::{packing_deviation, spreading_deviation};

use super::inputs::packed_spans;
use super::program::Program;

/// The label of an op that lies along the slots.
#[derive(Clone, PartialEq)]
pub(super) struct Rows {
    pub(super) label: usize,
    pub(super) cut: Cut,
}

impl Program<'_> {
    /// The rows of a value, as `view` shows it.
    pub(super) fn rows(&self, view: &View, value: ValueId) -> Option<Rows> {
        let table = self.table(value);
        Some(Rows {
            label: view.axes[table.row_axis()?]?,
            cut: table.home.cut()?.clone(),
        })
    }

    /// The span of each label of an op with these `rows`.
    pub(super) fn spans(&self, lens: &[usize], rows: Option<&Rows>) -> Vec<Span> {
        let mut spans = Span::one_each(lens);
        if let Some(rows) = rows {
            spans[rows.label] = Span::of_free_axis(0, rows.cut.block_rows.ilog2());
        }
        spans
    }

    /// The value with a ciphertext for each entry, but for any `rows` that `view` shows it to have.
    pub(super) fn apart(
        &mut self,
        view: &View,
        value: ValueId,
        rows: Option<&Rows>,
    ) -> Result<ValueId> {
        let table = self.table(value);
        match table.row_axis() {
            Some(axis) if rows.is_none() || self.rows(view, value).as_ref() != rows => self
                .push_product(
                    &Turn {
                        axis,
                        parts: None,
                        scale: self.plain_scale(1.0, false),
                    },
                    &[value],
                    true,
                ),
            None if table.has_fields() => self.push(&Unpack, &[value]),
            _ => Ok(value),
        }
    }

    /// The value in slots, where it meets an op's `rows` or another ciphertext.
    pub(super) fn in_slots(
        &mut self,
        view: &View,
        value: ValueId,
        rows: Option<&Rows>,
    ) -> Result<ValueId> {
        let mut value = self.apart(view, value, rows)?;
        if self.table(value).home == Home::Coefficients {
            value = self.lifted_above(
                value,
                spreading_deviation(&self.ring.model_at(self.table(value).depth)),
            )?;
            value = self.push(&Spread, &[value])?;
        }
        let axis = rows.and_then(|rows| {
            view.axes
                .iter()
                .position(|&label| label == Some(rows.label))
        });
        match axis
            .zip(rows)
            .filter(|_| self.table(value).home == Home::Slots)
        {
            Some((axis, rows)) => {
                let turn = Turn {
                    axis,
                    parts: Some(rows.cut.parts.to_vec()),
                    scale: self.plain_scale(1.0, false),
                };
                self.push_product(&turn, &[value], true)
            }
            None => Ok(value),
        }
    }

    /// Whether the spare rows of a value hold zeros. One with no rows is the same in all of them.
    pub(super) fn has_zero_spares(&self, value: ValueId) -> bool {
        let table = self.table(value);
        table
            .row_axis()
            .is_some_and(|axis| table.clean >> axis & 1 == 1)
    }

    /// The value with zeros in its spare rows.
    pub(super) fn masked(&mut self, value: ValueId) -> Result<ValueId> {
        match self
            .table(value)
            .row_axis()
            .filter(|_| !self.has_zero_spares(value))
        {
            Some(axis) => self.push_product(
                &Mask {
                    axes: 1 << axis,
                    scale: self.plain_scale(1.0, false),
                },
                &[value],
                true,
            ),
            None => Ok(value),
        }
    }

    /// The value in rows or packed, as a result is. A `reply` also fills its modulus.
    pub(super) fn finished(
        &mut self,
        root: &View,
        value: ValueId,
        is_reply: bool,
    ) -> Result<ValueId> {
        let rows = self.rows(root, value);
        let is_packed = self.table(value).has_fields();
        let mut value = if is_packed {
            value
        } else {
            self.apart(root, value, rows.as_ref())?
        };
        let spans = packed_spans(self.node(value).shape(), self.ring);
        let packs = !is_packed && rows.is_none();
        if is_reply {
            value = self.filled(value)?;
        } else if packs {
            let model = self.ring.model_at(self.table(value).depth);
            value = self.lifted_above(value, packing_deviation(&model, Span::slots(&spans)))?;
        }
        if packs {
            self.push(&Pack(spans), &[value])
        } else {
            Ok(value)
        }
    }
}
