//! What each method offers for one product with a sum, given the spans of its kept labels.

use cipherblas_formula::graph::{Labels, first, members};
use cipherblas_ir::Span;
use cipherblas_program::ops::tables::Diagonals;

/// A product whose summed labels are still to be placed.
pub(super) struct Product<'a> {
    /// Of each label.
    pub(super) lens: &'a [usize],
    /// Of the kept labels, which come first.
    pub(super) kept: &'a [Span],
    /// The bits that each summed label would like to have.
    pub(super) widths: &'a [u8],
    /// The labels of an encrypted side, and of the other.
    pub(super) secret: Labels,
    pub(super) other: Labels,
    pub(super) slot_bits: u32,
}

/// The spans of all labels of a product, and its diagonals if it has any.
pub(super) type NodeOffer = (Vec<Span>, Option<Diagonals>);

/// The methods for a product with a plain side. The first also takes two encrypted sides, and stands in
/// wherever another has no offer.
pub(super) const METHODS: [fn(&Product) -> Option<NodeOffer>; 2] = [by_sums, by_diagonals];

impl Product<'_> {
    /// The bit above the fields of all kept labels.
    fn top(&self) -> u32 {
        self.kept.iter().map(Span::top).max().unwrap_or(0)
    }

    /// Each summed label, with the bits that it would like.
    fn summed(&self) -> impl Iterator<Item = (usize, u32)> {
        (self.kept.len()..self.lens.len()).zip(self.widths.iter().map(|&width| width.into()))
    }

    fn span(&self, label: usize, shift: u32, width: u32) -> Span {
        Span::new(self.lens[label], shift, width.min(self.slot_bits - shift))
    }
}

/// Gives each summed label a field above all others, to be folded. If no label of a plain side gets
/// any bits, nothing is rotated and the product is a GEMM.
fn by_sums(product: &Product) -> Option<NodeOffer> {
    let mut spans = product.kept.to_vec();
    let mut end = product.top();
    for (label, width) in product.summed() {
        spans.push(product.span(label, end, width));
        end = end.max(spans[label].top());
    }
    Some((spans, None))
}

/// Gives the widest summed label the top field, if that belongs to a label of the plain side alone.
fn by_diagonals(product: &Product) -> Option<NodeOffer> {
    let Product {
        kept,
        secret,
        other,
        ..
    } = *product;
    let top = product.top();
    let is_on_top = |&label: &usize| kept[label].width > 0 && kept[label].top() == top;
    let upper = members(other & !secret & first(kept.len())).find(is_on_top)?;
    let on_both_sides = product
        .summed()
        .filter(|(label, _)| (secret & other) >> label & 1 == 1);
    let (shared, _) = on_both_sides
        .max_by_key(|&(_, width)| width)
        .filter(|&(_, width)| width > 0)?;

    let start = kept[upper].shift;
    let mut spans = kept.to_vec();
    for (label, width) in product.summed() {
        spans.push(product.span(label, start, if label == shared { width } else { 0 }));
    }
    // Baby steps rotate the encrypted side, and giant steps the result. The split has the fewest in all.
    let stop = spans[shared].top().min(top);
    let places = |labels: Labels| {
        members(labels)
            .map(|label| spans[label].count as f64)
            .product::<f64>()
    };
    let switches = |split: &u32| {
        places(secret) * f64::from(1 << (split - start))
            + places(first(kept.len())) * f64::from(1 << (stop - split))
    };
    let split = (start..=stop).min_by(|one, other| switches(one).total_cmp(&switches(other)))?;
    let diagonals = Diagonals {
        summed: shared,
        kept: upper,
        split,
    };
    Some((spans, Some(diagonals)))
}
