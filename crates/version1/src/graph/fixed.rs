//! A formula of reals as one of integers, and the unit of each of its roundings.

use std::collections::HashMap;

use cipherblas_formula::graph::{Form, Op, View, drift, first, volume};
use cipherblas_formula::magnitude::{exponent_of, power_of_two};

use super::build::Graph;
use super::node::Node;
use super::norms::{NORM_SLACK, Norms};

/// Each level cuts a typical entry into about 2^(1/8) times as many steps, from 1 up to 2^52.
const FINEST_LEVEL: u16 = 8 * 52;

/// About √2, so that rounding down to a power of two gives the nearest one.
const TO_NEAREST_POWER: f64 = 1.4;

/// Integers that stand for a node's value.
#[derive(Clone)]
pub struct Fixed {
    pub view: View,
    /// What 1 stands for.
    pub unit: f64,
}

impl Graph {
    /// The integers for `root`, and the units in the order in which the live checker asks for them.
    pub fn fixed_point(&mut self, root: &View, level: u16) -> Option<(Fixed, Vec<f64>)> {
        (level <= FINEST_LEVEL).then_some(())?;
        let mut rounder = Rounder {
            graph: self,
            steps: f64::from(8 + level % 8) * power_of_two(i32::from(level / 8) - 3),
            units: Vec::new(),
            done: HashMap::new(),
        };
        for at in rounder.graph.reached(root.node) {
            let node = rounder.graph[at].clone();
            let fixed = match &node.op {
                _ if !node.encrypted => continue,
                Op::Add(terms) => rounder.sum(&node, terms),
                Op::Product(sides) => rounder.product(&node, sides),
                Op::Windows(image, window) => {
                    let Fixed { view, unit } = rounder.read(image);
                    let view =
                        rounder
                            .graph
                            .windows(&window.image_shape(&node.lens), view, *window);
                    Fixed { view, unit }
                }
                _ => rounder.in_own_unit(&View::whole(at, node.rank)),
            };
            (fixed.unit.is_normal() && rounder.graph[&fixed.view].magnitude().is_finite())
                .then_some(())?;
            rounder.done.insert(at, fixed);
        }
        Some((rounder.read(root), rounder.units))
    }
}

struct Rounder<'a> {
    graph: &'a mut Graph,
    /// The units in a typical entry.
    steps: f64,
    units: Vec<f64>,
    done: HashMap<usize, Fixed>,
}

impl Rounder<'_> {
    /// The unit that a value needs. Those of any two differ by a power of two, so sums lose nothing.
    fn unit(&self, node: &Node) -> f64 {
        let all = first(node.rank);
        let norm = node
            .norms
            .nonzero()
            .over(&View::whole(0, node.rank), node.shape(), all);
        let typical = norm / volume(node.shape(), all).sqrt();
        power_of_two(exponent_of(typical * TO_NEAREST_POWER).clamp(-1000, 1000)) / self.steps
    }

    /// An encrypted value that has been rounded, under the labels of its reader.
    fn read(&self, view: &View) -> Fixed {
        let fixed = &self.done[&view.node];
        Fixed {
            view: fixed.view.within(&view.axes),
            unit: fixed.unit,
        }
    }

    fn in_own_unit(&mut self, view: &View) -> Fixed {
        let node = &self.graph[view];
        let unit = self.unit(node).max(if node.integer { 1.0 } else { 0.0 });
        self.units.push(unit);
        Fixed {
            view: self.rounded(view, unit),
            unit,
        }
    }

    /// An encrypted operand or a plain part in this `unit`.
    fn rounded(&mut self, view: &View, unit: f64) -> View {
        let node = self.graph[view].clone();
        if node.integer && unit == 1.0 {
            return view.clone();
        }
        let op = match &node.op {
            Op::Operand(operand, form) if node.encrypted => {
                let unit = Some(unit.to_bits());
                Op::Operand(
                    *operand,
                    Form {
                        unit,
                        ..form.clone()
                    },
                )
            }
            _ => Op::Rounded(View::whole(view.node, node.rank), unit.to_bits()),
        };
        let per_unit = NORM_SLACK / unit.abs();
        let rounded = self.graph.insert(Node {
            op,
            lens: node.shape().into(),
            integer: true,
            norms: node
                .norms
                .map(|norm| norm * per_unit)
                .plus(&Norms::uniform(node.shape(), 0.5)),
            roundings: 0.0,
            ..node
        });
        rounded.within(&view.axes)
    }

    fn product(&mut self, node: &Node, sides: &[View; 2]) -> Fixed {
        let plain = sides.iter().position(|side| !self.graph[side].encrypted);
        let number = plain.and_then(|at| Some((at, self.graph[&sides[at]].number()?)));
        // A number only changes the unit.
        if let Some((at, number)) = number.filter(|side| side.1 != 0.0 && node.summed() == 0) {
            let mut fixed = self.read(&sides[1 - at]);
            fixed.unit *= number;
            return fixed;
        }
        let [left, right] = sides.each_ref().map(|side| {
            if self.graph[side].encrypted {
                self.read(side)
            } else {
                self.in_own_unit(side)
            }
        });
        Fixed {
            view: self
                .graph
                .product(&node.lens, first(node.rank), [left.view, right.view]),
            unit: left.unit * right.unit,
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
        self.units.push(unit);
        let terms = terms.each_ref().map(|term| {
            if self.graph[term].encrypted {
                self.in_unit(node, term, unit)
            } else {
                self.rounded(term, unit)
            }
        });
        Fixed {
            view: self.graph.add(&node.lens, terms),
            unit,
        }
    }

    /// Multiplies an encrypted term of `node` by the integer that brings it nearest to `unit`.
    fn in_unit(&mut self, node: &Node, term: &View, unit: f64) -> View {
        let fixed = self.read(term);
        if fixed.unit == unit {
            return fixed.view;
        }
        let number = self.graph.number((fixed.unit / unit).round());
        self.graph.product(&node.lens, !0, [fixed.view, number])
    }
}
