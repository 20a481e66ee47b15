//! Orders the summed labels of a product by their roles in it, whatever their numbers.
//!
//! Two terms that differ only in those numbers then become equal. This is colour refinement: a label's
//! colour is a hash of the factors that have it, and of the colours of their other labels. A wrong
//! order can only make a proof fail, because terms are compared in full afterwards.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::View;

/// One round of SplitMix64 on a combination of the two.
fn mix(state: u64, value: u64) -> u64 {
    let mut hash = state
        .rotate_left(23)
        .wrapping_add(value)
        .wrapping_add(0x9e37_79b9_7f4a_7c15);
    hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ hash >> 31
}

/// `summed` has the length of each summed label, and `powers` the exponents along some labels.
pub(super) fn canonical_order(
    factors: &[View],
    summed: &BTreeMap<usize, usize>,
    powers: &BTreeMap<usize, Vec<i32>>,
) -> Vec<usize> {
    let first_colour = |(&label, &len): (&usize, &usize)| {
        let exponents = powers.get(&label).into_iter().flatten();
        (
            label,
            exponents.fold(len as u64, |hash, &exponent| mix(hash, exponent as u64)),
        )
    };
    let mut colours: BTreeMap<usize, u64> = summed.iter().map(first_colour).collect();
    let distinct = |colours: &BTreeMap<usize, u64>| BTreeSet::from_iter(colours.values()).len();
    // Each pass splits a colour or marks a label, so there are at most two for each label.
    for _ in 0..2 * summed.len() {
        let before = distinct(&colours);
        if before == colours.len() {
            break;
        }
        colours = refined(factors, &colours);
        if distinct(&colours) == before {
            mark_one_of_a_tie(&mut colours);
        }
    }
    let mut order = Vec::from_iter(colours.keys().copied());
    order.sort_by_key(|label| colours[label]);
    order
}

fn refined(factors: &[View], colours: &BTreeMap<usize, u64>) -> BTreeMap<usize, u64> {
    let mut refined: BTreeMap<_, _> = colours
        .iter()
        .map(|(&label, &own)| (label, mix(own, 0)))
        .collect();
    for factor in factors {
        let colour = |axis: &Option<usize>| {
            axis.map_or(u64::MAX, |label| {
                colours.get(&label).copied().unwrap_or(label as u64)
            })
        };
        let hash = factor.axes.iter().map(colour).fold(factor.node as u64, mix);
        for (axis, label) in factor.axes.iter().enumerate() {
            // A sum does not depend on the order of the factors.
            if let Some(own) = label.and_then(|label| refined.get_mut(&label)) {
                *own = own.wrapping_add(mix(hash, axis as u64));
            }
        }
    }
    refined
}

/// Labels that refinement cannot tell apart are interchangeable, so any one of them may go first.
fn mark_one_of_a_tie(colours: &mut BTreeMap<usize, u64>) {
    let mut sorted = Vec::from_iter(colours.iter().map(|(&label, &colour)| (colour, label)));
    sorted.sort_unstable();
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let (colour, label) = pair[0];
        colours.insert(label, mix(colour, 1));
    }
}
