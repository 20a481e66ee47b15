//! Derives what is known of a node from its operation, and from what is known of the nodes that it reads.
//!
//! A node starts with the norms that hold when every term is replaced by its magnitude. Signs and
//! spectral norms show where terms must cancel. A rounding error does not cancel with them, so
//! wherever the norms shrink, the count of roundings grows by the same ratio.

use cipherblas_base::limits;

use super::form::Form;
use super::interval::Interval;
use super::node::{Node, Op, Parts};
use super::norms::Norms;
use super::selection::{self, Move};
use super::view::{View, volume};
use crate::bounds::Declared;
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND, power_of_two};

/// Cancellation is believed only until a node has this many roundings of its bound. Its rounding
/// error then stays far inside the slack of its norms.
const MOST_CANCELLED_ROUNDINGS: f64 = (1 << 24) as f64;

/// The graph takes no activation to be larger than this. An op must prove that for the rows that it accepts.
pub const LARGEST_ACTIVATION: f64 = (1u64 << 32) as f64;

/// The node for an operation on `earlier` nodes.
pub(super) fn derive(
    op: Op,
    lens: &[usize],
    rank: usize,
    earlier: &[Node],
    operands: &[Declared],
) -> Node {
    let reads = Vec::from_iter(op.reads().iter().map(|read| &earlier[read.node]));
    let mut node = Node {
        op: op.clone(),
        lens: lens.into(),
        rank,
        encrypted: reads.iter().any(|read| read.encrypted),
        integer: reads.iter().all(|read| read.integer),
        norms: Norms::uniform(&lens[..rank], 1.0),
        interval: Interval::ZERO,
        partial_sums: 0.0,
        roundings: 0.0,
        parts: Parts::NONE,
    };
    if let Some(moving) = Move::of(&node, earlier) {
        return moved(node, &moving, &reads);
    }
    // An operation on encrypted values rounds nothing in `f64`.
    let own_roundings = f64::from(!node.encrypted);
    match &op {
        Op::Operand(index, form) => set_operand(&mut node, &operands[*index], form),
        Op::Number(bits, roundings) => {
            let value = f64::from_bits(*bits);
            node.integer = *roundings == 0 && value.fract() == 0.0;
            node.roundings = f64::from(*roundings);
            node.norms = Norms::uniform(&[], value.abs());
        }
        Op::Ones | Op::Triangle => {}
        Op::Selection(own) => node.norms = selection::norms(own, lens),
        Op::Identity => {
            let frobenius = (lens[0] as f64).sqrt();
            let norms = Norms::from_fn(2, |axes| if axes == 0b11 { frobenius } else { 1.0 });
            node.norms = norms.with_spectral(1.0);
        }
        Op::Powers(exponents) => {
            node.integer = false;
            node.norms = norms_of_powers(exponents);
        }
        Op::Add(terms) => {
            let [left, right] = [0, 1].map(|side| reads[side].norms.seen(&terms[side], lens));
            node.norms = left.plus(&right);
            node.roundings = reads[0].roundings.max(reads[1].roundings) + own_roundings;
        }
        Op::Product(sides) => {
            let norms = [&reads[0].norms, &reads[1].norms];
            let terms = volume(lens, node.summed());
            node.norms = Norms::by_cauchy_schwarz(lens, rank, sides, norms);
            node.roundings = reads[0].roundings + reads[1].roundings + own_roundings * terms;
        }
        Op::Windows(image, window) => {
            let norms = reads[0].norms.seen(image, &window.image_shape(lens));
            node.norms = norms.of_windows(lens);
            node.roundings = reads[0].roundings;
        }
        Op::Rounded(_, unit) => {
            node.norms = reads[0].norms.clone();
            set_rounded(&mut node, *unit);
        }
        Op::Curve(value, curve) => {
            let Interval { low, high } = reads[0].interval.with_zero();
            let span = Interval::new(curve.span(low, high)).times(Interval::new([
                1.0 - 8.0 * f64::EPSILON,
                1.0 + 8.0 * f64::EPSILON,
            ]));
            node.integer = false;
            node.interval = span.within(LARGEST_ACTIVATION);
            node.norms = Norms::uniform(lens, node.interval.magnitude().max(SMALLEST_BOUND));
            if curve.is_fold() || curve.watched_range().is_some() {
                node.norms = reads[0]
                    .norms
                    .seen(value, lens)
                    .of_errors(1.0)
                    .capped(lens, node.magnitude());
            }
        }
        Op::Reciprocal(_) => {
            let divisor = reads[0];
            let least = divisor.least_magnitude();
            node.integer = false;
            node.norms = Norms::uniform(lens, least.recip().next_up());
            // An error e in a divisor of at least d moves its reciprocal by at most e/d².
            node.roundings = divisor.roundings * (divisor.magnitude() / least) + 1.0;
        }
    }
    node.partial_sums = node.magnitude();
    node.interval = interval(&node, earlier);
    tighten(&mut node, earlier);
    node.parts = Parts::of(&node, &reads);
    node
}

/// Derives the facts of a product that only moves entries.
fn moved(mut node: Node, moving: &Move, reads: &[&Node]) -> Node {
    let side = reads[moving.side];
    node.norms = moving.norms(&node, &side.norms);
    node.partial_sums = node.magnitude();
    let is_exact = node.encrypted || node.integer && node.partial_sums <= limits::INTEGER_MAGNITUDE;
    node.roundings = side.roundings + if is_exact { 0.0 } else { moving.terms() - 1.0 };
    node.interval = side.interval;
    if node.encrypted || !moving.fills(&node) {
        let sums = side
            .interval
            .with_zero()
            .times(Interval::point(moving.terms()));
        node.interval = sums.within(node.magnitude().max(f64::MIN_POSITIVE) * NORM_SLACK);
    }
    // The server writes the selection out only to multiply ciphertexts by it.
    node.parts = Parts::of(
        &node,
        if node.encrypted {
            reads
        } else {
            &reads[moving.side..=moving.side]
        },
    );
    node
}

fn set_operand(node: &mut Node, declared: &Declared, form: &Form) {
    node.encrypted = declared.encrypted;
    // Dividing by the scales leaves entries within ±1, which is what the node starts with.
    node.integer = form.scales.is_none() && declared.bounds.integer;
    if form.scales.is_none() {
        let bounds = declared.centred_bounds();
        node.norms = Norms::of_operand(&bounds);
        node.interval = Interval::new(bounds.range);
    }
    if let Some(unit) = form.unit {
        set_rounded(node, unit);
    }
}

/// Counts the node's values in whole multiples of the number with these bits.
fn set_rounded(node: &mut Node, unit: u64) {
    let counts = node.norms.times(NORM_SLACK / f64::from_bits(unit).abs());
    node.norms = counts.plus(&Norms::uniform(node.shape(), 0.5));
    node.integer = true;
}

fn norms_of_powers(exponents: &[i32]) -> Norms {
    let largest = exponents.iter().copied().max().unwrap_or(0);
    // A power that is 2^500 times smaller than the largest counts as that much, so its square is a float.
    let square = |exponent: &i32| power_of_two(2 * (exponent - largest).max(-500));
    let squares: f64 = exponents.iter().map(square).sum();
    let share = |axes| if axes == 0 { 1.0 } else { squares.sqrt() };
    Norms::from_fn(1, |axes| power_of_two(largest) * share(axes))
}

/// The interval of a new `node`. It reads only from `earlier` ones.
fn interval(node: &Node, earlier: &[Node]) -> Interval {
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
        Op::Curve(..) => node.interval,
        Op::Ones => Interval::point(1.0),
        Op::Identity | Op::Triangle | Op::Selection(_) => Interval::new([0.0, 1.0]),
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
fn tighten(node: &mut Node, earlier: &[Node]) {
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
