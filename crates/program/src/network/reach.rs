//! How large a map can make what it reads, by the bounds on its plain operands.

use std::collections::HashMap;

use cipherblas_formula::graph::{Graph, Labels, Node, Norms, Op, View, first, volume};
use cipherblas_formula::magnitude::NORM_SLACK;

use super::layers::{Layers, Map, moving};

/// Bounds on each entry of a row and on its 2-norm. For a noise they are deviations, as in [`Norms`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    pub entry: f64,
    pub norm: f64,
}

/// What flows through a map.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// It gets the plain terms added.
    Values,
    /// It gets the plain terms added, and no terms cancel. That bounds what `f64` rounds.
    Magnitudes,
    Errors,
}

impl Sizes {
    /// Of this many `entries`, which may all have this size.
    pub fn uniform(entry: f64, entries: usize) -> Self {
        Self {
            entry,
            norm: entry * (entries as f64).sqrt(),
        }
    }

    /// Of a row that has only a bound on its norm, or of independent noises.
    pub fn of_norm(norm: f64) -> Self {
        Self { entry: norm, norm }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            entry: self.entry + other.entry,
            norm: self.norm + other.norm,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            entry: self.entry * factor,
            norm: self.norm * factor,
        }
    }

    /// The tighter of two bounds on one row.
    pub fn tightest(self, other: Self) -> Self {
        let norm = self.norm.min(other.norm);
        Self {
            entry: self.entry.min(other.entry).min(norm),
            norm,
        }
    }

    /// Of the entrywise product of two rows.
    pub fn product(self, other: Self) -> Self {
        Self {
            entry: self.entry * other.entry,
            norm: f64::min(self.entry * other.norm, self.norm * other.entry),
        }
    }
}

/// The norms of a `node` whose terms have these `sizes` in each of its `rows`.
fn norms_of(node: &Node, rows: Labels, sizes: Sizes) -> Norms {
    let terms = volume(&node.lens, node.summed());
    let over = |axes: Labels| {
        let by_entries = terms * sizes.entry * volume(&node.lens, axes).sqrt();
        by_entries.min(sizes.norm * (terms * volume(&node.lens, axes & rows)).sqrt())
    };
    Norms::from_fn(node.rank, over)
}

impl Layers {
    /// The sizes of an encrypted operand with this `node`.
    pub fn input_sizes(&self, graph: &Graph, node: usize) -> Sizes {
        let own = &graph[node];
        let across = first(own.rank) & !self.rows_of(node);
        Sizes {
            entry: own.magnitude(),
            norm: own
                .norms
                .over(&View::whole(node, own.rank), &own.lens, across),
        }
    }

    /// The sizes of a `map`'s value, if each layer that it reads has those that `read` gives.
    pub fn reach(
        &self,
        graph: &Graph,
        map: &Map,
        flow: Flow,
        read: impl Fn(usize) -> Sizes,
    ) -> Sizes {
        let of_start = |(&start, &layer): (&usize, &usize)| {
            (
                start,
                norms_of(&graph[start], self.rows_of(start), read(layer)),
            )
        };
        let mut known: HashMap<usize, Norms> =
            map.starts.iter().zip(&map.reads).map(of_start).collect();
        for &at in &map.nodes {
            let node = &graph[at];
            let of = |view: &View| known.get(&view.node).unwrap_or(&graph[view].norms);
            let norms = match &node.op {
                Op::Add(terms) => {
                    let counted = terms
                        .iter()
                        .filter(|term| flow != Flow::Errors || graph[*term].encrypted);
                    counted
                        .map(|term| of(term).seen(term, &node.lens))
                        .reduce(|one, other| one.plus(&other))
                        .expect("a term is encrypted")
                }
                Op::Product(sides) => match moving(graph, node) {
                    Some(own) => own.norms(node, of(&sides[own.side])),
                    None if flow == Flow::Magnitudes => Norms::by_cauchy_schwarz(
                        &node.lens,
                        node.rank,
                        sides,
                        sides.each_ref().map(of),
                    ),
                    None => {
                        Norms::of_product(&node.lens, node.rank, sides, sides.each_ref().map(of))
                    }
                },
                Op::Windows(image, window) => of(image)
                    .seen(image, &window.image_shape(&node.lens))
                    .of_windows(&node.lens),
                _ => unreachable!("every other encrypted node has a layer"),
            };
            known.insert(at, norms);
        }
        let norms = &known[&map.view.node];
        Sizes {
            entry: norms.magnitude(),
            norm: norms.over(&map.view, &map.lens, map.across),
        }
        .times(NORM_SLACK)
    }

    /// The share of its [magnitudes](Flow::Magnitudes) by which `f64` can miss a `map`'s value when it writes the map out.
    pub(super) fn rounding_share(&self, graph: &Graph, map: &Map) -> f64 {
        let of_node = |&at: &usize| {
            let node = &graph[at];
            let plain = node
                .op
                .reads()
                .iter()
                .map(|read| &graph[read])
                .filter(|read| !read.encrypted);
            let terms =
                moving(graph, node).map_or(volume(&node.lens, node.summed()), |own| own.terms());
            terms + 1.0 + plain.map(|read| read.roundings).sum::<f64>()
        };
        (map.nodes.iter().map(of_node).sum::<f64>() + 8.0) * f64::EPSILON
    }
}
