//! Derives a node's interval, and tightens its norms by that and by the norms of plain matrices.
//!
//! A node starts with the norms that hold when every term is replaced by its magnitude. Signs and
//! spectral norms show where terms must cancel. A rounding error does not cancel with them, so
//! wherever the norms shrink, the count of roundings grows by the same ratio.

use cipherblas_base::limits;

use super::interval::Interval;
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::{View, volume};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};

/// Cancellation is believed only until a node has this many roundings of its bound. Its rounding
/// error then stays far inside the slack of its norms.
const MOST_CANCELLED_ROUNDINGS: f64 = (1 << 24) as f64;

/// The interval of a new `node`. It reads only from `earlier` ones.
pub(super) fn interval(node: &Node, earlier: &[Node]) -> Interval {
    // A ciphertext has spare slots, in which any side may be zero. They must not overflow either.
    let read = |view: &View| match earlier[view.node].interval {
        interval if node.encrypted => interval.with_zero(),
        interval => interval,
    };
    let interval = match &node.op {
        Op::Operand(_, form) if form.scales.is_none() && form.unit.is_none() => node.interval,
        Op::Number(bits, roundings) => {
            let share = f64::from(*roundings) * f64::EPSILON;
            let number = Interval::point(f64::from_bits(*bits));
            return match roundings {
                0 => number,
                _ => number.times(Interval::new([1.0 - share, 1.0 + share])),
            };
        }
        Op::Ones => Interval::point(1.0),
        Op::Identity => Interval::new([0.0, 1.0]),
        Op::Add([left, right]) => read(left).plus(read(right)),
        Op::Product([left, right]) => {
            let term = if left == right {
                read(left).squared()
            } else {
                read(left).times(read(right))
            };
            term.times(Interval::point(volume(&node.lens, node.summed())))
        }
        Op::Reciprocal(divisor) => read(divisor).reciprocal(),
        Op::Windows(image, window) if window.padding == [0; 2] => read(image),
        Op::Windows(image, _) => read(image).with_zero(),
        _ => Interval::symmetric(node.magnitude()),
    };
    interval.within(node.magnitude().max(f64::MIN_POSITIVE) * NORM_SLACK)
}

/// Tightens the norms of a new sum or product, whose interval has been derived.
pub(super) fn tighten(node: &mut Node, earlier: &[Node]) {
    let (Op::Add(views) | Op::Product(views)) = node.op.clone() else {
        return;
    };
    let sides = views.each_ref().map(|view| &earlier[view.node]);
    if let Op::Add(_) = node.op {
        weigh_roundings(node, &views, sides);
    } else {
        apply_matrix_norms(node, &views, sides);
    }
    let has_exact_sides = sides.iter().all(|side| side.roundings == 0.0);
    if node.integer && has_exact_sides && node.partial_sums <= limits::INTEGER_MAGNITUDE {
        node.roundings = 0.0;
    }

    let credible = node.magnitude() * node.roundings / MOST_CANCELLED_ROUNDINGS;
    let magnitude = node.interval.magnitude().max(credible).max(SMALLEST_BOUND);
    let tight = node.norms.capped(node.shape(), magnitude);
    node.roundings *= node.norms.ratio_to(&tight);
    node.norms = tight.covering_errors(node.shape(), node.roundings * f64::EPSILON);
}

/// Counts the roundings of each term of a sum by that term's share of the norms.
fn weigh_roundings(node: &mut Node, views: &[View; 2], terms: [&Node; 2]) {
    let [left, right] = [0, 1].map(|side| {
        let norms = terms[side].norms.seen(&views[side], &node.lens);
        norms.times(terms[side].roundings)
    });
    let errors = left.plus(&right);
    let own = f64::from(!node.encrypted);
    node.roundings = node.roundings.min(errors.ratio_to(&node.norms) + own);
}

fn apply_matrix_norms(node: &mut Node, views: &[View; 2], sides: [&Node; 2]) {
    let norms = sides.map(|side| &side.norms);
    if !norms.iter().any(|side| side.has_matrix_norms()) {
        return;
    }
    let tight = Norms::of_product(&node.lens, node.rank, views, norms);
    // A matrix shrinks the other side's rounding errors as it does that side's values.
    let shrunk = sides.iter().filter(|side| !side.norms.has_matrix_norms());
    let shrunk: f64 = shrunk.map(|side| side.roundings).sum();
    node.roundings = shrunk + (node.roundings - shrunk) * node.norms.ratio_to(&tight);
    node.norms = tight.with_matrix_norms_of_product(node.summed(), views, norms);
    node.interval = node
        .interval
        .within(node.magnitude().max(f64::MIN_POSITIVE) * NORM_SLACK);
}
