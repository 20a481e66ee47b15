//! A formula of reals as one of integers, which a scheme computes with no noise in the result.
//!
//! Encrypted operands and plain parts are rounded once, and nothing after that. The planner chooses
//! the unit of each rounding, and the plan stores it. Here those units are applied, and their errors
//! bounded. Only IEEE 754 operations are used.

use std::collections::HashMap;

use super::build::Graph;
use super::form::Form;
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::{View, first};

/// A place at which a unit must be chosen.
#[derive(Clone, Copy)]
pub enum Rounding<'a> {
    /// The node `value` is rounded for the node `reader`. It is a plain factor of that, or else
    /// both are one encrypted operand.
    Value { reader: usize, value: usize },
    /// The terms of `node` are brought to one unit. The encrypted ones have these `units`.
    Sum { node: usize, units: &'a [f64] },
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
    /// The integers that stand for each of the `roots`, in the units that `choose` gives. `None` if
    /// a unit or a value passes the range of `f64`.
    pub fn fixed_point(
        &mut self,
        roots: &[View],
        choose: &mut dyn FnMut(&Self, Rounding) -> f64,
    ) -> Option<Vec<Fixed>> {
        let nodes = self.reached_from(roots.iter().map(|root| root.node));
        let mut rounder = Rounder {
            graph: self,
            choose,
            done: HashMap::new(),
        };
        for at in nodes {
            let node = rounder.graph[at].clone();
            let fixed = match &node.op {
                _ if !node.encrypted => continue,
                Op::Add(terms) => rounder.sum(at, &node, terms)?,
                Op::Product(sides) => rounder.product(at, &node, sides)?,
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
                Op::Operand(_, form) if form.unit.is_none() => {
                    rounder.in_own_unit(at, &View::whole(at, node.rank))?
                }
                _ => return None,
            };
            if !(fixed.unit.is_normal() && rounder.graph[&fixed.view].magnitude().is_finite()) {
                return None;
            }
            rounder.done.insert(at, fixed);
        }
        Some(roots.iter().map(|root| rounder.read(root)).collect())
    }
}

struct Rounder<'a> {
    graph: &'a mut Graph,
    choose: &'a mut dyn FnMut(&Graph, Rounding) -> f64,
    done: HashMap<usize, Fixed>,
}

impl Rounder<'_> {
    fn unit(&mut self, rounding: Rounding) -> Option<f64> {
        Some((self.choose)(self.graph, rounding)).filter(|unit| unit.is_normal())
    }

    /// An encrypted operand, or a plain factor of `reader`.
    fn in_own_unit(&mut self, reader: usize, view: &View) -> Option<Fixed> {
        let value = view.node;
        let unit = self.unit(Rounding::Value { reader, value })?;
        Some(self.rounded(view, unit))
    }

    /// An encrypted value that has been rounded, under the labels of its reader.
    fn read(&self, view: &View) -> Fixed {
        let fixed = self.done[&view.node].clone();
        Fixed {
            view: fixed.view.within(&view.axes),
            ..fixed
        }
    }

    /// An encrypted operand or a plain part in this `unit`.
    fn rounded(&mut self, view: &View, unit: f64) -> Fixed {
        let node = self.graph[view].clone();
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
        let rounded = self.graph.insert(op, node.shape(), node.rank);
        Fixed {
            view: rounded.within(&view.axes),
            unit,
            errors: half.times(unit.abs()).plus(&floats),
        }
    }

    fn product(&mut self, at: usize, node: &Node, sides: &[View; 2]) -> Option<Fixed> {
        let plain = sides.iter().position(|side| !self.graph[side].encrypted);
        let number = plain.and_then(|side| Some((side, self.graph[&sides[side]].number()?)));
        // A number only changes the unit.
        if let Some((side, number)) = number.filter(|side| side.1 != 0.0 && node.summed() == 0) {
            let Fixed { view, unit, errors } = self.read(&sides[1 - side]);
            let share = (self.graph[&sides[side]].roundings + 2.0) * f64::EPSILON;
            let errors = errors
                .seen(&sides[1 - side], &node.lens)
                .times(number.abs() * (1.0 + share));
            return Some(Fixed {
                view,
                unit: unit * number,
                errors: errors.plus(&node.norms.times(share)),
            });
        }
        let [left, right] = sides.each_ref().map(|side| {
            if self.graph[side].encrypted {
                Some(self.read(side))
            } else {
                self.in_own_unit(at, side)
            }
        });
        let [left, right] = [left?, right?];
        let times = |one, other| Norms::of_product(&node.lens, node.rank, sides, [one, other]);
        let values = sides.each_ref().map(|side| &self.graph[side].norms);
        let errors = times(&left.errors, values[1])
            .plus(&times(values[0], &right.errors))
            .plus(&times(&left.errors, &right.errors))
            .plus(&node.norms.times(f64::EPSILON));
        let view = self
            .graph
            .product(&node.lens, first(node.rank), [left.view, right.view]);
        Some(Fixed {
            view,
            unit: left.unit * right.unit,
            errors,
        })
    }

    fn sum(&mut self, at: usize, node: &Node, terms: &[View; 2]) -> Option<Fixed> {
        let secret = terms.iter().filter(|term| self.graph[*term].encrypted);
        let units = Vec::from_iter(secret.map(|term| self.done[&term.node].unit));
        let unit = self.unit(Rounding::Sum {
            node: at,
            units: &units,
        })?;
        let [left, right] = terms.each_ref().map(|term| {
            let fixed = if self.graph[term].encrypted {
                self.in_unit(node, term, unit)
            } else {
                self.rounded(term, unit)
            };
            (fixed.view, fixed.errors.seen(term, &node.lens))
        });
        let view = self.graph.add(&node.lens, [left.0, right.0]);
        Some(Fixed {
            view,
            unit,
            errors: left.1.plus(&right.1),
        })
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
pub fn drift(ratio: f64) -> f64 {
    (ratio.round() / ratio - 1.0).abs()
}
