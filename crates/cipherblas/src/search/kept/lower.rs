//! Turns a graph into ops, from the kept operands up to the results.

use std::collections::HashMap;

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, Node, Op, View, Window};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_ir::{Span, ValueId};
use cipherblas_program::ops::tables::Placement;
use cipherblas_program::ops::tables::add::Add;
use cipherblas_program::ops::tables::add_plain::AddPlain;
use cipherblas_program::ops::tables::load::Load;
use cipherblas_program::ops::tables::multiply::Multiply;
use cipherblas_program::ops::tables::multiply_plain::MultiplyPlain;
use cipherblas_program::ops::tables::scale::Scale;
use cipherblas_program::ops::tables::sum::Sum;
use cipherblas_program::ops::tables::turn::Frame;
use cipherblas_program::ops::tables::windows::{Windows, image_spans};
use cipherblas_program::value::mistyped;

use super::inputs::Input;
use super::layouts::Rows;
use super::program::Program;

/// A whole number up to this size multiplies a ciphertext as it is. A larger one changes its scale.
const LARGEST_WHOLE_GAIN: f64 = 65536.0;

/// An encrypted side of an op.
#[derive(Clone, Copy)]
struct Side<'a> {
    view: &'a View,
    value: ValueId,
}

impl<'a> Side<'a> {
    /// `None` if `view` is plain, and so has none of the `values`.
    fn of(view: &'a View, values: &HashMap<usize, ValueId>) -> Option<Self> {
        Some(Self {
            view,
            value: *values.get(&view.node)?,
        })
    }
}

fn label_of(rows: Option<&Rows>) -> Labels {
    rows.map_or(0, |rows| 1 << rows.label)
}

impl Program<'_> {
    /// Computes every encrypted node. It gives the value of each target's root. The `inputs` are loaded with this many
    /// primes `gone`, unless they have fewer.
    pub(super) fn lower(&mut self, inputs: &[Input], gone: usize) -> Result<Vec<ValueId>> {
        let graph = &self.source.graph;
        let mut values = HashMap::new();
        for (slot, input) in inputs.iter().enumerate() {
            let load = Load {
                parts: input.parts.clone(),
                dropped: gone.saturating_sub(input.holding.depth),
            };
            let mut value = self.push(&load, &[slot])?;
            if input.is_turned {
                value = self.apart(
                    &View::whole(input.map.node, input.map.shape.len()),
                    value,
                    None,
                )?;
            }
            values.insert(input.map.node, value);
        }
        for at in self.source.computed_nodes() {
            let node = &graph[at];
            let side = |view| Side::of(view, &values);
            let value = match &node.op {
                Op::Add([one, other]) | Op::Product([one, other]) if node.encrypted => {
                    let is_sum = matches!(node.op, Op::Add(_));
                    match (side(one), side(other)) {
                        (Some(left), Some(right)) if is_sum => self.add(at, [left, right])?,
                        (Some(left), Some(right)) => self.multiply(at, [left, right])?,
                        (Some(secret), None) | (None, Some(secret)) if is_sum => {
                            self.add_plain(at, secret)?
                        }
                        (Some(secret), None) => self.multiply_plain(at, secret, other)?,
                        (None, Some(secret)) => self.multiply_plain(at, secret, one)?,
                        (None, None) => return Err(mistyped()),
                    }
                }
                Op::Windows(image, window) if node.encrypted => {
                    self.windows(at, side(image).ok_or_else(mistyped)?, *window)?
                }
                _ => continue,
            };
            values.insert(at, value);
        }
        Ok(self
            .source
            .targets
            .iter()
            .map(|target| values[&target.root.node])
            .collect())
    }

    fn lens(&self, node: usize) -> &[usize] {
        &self.source.graph[node].lens
    }

    fn placement(&self, node: usize, rows: Option<&Rows>) -> Placement {
        Placement {
            node,
            spans: self.spans(self.lens(node), rows),
        }
    }

    /// The spans of an op's labels under which a packed `side` stays as it is, if it has all of those labels.
    fn packed_placement(&self, node: usize, side: Side) -> Option<Placement> {
        let table = self.table(side.value);
        let mut spans = Span::one_each(self.lens(node));
        for (label, &span) in side.view.axes.iter().zip(&table.spans) {
            label.iter().for_each(|&label| spans[label] = span);
        }
        let has_all = (0..spans.len()).all(|label| side.view.labels() >> label & 1 == 1);
        (table.has_fields() && has_all).then_some(Placement { node, spans })
    }

    /// The rows of an op with two encrypted `sides`. If both have rows, the larger table keeps its own.
    fn common_rows(&self, sides: [Side; 2]) -> Option<Rows> {
        let mut sides = sides;
        sides.sort_by(|one, other| {
            self.table(other.value)
                .ciphertexts()
                .total_cmp(&self.table(one.value).ciphertexts())
        });
        sides
            .iter()
            .find_map(|side| self.rows(side.view, side.value))
    }

    fn add(&mut self, node: usize, sides: [Side; 2]) -> Result<ValueId> {
        let [left, right] = sides;
        if let [Some(one), Some(other)] = sides.map(|side| self.packed_placement(node, side))
            && one.spans == other.spans
        {
            let terms = self.matched([left.value, right.value])?;
            return self.push(&Add(one), &terms);
        }
        let rows = self.common_rows(sides);
        let convert = if rows.is_some() {
            Self::in_slots
        } else {
            Self::apart
        };
        let left = convert(self, left.view, left.value, rows.as_ref())?;
        let right = convert(self, right.view, right.value, rows.as_ref())?;
        let terms = self.matched([left, right])?;
        self.push(&Add(self.placement(node, rows.as_ref())), &terms)
    }

    /// The plain term is zero in the spare rows, so those keep their zeros.
    fn add_plain(&mut self, node: usize, secret: Side) -> Result<ValueId> {
        if let Some(placement) = self.packed_placement(node, secret) {
            return self.push(
                &AddPlain {
                    placement,
                    padded: 0,
                },
                &[secret.value],
            );
        }
        let rows = self.rows(secret.view, secret.value);
        let value = self.apart(secret.view, secret.value, rows.as_ref())?;
        self.push(
            &AddPlain {
                placement: self.placement(node, rows.as_ref()),
                padded: label_of(rows.as_ref()),
            },
            &[value],
        )
    }

    fn multiply(&mut self, node: usize, sides: [Side; 2]) -> Result<ValueId> {
        let rows = self.common_rows(sides);
        let mut factors = [0; 2];
        for (factor, side) in factors.iter_mut().zip(sides) {
            *factor = self.in_slots(side.view, side.value, rows.as_ref())?;
        }
        let sums_rows = label_of(rows.as_ref()) & self.source.graph[node].summed() != 0;
        if sums_rows && !factors.iter().any(|&factor| self.has_zero_spares(factor)) {
            // Of the sides with rows, the one with more levels to spare is cleared.
            let with_rows = (0..2).filter(|&side| self.table(factors[side]).row_axis().is_some());
            let side = with_rows
                .max_by_key(|&side| self.levels(factors[side]).left)
                .ok_or_else(mistyped)?;
            factors[side] = self.masked(factors[side])?;
        }
        let factors = [self.factor(factors[0])?, self.factor(factors[1])?];
        self.push_product(
            &Multiply(self.placement(node, rows.as_ref())),
            &factors,
            false,
        )
    }

    /// A number multiplies as it is if it is a small integer, and otherwise changes the scale.
    fn multiply_number(&mut self, node: usize, secret: Side, gain: f64) -> Result<ValueId> {
        let rows = self.rows(secret.view, secret.value);
        let (value, placement) = match self.packed_placement(node, secret) {
            Some(placement) => (secret.value, placement),
            None => (
                self.apart(secret.view, secret.value, rows.as_ref())?,
                self.placement(node, rows.as_ref()),
            ),
        };
        let is_whole = self.is_exact() || gain.fract() == 0.0 && gain.abs() <= LARGEST_WHOLE_GAIN;
        let by = if is_whole { gain } else { gain.signum() };
        let scale = self.table(value).scale / if is_whole { 1.0 } else { gain.abs() };
        self.push(
            &Scale {
                placement,
                by,
                scale,
            },
            &[value],
        )
    }

    fn multiply_plain(&mut self, node: usize, secret: Side, view: &View) -> Result<ValueId> {
        let summed = self.source.graph[node].summed();
        let plain: &Node = &self.source.graph[view];
        if let Some(gain) = plain.number().filter(|_| summed == 0) {
            return self.multiply_number(node, secret, gain);
        }
        let rows = self.rows(secret.view, secret.value);
        let row_label = label_of(rows.as_ref());
        let placement = self.placement(node, rows.as_ref());
        let mut value = self.apart(secret.view, secret.value, rows.as_ref())?;
        let needs_zeros = summed & row_label != 0 && !self.has_zero_spares(value);
        let is_sum =
            plain.op == Op::Ones && view.labels() == summed && summed & !secret.view.labels() == 0;
        if is_sum && !needs_zeros {
            return self.push(&Sum(placement), &[value]);
        }
        let is_scalar = view.labels() & row_label == 0;
        if needs_zeros && is_scalar {
            value = self.masked(value)?;
        }
        let magnitude = plain.norms.nonzero().magnitude();
        let is_whole = is_scalar && plain.integer && magnitude <= power_of_two(self.precision.bits);
        let scale = if is_whole {
            1.0
        } else {
            self.plain_scale(magnitude, is_scalar)
        };
        let product = MultiplyPlain {
            placement,
            scale,
            diagonals: None,
        };
        // Picking or adding up columns makes nothing much larger.
        if is_whole && magnitude < 2.0 {
            self.push(&product, &[value])
        } else {
            self.push_product(&product, &[value], is_sum)
        }
    }

    fn windows(&mut self, node: usize, image: Side, window: Window) -> Result<ValueId> {
        let lens = self.lens(node).to_vec();
        let rows = self
            .rows(image.view, image.value)
            .filter(|rows| rows.label + 4 < lens.len());
        let mut value = self.apart(image.view, image.value, rows.as_ref())?;
        let placement = self.placement(node, rows.as_ref());
        let (of_labels, _) = image_spans(&placement.spans, &lens, window).ok_or_else(mistyped)?;
        let spans = Vec::from_iter(
            image
                .view
                .axes
                .iter()
                .map(|label| label.map_or(Span::SINGLE, |label| of_labels[label])),
        );
        if spans != self.table(value).spans {
            value = self.push(&Frame(spans), &[value])?;
        }
        self.push(&Windows(placement), &[value])
    }
}
