//! How each input of a plan on kept data lies.

use cipherblas_base::limits;
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_formula::meetings::{Meetings, OperandAxis};
use cipherblas_formula::scales::stored_exponents;
use cipherblas_formula::source::Source;
use cipherblas_ir::{self as ir, Holding, KeptForm, Layout, Room, Span};
use cipherblas_program::family::slots::Ring;

use super::precision::Precision;
use crate::search::tables::bits;

/// A message for a running total is packed up to this many entries, which every ring has room for in one ciphertext.
const MOST_PACKED_ENTRIES: u64 = 2048;

#[derive(Clone)]
pub(super) struct Input {
    pub(super) map: InputMap,
    pub(super) holding: Holding,
    /// If it lies in rows, those of each part.
    pub(super) parts: Vec<usize>,
    /// Whether it has rows that must leave the slots, as weights for the columns of a larger table do.
    pub(super) is_turned: bool,
}

impl Input {
    pub(super) fn stored(&self) -> ir::Input {
        self.map.stored(Layout::Kept(self.holding.clone()))
    }
}

/// Fields for all axes of an array, from the last one, as far as a ciphertext has room.
pub(super) fn packed_spans(shape: &[usize], ring: &Ring) -> Vec<Span> {
    let mut shift = 0;
    let mut spans = Vec::new();
    for &len in shape.iter().rev() {
        let width = len
            .next_power_of_two()
            .ilog2()
            .min(ring.cube.slots().ilog2() - shift);
        spans.insert(0, Span::new(len, shift, width));
        shift += width;
    }
    spans
}

/// The inputs in the order of their operands. Fresh ones get this `room`.
pub(super) fn inputs(source: &Source, ring: &Ring, room: Room) -> Vec<Input> {
    let as_input = |node: usize| {
        let rank = source.graph[node].rank;
        InputMap::new(
            &source.graph,
            node,
            Folding([(0..rank).collect(), Vec::new()]),
        )
    };
    let mut maps = Vec::from_iter(source.computed_nodes().into_iter().filter_map(as_input));
    maps.sort_by_key(|map| map.operand);
    let meetings = source.stages.meetings();
    let input = |map: InputMap| {
        if let Some(kept) = &source.operand(map.operand).kept {
            return Input {
                is_turned: is_turned(source, &meetings, &map),
                map,
                holding: kept.holding.clone(),
                parts: kept.parts.clone(),
            };
        }
        let parts = row_parts(source, &meetings, &map);
        let form = match parts {
            Some(_) => KeptForm::Rows {
                axis: 0,
                has_zero_spares: true,
            },
            None => KeptForm::Packed(packed_spans(&map.shape, ring)),
        };
        let exact = source.computes_integers();
        let size = Precision::new(ring.model_at(0), room.precision)
            .fresh_bits(source.statement.public_encryption);
        let magnitude = source.graph[map.node].norms.nonzero().magnitude();
        let holding = Holding {
            form,
            exact,
            scale: if exact {
                1.0
            } else {
                power_of_two(size - bits(magnitude))
            },
            depth: 0,
            exponents: stored_exponents(map.form.scales.as_ref(), map.shape.len()),
            room,
        };
        Input {
            map,
            holding,
            parts: parts.unwrap_or_default(),
            is_turned: false,
        }
    };
    maps.into_iter().map(input).collect()
}

/// Whether the rows of a kept operand meet an axis of a larger one that does not lie along the slots.
fn is_turned(source: &Source, meetings: &Meetings, map: &InputMap) -> bool {
    let row_axis = |operand: usize| {
        source
            .statement
            .operands
            .get(operand)?
            .kept
            .as_ref()?
            .holding
            .row_axis()
    };
    let Some(axis) = row_axis(map.operand) else {
        return false;
    };
    let is_across_a_larger_table = |other: &OperandAxis| {
        row_axis(other.operand).is_some_and(|own| own != other.axis)
            && limits::entries(&source.operand(other.operand).bounds.shape)
                > limits::entries(&map.shape)
    };
    meetings
        .group(OperandAxis {
            operand: map.operand,
            axis,
        })
        .iter()
        .any(is_across_a_larger_table)
}

/// The rows in each part of a fresh operand, if it is to lie in rows. A table does, since it can then grow. Weights and
/// small messages are packed.
fn row_parts(source: &Source, meetings: &Meetings, map: &InputMap) -> Option<Vec<usize>> {
    let rows = *map.shape.first()?;
    map.form
        .scales
        .as_ref()
        .is_none_or(|scales| scales.axis > 0)
        .then_some(())?;
    let group = meetings.group(OperandAxis {
        operand: map.operand,
        axis: 0,
    });
    let kept_rows = |axis: &OperandAxis| {
        let kept = source.statement.operands.get(axis.operand)?.kept.as_ref()?;
        (kept.holding.row_axis() == Some(axis.axis)).then(|| kept.parts.clone())
    };
    if let Some(parts) = group.iter().find_map(kept_rows) {
        return Some(parts);
    }
    let meets_other_axes = |axis: &OperandAxis| {
        let own = &source.stages.operands[axis.operand];
        own.encrypted && (axis.axis > 0 || own.kept.is_some())
    };
    let is_small = limits::entries(&map.shape) <= MOST_PACKED_ENTRIES;
    let mut summed = source
        .targets
        .iter()
        .flat_map(|target| source.graph.summed_axes(&target.root));
    let is_summed = summed.any(|(operand, axes)| operand == map.operand && axes & 1 == 1);
    let has_kept_operands = source
        .statement
        .operands
        .iter()
        .any(|operand| operand.kept.is_some());
    let is_list = map.shape.len() == 1 && !source.operand(map.operand).columns.is_empty();
    let is_packed = group.iter().any(meets_other_axes)
        || is_list
        || is_small && (source.statement.terms().is_some() || has_kept_operands && !is_summed);
    (!is_packed).then(|| vec![rows])
}
