//! Makes a table of one copy of an input.

use cipherblas_base::{Result, limits, parallel};
use cipherblas_formula::graph::{Norms, first};
use cipherblas_formula::interface::InputMap;
use cipherblas_ir::{Layout, Span, TensorCopy};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use super::noise::exact_fresh;
use super::placement::{self, LARGEST_DEGREE, LARGEST_EXACT_DEGREE, check_encoded, check_spans};
use crate::family::slots::{SlotMatrix, copy_of, folding};
use crate::family::{Value, downcast};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Home, Live, Passes, Produced, RealErrors, Table, Type, mistyped};

const MOST_COPIES: u64 = 2048;

#[derive(Serialize, Deserialize)]
pub struct Expand {
    pub copy: usize,
}

/// Refuses parameters that the ops on tables do not work with. Every program of them starts with this check.
pub(super) fn check_ring(site: &Site) -> Result<()> {
    let ring = site.ring()?;
    let degree = ring.params.degree();
    let exact = site.source.computes_integers();
    let largest = if exact {
        LARGEST_EXACT_DEGREE
    } else {
        LARGEST_DEGREE
    };
    limits::check("the ring degree", degree as u64, largest as u64)?;
    require(degree >= 2048 && ring.plain_modulus.is_some() == exact)?;
    require(
        ring.plain_modulus
            .is_none_or(|prime| prime % (2 * degree as u64) == 1),
    )
}

/// The span of each axis of a copy of this input.
fn spans_of(site: &Site, map: &InputMap, copy: &TensorCopy) -> Result<Vec<Span>> {
    let free = site.free.iter().find(|free| free.operand == map.operand);
    let free = free.map(|free| free.axis);
    require(
        map.folding == folding(map.shape.len(), free) && map.window.is_none() && map.repeats == 1,
    )?;
    require(copy.columns.len() == map.folding.0[1].len() && copy.rows.free == free.is_some())?;
    let mut spans = Vec::from_iter(copy.columns.iter().map(|&(span, _)| span));
    if let Some(axis) = free {
        spans.insert(axis, copy.rows);
    }
    check_spans(site, &spans)?;
    require(*copy == copy_of(&spans, &map.shape, copy.scale))?;
    let counts = Vec::from_iter(spans.iter().map(|span| span.count));
    limits::check(
        "the number of ciphertexts in a table",
        limits::entries(&counts),
        limits::ENTRIES,
    )?;
    Ok(spans)
}

impl Operation for Expand {
    const NAME: &'static str = "expand";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        check_ring(site)?;
        let [input] = arguments(args)?;
        let input = input.input()?;
        let Layout::Tensor {
            copies,
            exact,
            depth: 0,
            kept_bits: None,
        } = &input.layout
        else {
            return Err(mistyped());
        };
        require(*exact == site.source.computes_integers() && self.copy < copies.len())?;
        limits::check(
            "the number of copies of an input",
            copies.len() as u64,
            MOST_COPIES,
        )?;
        // The client encodes every copy, whether or not an op reads it.
        let spans = copies.iter().map(|copy| spans_of(site, &input.map, copy));
        let spans = spans.collect::<Result<Vec<_>>>()?.swap_remove(self.copy);
        let scale = copies[self.copy].scale;
        let node = &site.source.graph[input.map.node];
        check_encoded(site, node)?;

        let model = site.ring()?.model_at(0);
        let public = site.source.statement.public_encryption;
        let errors = if *exact {
            Errors::Exact(exact_fresh(&model, public))
        } else {
            let fresh = if public {
                model.public_encryption()
            } else {
                model.secret_encryption()
            };
            Errors::Real(RealErrors::new(
                Norms::from_fn(node.rank, |_| fresh / scale),
                Norms::uniform(node.shape(), model.float_share() * node.magnitude()),
            ))
        };
        let table = Table {
            node: input.map.node,
            clean: first(node.rank),
            depth: 0,
            spans,
            scale,
            errors,
            home: Home::Slots,
        };
        let expansion = Expansion {
            copy: self.copy,
            counts: table.counts(),
            block_rows: table.spans.iter().find(|span| span.free).map(Span::room),
        };
        placement::outcome(site, table, expansion)
    }
}

#[derive(Clone)]
struct Expansion {
    copy: usize,
    counts: Vec<usize>,
    /// The rows in each pass, if the input has a free axis.
    block_rows: Option<usize>,
}

impl Expansion {
    fn block(&self, input: &Value, block: usize, at: Evaluation) -> Result<Live> {
        let count: usize = self.counts.iter().product();
        let places = block * count..(block + 1) * count;
        let expanded = downcast::<SlotMatrix>(input).unscaled(at.engine(), self.copy, places)?;
        let operands = expanded.into_iter().map(Operand::from).collect();
        let table = ArrayD::from_shape_vec(&self.counts[..], operands);
        Ok(Live::Table(table.expect("each place has a ciphertext")))
    }
}

impl Run for Expansion {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let input = args[0].stored().clone();
        let Some(block_rows) = self.block_rows else {
            return self.block(&input, 0, at).map(Produced::Whole);
        };
        let [rows, _] = downcast::<SlotMatrix>(&input).lines;
        Ok(Produced::Passes(Passes {
            count: rows.div_ceil(block_rows),
            // No more blocks are open than there are threads.
            at_once: parallel::threads(),
            make: Box::new(move |block| self.block(&input, block, at)),
        }))
    }
}
