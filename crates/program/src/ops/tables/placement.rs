//! Where an op puts the value of its node, and the checks that all ops on tables share.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, Node, View, members};
use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_ir::Span;
use serde::{Deserialize, Serialize};

use crate::family::slots::are_apart;
use crate::operation::{Outcome, Prepare, Site, require};
use crate::value::{Home, Table, Type, mistyped, overflow};

pub const LARGEST_DEGREE: usize = 65536;

/// The noise under BFV is about as large as the modulus, and is held in an `f64`.
pub const LARGEST_EXACT_DEGREE: usize = 32768;

/// A value on the way may fill this share of its modulus. It must stay under 1/2 with its noise.
const MOST_MODULUS_SHARE: f64 = 0.49;

/// The noise of a table has a figure for each set of its axes, so this bounds the work of a check.
const LARGEST_RANK: usize = 10;

/// The largest count, step or offset of a span. No entry's number can then overflow.
pub(super) const FARTHEST: u64 = 1 << 40;

/// A node of the graph, with a span for each of its labels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Placement {
    pub node: usize,
    pub spans: Vec<Span>,
}

/// The labels that have padding.
pub fn padded(spans: &[Span], lens: &[usize]) -> Labels {
    let has_padding =
        |(span, &len): (&Span, &usize)| Labels::from(!span.free && span.is_padded(len));
    spans
        .iter()
        .zip(lens)
        .rev()
        .fold(0, |labels, axis| labels << 1 | has_padding(axis))
}

/// Refuses the spans of one table unless their fields lie apart, inside a slot's number.
pub(super) fn check_spans(site: &Site, spans: &[Span]) -> Result<()> {
    let slot_bits = site.ring()?.cube.slots().ilog2();
    require(spans.len() <= LARGEST_RANK)?;
    require(are_apart(spans, slot_bits))?;
    for span in spans {
        let farthest = span.count.max(span.step).max(span.offset.unsigned_abs());
        require(span.count > 0 && (farthest as u64) < FARTHEST)?;
        require(span.width > 0 || span.shift == 0)?;
        require(!span.free || *span == Span::of_free_axis(span.shift, span.width))?;
    }
    require(spans.iter().filter(|span| span.free).count() <= 1)
}

impl Placement {
    /// Its node, once the spans of that node's axes have been checked.
    pub(super) fn check<'a>(&self, site: &Site<'a>) -> Result<&'a Node> {
        let node = site
            .source
            .graph
            .nodes()
            .get(self.node)
            .ok_or_else(mistyped)?;
        require(node.encrypted && self.spans.len() == node.lens.len())?;
        check_spans(site, &self.spans[..node.rank])?;
        Ok(node)
    }

    /// The argument, if it is the node of `view` under the spans of that view's labels.
    pub(super) fn read<'a>(&self, view: &View, arg: &'a Type) -> Result<&'a Table> {
        read(&self.spans, view, arg)
    }

    /// Refuses to repeat a `table` in coefficients along a label with a field, which only slots do for free.
    pub(super) fn check_repeats(&self, view: &View, table: &Table) -> Result<()> {
        let has_label =
            |(label, span): (usize, &Span)| span.width == 0 || view.labels() >> label & 1 == 1;
        require(table.home != Home::Coefficients || self.spans.iter().enumerate().all(has_label))
    }
}

/// Refuses a plain table along these labels if one may have any length. Only the rows of kept data, which a value with
/// this `home` has, are known block by block.
pub(super) fn check_plain(spans: &[Span], labels: Labels, home: &Home) -> Result<()> {
    let is_known = |label: usize| {
        spans
            .get(label)
            .is_some_and(|span| !span.free || home.cut().is_some())
    };
    require(members(labels).all(is_known))
}

/// The argument, if it is the node of `view`, and each of its axes has the span of its label.
pub(super) fn read<'a>(spans: &[Span], view: &View, arg: &'a Type) -> Result<&'a Table> {
    let table = arg.table()?;
    let span = |label: &Option<usize>| label.map_or(Span::SINGLE, |label| spans[label]);
    require(table.node == view.node && view.axes.iter().map(span).eq(table.spans.iter().copied()))?;
    Ok(table)
}

/// The encrypted one of two sides, and the plain one.
pub(super) fn secret_and_plain<'a>(
    site: &Site,
    [one, other]: &'a [View; 2],
) -> Result<[&'a View; 2]> {
    let graph = &site.source.graph;
    require(graph[one].encrypted != graph[other].encrypted)?;
    Ok(if graph[one].encrypted {
        [one, other]
    } else {
        [other, one]
    })
}

/// Refuses numbers that are to be encoded under BFV, unless they are integers that its plaintext
/// moduli hold. Values on the way may wrap around.
pub(super) fn check_encoded(site: &Site, node: &Node) -> Result<()> {
    let ring = site.ring()?;
    let second = ring.second_modulus.unwrap_or(1) as f64;
    let holds =
        |prime: u64| node.integer && 2.0 * node.magnitude() * NORM_SLACK < prime as f64 * second;
    if ring.plain_modulus.is_none_or(holds) {
        Ok(())
    } else {
        Err(overflow())
    }
}

/// The memory for a table.
pub(super) fn bytes(site: &Site, table: &Table) -> Result<f64> {
    let ring = site.ring()?;
    Ok(2.0 * table.ciphertexts() * (ring.limbs() - table.depth) as f64 * ring.limb_bytes())
}

/// The outcome of an op whose value is this table, if that fits its modulus.
pub(super) fn outcome(
    site: &Site,
    table: Table,
    prepare: impl Prepare + 'static,
) -> Result<Outcome> {
    let ring = site.ring()?;
    let size = site.source.graph[table.node].magnitude() * table.scale;
    let fits = match ring.plain_modulus {
        Some(_) => table.scale == 1.0,
        None => {
            let modulus = ring.model_at(table.depth).modulus();
            table.scale.is_normal() && table.scale > 0.0 && size < MOST_MODULUS_SHARE * modulus
        }
    };
    if !fits {
        return Err(overflow());
    }
    let has_free_span = table.spans.iter().any(|span| span.free);
    require(
        !site.source.statement.uses_kept_data() || has_free_span == table.home.cut().is_some(),
    )?;
    let value_bytes = bytes(site, &table)? as u64;
    let mut outcome = Outcome::new(Type::Table(table), prepare);
    outcome.footprint.value = value_bytes;
    Ok(outcome)
}
