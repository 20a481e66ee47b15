//! A formula of reals as one of integers, which a scheme computes with no noise in the result.
//!
//! Encrypted operands and plain parts are rounded once, and nothing after that. A plan's bytes
//! depend on these rules, so they are part of the file format. Only IEEE 754 operations are used.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::build::Graph;
use super::form::Form;
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::{View, first, volume};
use crate::magnitude::{NORM_SLACK, exponent_of, power_of_two};

/// About √2, so that rounding down to a power of two gives the nearest one.
const TO_NEAREST_POWER: f64 = 1.4;
/// A term may be this many times smaller than its sum before it is rounded more coarsely.
const SMALL_TERM_RATIO: f64 = 256.0;

/// How finely reals are rounded. Each level cuts a typical entry into about 2^(1/8) times as many
/// steps, from 1 up to 2^52.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Level(u16);

impl Level {
    const FINEST: u16 = 8 * 52;
    /// This bit says that a term which is far smaller than its sum gets fewer steps. A sum takes
    /// the finest unit of its terms, so the larger ones would otherwise become huge integers.
    const COARSENS_SMALL_TERMS: u16 = 1 << 15;

    fn fineness(self) -> u16 {
        self.0 & !Self::COARSENS_SMALL_TERMS
    }

    pub(crate) fn is_valid(self) -> bool {
        self.fineness() <= Self::FINEST
    }

    fn steps(self) -> f64 {
        f64::from(8 + self.fineness() % 8) * power_of_two(i32::from(self.fineness() / 8) - 3)
    }
}

/// Integers that stand for a node's value.
#[derive(Clone)]
pub struct Fixed {
    pub view: View,
    /// What 1 stands for.
    pub unit: f64,
    /// Bounds on the difference, along the axes of that node.
    pub errors: Norms,
}

impl Graph {
    /// The levels to choose from for `root`, from the coarsest.
    pub fn levels(&self, root: &View) -> Vec<Level> {
        let has_small_terms = self.spare_bits(root).values().any(|&bits| bits > 0);
        let flag = if has_small_terms {
            Level::COARSENS_SMALL_TERMS
        } else {
            0
        };
        (0..=Level::FINEST)
            .map(|fineness| Level(fineness | flag))
            .collect()
    }

    /// For each encrypted node, the bits that it can do without because it ends in a term that is
    /// far smaller than its sum.
    fn spare_bits(&self, root: &View) -> HashMap<usize, i32> {
        let mut spare = HashMap::from([(root.node, 0)]);
        let size = |node: &Node| node.norms.nonzero().magnitude();
        for at in self
            .reached(root.node)
            .into_iter()
            .rev()
            .filter(|&at| self[at].encrypted)
        {
            let node = &self[at];
            for read in node.op.reads().iter().filter(|read| self[*read].encrypted) {
                let bits = match &node.op {
                    Op::Add(_) => {
                        let ratio = size(node) / size(&self[read]) / SMALL_TERM_RATIO;
                        spare[&at] + exponent_of(ratio.clamp(1.0, f64::MAX))
                    }
                    // The units of two factors multiply, so they share the bits. A number has none.
                    Op::Product(sides)
                        if sides.iter().all(|side| self[side].number().is_none()) =>
                    {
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

    /// `None` if a unit passes the range of `f64`.
    pub fn fixed_point(&mut self, root: &View, level: Level) -> Option<Fixed> {
        let coarsens = level.0 & Level::COARSENS_SMALL_TERMS != 0;
        let spare = if coarsens {
            self.spare_bits(root)
        } else {
            HashMap::new()
        };
        let mut rounder = Rounder {
            graph: self,
            steps: level.steps(),
            spare_bits: 0,
            done: HashMap::new(),
        };
        for at in rounder.graph.reached(root.node) {
            let node = rounder.graph[at].clone();
            let own = spare.get(&at).copied().unwrap_or(0);
            rounder.spare_bits = if let Op::Product(_) = node.op {
                own / 2
            } else {
                own
            };
            let fixed = match &node.op {
                _ if !node.encrypted => continue,
                Op::Add(terms) => rounder.sum(&node, terms),
                Op::Product(sides) => rounder.product(&node, sides),
                Op::Windows(image, window) => {
                    let lens = window.image_shape(&node.lens);
                    let Fixed { view, unit, errors } = rounder.read(image);
                    let errors = errors.seen(image, &lens).of_windows(&node.lens);
                    Fixed {
                        view: rounder.graph.windows(&lens, view, *window),
                        unit,
                        errors,
                    }
                }
                _ => rounder.rounded(&View::whole(at, node.rank), None),
            };
            (fixed.unit.is_normal() && rounder.graph[&fixed.view].magnitude().is_finite())
                .then_some(())?;
            rounder.done.insert(at, fixed);
        }
        Some(rounder.read(root))
    }
}

struct Rounder<'a> {
    graph: &'a mut Graph,
    /// The units in a typical entry.
    steps: f64,
    /// The bits that whatever is rounded for the node at hand can do without.
    spare_bits: i32,
    done: HashMap<usize, Fixed>,
}

impl Rounder<'_> {
    /// The unit that a value needs. Those of any two differ by a power of two, so sums lose nothing.
    fn unit(&self, node: &Node) -> f64 {
        let all = first(node.rank);
        let whole = View::whole(0, node.rank);
        let norm = node.norms.nonzero().over(&whole, node.shape(), all);
        let typical = norm / volume(node.shape(), all).sqrt();
        power_of_two((exponent_of(typical * TO_NEAREST_POWER) + self.spare_bits).clamp(-1000, 1000))
            / self.steps
    }

    /// An encrypted value that has been rounded, under the labels of its reader.
    fn read(&self, view: &View) -> Fixed {
        let fixed = self.done[&view.node].clone();
        Fixed {
            view: fixed.view.within(&view.axes),
            ..fixed
        }
    }

    /// An encrypted operand or a plain part in this `unit`, or else in its own.
    fn rounded(&mut self, view: &View, unit: Option<f64>) -> Fixed {
        let node = self.graph[view].clone();
        let least = if node.integer { 1.0 } else { 0.0 };
        let unit = unit.unwrap_or_else(|| self.unit(&node).max(least));
        if node.integer && unit == 1.0 {
            return Fixed {
                view: view.clone(),
                unit,
                errors: node.norms.times(0.0),
            };
        }
        let op = match &node.op {
            Op::Operand(operand, form) if node.encrypted => Op::Operand(
                *operand,
                Form {
                    unit: Some(unit.to_bits()),
                    ..form.clone()
                },
            ),
            _ => Op::Rounded(View::whole(view.node, node.rank), unit.to_bits()),
        };
        let half = Norms::uniform(node.shape(), 0.5);
        let floats = node.norms.of_errors((node.roundings + 2.0) * f64::EPSILON);
        let rounded = self.graph.insert(Node {
            op,
            lens: node.shape().into(),
            integer: true,
            norms: node.norms.times(NORM_SLACK / unit.abs()).plus(&half),
            roundings: 0.0,
            ..node
        });
        Fixed {
            view: rounded.within(&view.axes),
            unit,
            errors: half.times(unit.abs()).plus(&floats),
        }
    }

    fn product(&mut self, node: &Node, sides: &[View; 2]) -> Fixed {
        let plain = sides.iter().position(|side| !self.graph[side].encrypted);
        let number = plain.and_then(|at| Some((at, self.graph[&sides[at]].number()?)));
        // A number only changes the unit.
        if let Some((at, number)) = number.filter(|side| side.1 != 0.0 && node.summed() == 0) {
            let Fixed { view, unit, errors } = self.read(&sides[1 - at]);
            let share = (self.graph[&sides[at]].roundings + 2.0) * f64::EPSILON;
            let errors = errors
                .seen(&sides[1 - at], &node.lens)
                .times(number.abs() * (1.0 + share));
            return Fixed {
                view,
                unit: unit * number,
                errors: errors.plus(&node.norms.times(share)),
            };
        }
        let [left, right] = sides.each_ref().map(|side| {
            if self.graph[side].encrypted {
                self.read(side)
            } else {
                self.rounded(side, None)
            }
        });
        let times = |one, other| Norms::of_product(&node.lens, node.rank, sides, [one, other]);
        let values = sides.each_ref().map(|side| &self.graph[side].norms);
        let errors = times(&left.errors, values[1])
            .plus(&times(values[0], &right.errors))
            .plus(&times(&left.errors, &right.errors))
            .plus(&node.norms.times(f64::EPSILON));
        let view = self
            .graph
            .product(&node.lens, first(node.rank), [left.view, right.view]);
        Fixed {
            view,
            unit: left.unit * right.unit,
            errors,
        }
    }

    fn sum(&mut self, node: &Node, terms: &[View; 2]) -> Fixed {
        let secret = terms.iter().filter(|term| self.graph[*term].encrypted);
        let units = Vec::from_iter(secret.map(|term| self.done[&term.node].unit));
        let finest = units
            .iter()
            .copied()
            .min_by(|one, other| one.abs().total_cmp(&other.abs()));
        let suits = |unit: &f64| {
            let is_near = |own: &f64| drift(own / unit) * self.steps <= 0.5;
            let is_whole = node.integer && unit.abs() <= 1.0 && drift(1.0 / unit) == 0.0;
            let is_fine = units.len() == 2 || is_whole || unit.abs() <= self.unit(node);
            is_fine && units.iter().all(is_near)
        };
        let mut halves = std::iter::successors(finest, |unit| Some(unit / 2.0)).take(128);
        let unit = halves.find(suits).unwrap_or(f64::NAN);
        let [left, right] = terms.each_ref().map(|term| {
            let fixed = if self.graph[term].encrypted {
                self.in_unit(node, term, unit)
            } else {
                self.rounded(term, Some(unit))
            };
            (fixed.view, fixed.errors.seen(term, &node.lens))
        });
        let view = self.graph.add(&node.lens, [left.0, right.0]);
        Fixed {
            view,
            unit,
            errors: left.1.plus(&right.1),
        }
    }

    /// Multiplies an encrypted term of `node` by the integer that brings it nearest to `unit`.
    fn in_unit(&mut self, node: &Node, term: &View, unit: f64) -> Fixed {
        let fixed = self.read(term);
        if fixed.unit == unit {
            return fixed;
        }
        let ratio = fixed.unit / unit;
        let number = self.graph.number(ratio.round());
        let share = drift(ratio) + 2.0 * f64::EPSILON;
        let errors = fixed
            .errors
            .times(1.0 + share)
            .plus(&self.graph[term].norms.times(share));
        Fixed {
            view: self.graph.product(&node.lens, !0, [fixed.view, number]),
            unit,
            errors,
        }
    }
}

/// The share by which rounding changes `ratio`.
fn drift(ratio: f64) -> f64 {
    (ratio.round() / ratio - 1.0).abs()
}
