//! Chooses the units in which a formula of reals is computed as one of integers.

use std::collections::HashMap;

use cipherblas_formula::graph::{Fixed, Graph, Node, Op, Rounding, View, drift, first, volume};
use cipherblas_formula::magnitude::{exponent_of, power_of_two};

/// About √2, so that rounding down to a power of two gives the nearest one.
const TO_NEAREST_POWER: f64 = 1.4;
/// A term may be this many times smaller than its sum before it is rounded more coarsely.
const SMALL_TERM_RATIO: f64 = 256.0;

/// How finely reals are rounded. Each level cuts a typical entry into about 2^(1/8) times as many
/// steps, from 1 up to 2^52.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(u16);

impl Level {
    /// From the coarsest.
    pub(crate) fn all() -> Vec<Self> {
        (0..=8 * 52).map(Self).collect()
    }

    /// The units in a typical entry.
    fn steps(self) -> f64 {
        f64::from(8 + self.0 % 8) * power_of_two(i32::from(self.0 / 8) - 3)
    }

    /// The integers that stand for the `roots`, and the unit of each rounding. `None` if a unit
    /// passes the range of `f64`. Encrypted operands that `are_kept` stay as they are.
    pub(crate) fn round(
        self,
        graph: &mut Graph,
        roots: &[View],
        are_kept: bool,
    ) -> Option<(Vec<Fixed>, Vec<f64>)> {
        let spare = spare_bits(graph, roots);
        let mut units = Vec::new();
        let fixed = graph.fixed_point(roots, &mut |graph, rounding| {
            let unit = match rounding {
                Rounding::Value { value, .. } if are_kept && graph[value].encrypted => 1.0,
                Rounding::Value { reader, value } => {
                    // The units of two factors multiply, so they share the spare bits.
                    let bits = spare[&reader] / if reader == value { 1 } else { 2 };
                    let least = if graph[value].integer { 1.0 } else { 0.0 };
                    self.own_unit(&graph[value], bits).max(least)
                }
                Rounding::Sum { node, units } => {
                    self.common_unit(&graph[node], spare[&node], units)
                }
            };
            units.push(unit);
            unit
        })?;
        Some((fixed, units))
    }

    /// The unit that a value needs. Those of any two differ by a power of two, so sums lose nothing.
    fn own_unit(self, node: &Node, spare_bits: i32) -> f64 {
        let all = first(node.rank);
        let whole = View::whole(0, node.rank);
        let norm = node.norms.nonzero().over(&whole, node.shape(), all);
        let typical = norm / volume(node.shape(), all).sqrt();
        let exponent = exponent_of(typical * TO_NEAREST_POWER) + spare_bits;
        power_of_two(exponent.clamp(-1000, 1000)) / self.steps()
    }

    /// The coarsest unit for a sum of which the `units` of its encrypted terms are nearly whole
    /// multiples, and which is fine enough for a plain term. NaN if there is none.
    fn common_unit(self, sum: &Node, spare_bits: i32, units: &[f64]) -> f64 {
        let finest = units
            .iter()
            .copied()
            .min_by(|one, other| one.abs().total_cmp(&other.abs()));
        let suits = |unit: &f64| {
            let is_near = |own: &f64| drift(own / unit) * self.steps() <= 0.5;
            let is_whole = sum.integer && unit.abs() <= 1.0 && drift(1.0 / unit) == 0.0;
            let is_fine =
                units.len() == 2 || is_whole || unit.abs() <= self.own_unit(sum, spare_bits);
            is_fine && units.iter().all(is_near)
        };
        let mut halves = std::iter::successors(finest, |unit| Some(unit / 2.0)).take(128);
        halves.find(suits).unwrap_or(f64::NAN)
    }
}

/// For each encrypted node, the bits that it can do without because it ends in a term that is far
/// smaller than its sum. A sum takes the finest unit of its terms, so the larger ones would otherwise
/// become huge integers.
fn spare_bits(graph: &Graph, roots: &[View]) -> HashMap<usize, i32> {
    let mut spare: HashMap<_, _> = roots.iter().map(|root| (root.node, 0)).collect();
    let size = |node: &Node| node.norms.nonzero().magnitude();
    let nodes = graph.reached_from(roots.iter().map(|root| root.node));
    for at in nodes.into_iter().rev().filter(|&at| graph[at].encrypted) {
        let node = &graph[at];
        for read in node.op.reads().iter().filter(|read| graph[*read].encrypted) {
            let bits = match &node.op {
                Op::Add(_) => {
                    let ratio = size(node) / size(&graph[read]) / SMALL_TERM_RATIO;
                    spare[&at] + exponent_of(ratio.clamp(1.0, f64::MAX))
                }
                // The units of two factors multiply, so they share the bits. A number has none.
                Op::Product(sides) if sides.iter().all(|side| graph[side].number().is_none()) => {
                    spare[&at] / 2
                }
                _ => spare[&at],
            };
            spare
                .entry(read.node)
                .and_modify(|known| *known = bits.min(*known))
                .or_insert(bits);
        }
    }
    spare
}
