//! Converts the layout of kept rows, where a formula needs another one.

use cipherblas_base::Result;
use cipherblas_formula::graph::{View, first};
use cipherblas_ir::Span;
use cipherblas_rlwe_matmul::bicyclic::Operand;
use serde::{Deserialize, Serialize};

use super::arrays::table;
use super::contraction::{Contraction, Side};
use super::placement::{self, check_spans};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Cut, Home, Live, Produced, Table, Type, mistyped};

/// Moves an axis out of the slots into ciphertexts of its own, or back. It is a product with the identity matrix.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub axis: usize,
    /// If the axis is to lie along the slots, the rows of each of its parts.
    pub parts: Option<Vec<usize>>,
    /// That of the ones.
    pub scale: f64,
}

impl Operation for Turn {
    const NAME: &'static str = "turn";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [from] = arguments(args)?;
        let from = from.table()?;
        let shape = site.source.graph[from.node].shape();
        let len = *shape.get(self.axis).ok_or_else(mistyped)?;
        let slots = site.ring()?.cube.slots();
        let (span, home) = match self.parts {
            Some(parts) => {
                let rows = parts
                    .iter()
                    .try_fold(0usize, |rows, &part| rows.checked_add(part));
                require(from.home == Home::Slots && rows == Some(len) && !parts.contains(&0))?;
                let cut = Cut {
                    parts: parts.into(),
                    block_rows: slots,
                    is_free: false,
                };
                (Span::of_free_axis(0, slots.ilog2()), Home::Blocks(cut))
            }
            None => {
                require(from.row_axis() == Some(self.axis))?;
                (Span::new(len, 0, 0), from.home.clone())
            }
        };
        require(site.source.statement.uses_kept_data())?;
        // The old axis becomes one more label, which is summed over.
        let rank = shape.len();
        let mut spans = from.spans.clone();
        let old = std::mem::replace(&mut spans[self.axis], span);
        check_spans(site, &spans)?;
        spans.push(old);
        let mut view = View::whole(from.node, rank);
        view.axes[self.axis] = Some(rank);
        let contraction = Contraction {
            node: from.node,
            lens: &[shape, &[len]].concat(),
            spans: &spans,
            left: (&view, from),
            diagonals: None,
        };
        contraction.check(
            site,
            Side::Identity(1 << self.axis | 1 << rank, self.scale, home),
        )
    }
}

/// Gives the axes of an image the places that its windows need, with zeros around it.
#[derive(Serialize, Deserialize)]
pub struct Frame(pub Vec<Span>);

impl Operation for Frame {
    const NAME: &'static str = "frame";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [from] = arguments(args)?;
        let from = from.table()?;
        let shape = site.source.graph[from.node].shape();
        check_spans(site, &self.0)?;
        require(self.0.len() == shape.len())?;
        let mut clean = from.clean;
        for (axis, (old, new)) in from
            .spans
            .iter()
            .zip(&self.0)
            .enumerate()
            .filter(|(_, (old, new))| old != new)
        {
            require(*old == Span::new(shape[axis], 0, 0) && new.width == 0 && !new.free)?;
            clean |= 1 << axis;
        }
        let framed = Table {
            spans: self.0.clone(),
            clean: clean & first(shape.len()),
            ..from.clone()
        };
        let offsets = from
            .spans
            .iter()
            .zip(&self.0)
            .map(|(old, new)| new.offset - old.offset);
        let framing = Framing {
            counts: framed.counts(),
            offsets: offsets.collect(),
        };
        placement::outcome(site, framed, framing)
    }
}

#[derive(Clone)]
struct Framing {
    counts: Vec<usize>,
    /// For each axis, the old place at its first new one.
    offsets: Vec<isize>,
}

impl Run for Framing {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        let from = args[0].table();
        let zero = Operand::from(
            from.first()
                .ok_or_else(mistyped)?
                .ciphertext()?
                .times_integer(0.0),
        );
        let framed = table(&self.counts, |place| {
            let old: Option<Vec<_>> = place
                .iter()
                .zip(&self.offsets)
                .map(|(at, &offset)| at.checked_add_signed(offset))
                .collect();
            Ok(old
                .and_then(|old| from.get(&old[..]))
                .unwrap_or(&zero)
                .clone())
        });
        Ok(Live::Table(framed?).into())
    }
}
