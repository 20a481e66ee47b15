//! Follows the steps of a map, to give each of its entries as a sum of those that it reads.

use std::collections::HashMap;
use std::ops::Range;

use cipherblas_formula::graph::{
    Graph, Labels, Move, Node, Op, View, Window, first, members, volume,
};
use ndarray::{ArrayD, Dimension};

use super::layers::{Layers, Map, moving};

/// A way to add up multiples of entries. The entries of all layers that a map reads are numbered one after the other.
pub(super) trait Sums {
    /// The default is zero.
    type Entry: Clone + Default;

    /// The sum of the entries that are read at these `places`.
    fn of_places(&mut self, places: Range<usize>) -> Self::Entry;
    fn add(&mut self, entry: &Self::Entry, factor: f64);
    fn add_constant(&mut self, constant: f64);
    /// Ends one sum, and starts the next.
    fn take(&mut self) -> Self::Entry;
}

/// The entries of a plain view, with an axis for each of this many labels. An axis along which they are equal may have length 1.
pub(super) type PlainValues<'a> = &'a dyn Fn(&View, usize) -> ArrayD<f64>;

/// The step that each of `count` labels takes through a row-major array, whose `axes` have these labels and lengths.
fn strides(
    axes: impl DoubleEndedIterator<Item = (Option<usize>, usize)>,
    count: usize,
) -> Vec<usize> {
    let mut strides = vec![0; count];
    let mut stride = 1;
    for (label, len) in axes.rev() {
        label
            .into_iter()
            .filter(|_| len > 1)
            .for_each(|label| strides[label] = stride);
        stride *= len;
    }
    strides
}

/// The place under these `strides` of each index along some `labels`, in row-major order.
fn places(lens: &[usize], labels: Labels, strides: &[usize]) -> Vec<usize> {
    members(labels).fold(vec![0], |outer, label| {
        outer
            .iter()
            .flat_map(|&start| (0..lens[label]).map(move |index| start + index * strides[label]))
            .collect()
    })
}

struct Walk<'a, S: Sums> {
    layers: &'a Layers,
    graph: &'a Graph,
    plain: PlainValues<'a>,
    /// The entries of one row of each node so far.
    known: HashMap<usize, Vec<S::Entry>>,
    sums: &'a mut S,
}

impl<S: Sums> Walk<'_, S> {
    /// The strides through one row of an encrypted `view`.
    fn strides(&self, view: &View, count: usize) -> Vec<usize> {
        let node = &self.graph[view];
        let axes = Vec::from_iter(members(first(node.rank) & !self.layers.rows_of(view.node)));
        strides(
            axes.into_iter()
                .map(|axis| (view.axes[axis], node.lens[axis])),
            count,
        )
    }

    /// The entries of a plain `view`, with their strides.
    fn plain(&self, view: &View, count: usize) -> (Vec<f64>, Vec<usize>) {
        let values = (self.plain)(view, count);
        let axes = values
            .shape()
            .iter()
            .enumerate()
            .map(|(label, &len)| (Some(label), len));
        (values.iter().copied().collect(), strides(axes, count))
    }

    fn sum(&mut self, node: &Node, across: Labels, terms: &[View; 2]) -> Vec<S::Entry> {
        let sides = terms.each_ref().map(|term| {
            let (values, strides) = if self.graph[term].encrypted {
                (Vec::new(), self.strides(term, node.rank))
            } else {
                self.plain(term, node.rank)
            };
            (values, places(&node.lens, across, &strides))
        });
        let entry = |index: usize| {
            for (term, (values, places)) in terms.iter().zip(&sides) {
                match self.known.get(&term.node) {
                    Some(entries) => self.sums.add(&entries[places[index]], 1.0),
                    None => self.sums.add_constant(values[places[index]]),
                }
            }
            self.sums.take()
        };
        (0..sides[0].1.len()).map(entry).collect()
    }

    fn product(&mut self, node: &Node, across: Labels, sides: &[View; 2]) -> Vec<S::Entry> {
        let secret = usize::from(!self.graph[&sides[0]].encrypted);
        let of_secret = self.strides(&sides[secret], node.lens.len());
        let (weights, of_plain) = self.plain(&sides[1 - secret], node.lens.len());
        let paired = |labels| {
            Vec::from_iter(
                places(&node.lens, labels, &of_secret)
                    .into_iter()
                    .zip(places(&node.lens, labels, &of_plain)),
            )
        };
        let terms = paired(node.summed());
        let entries = &self.known[&sides[secret].node];
        let entry = |(entry, weight): (usize, usize)| {
            for &(term, own) in &terms {
                let factor = weights[weight + own];
                if factor != 0.0 {
                    self.sums.add(&entries[entry + term], factor);
                }
            }
            self.sums.take()
        };
        paired(across).into_iter().map(entry).collect()
    }

    /// A `value` after a `step` that only moves its entries.
    fn moved(&mut self, node: &Node, across: Labels, value: &View, step: &Move) -> Vec<S::Entry> {
        let count = node.lens.len();
        let of_value = self.strides(value, count);
        let own_axes = Vec::from_iter(members(across).map(|label| (Some(label), node.lens[label])));
        let of_node = strides(own_axes.into_iter(), count);
        // The place under these `strides` of the entry with this row-major `index` along some `labels`.
        let place = |mut index: usize, labels: &[usize], strides: &[usize]| {
            let along = |&label: &usize| {
                let own = index % node.lens[label];
                index /= node.lens[label];
                own * strides[label]
            };
            labels.iter().rev().map(along).sum::<usize>()
        };

        let others = step
            .to
            .iter()
            .fold(across, |others, label| others & !(1 << label));
        let starts = Vec::from_iter(
            places(&node.lens, others, &of_node)
                .into_iter()
                .zip(places(&node.lens, others, &of_value)),
        );
        let mut reads = vec![Vec::new(); volume(&node.lens, across) as usize];
        for [to, from] in step.steps() {
            let to = place(to, &step.to, &of_node);
            let from = place(from, &step.from, &of_value);
            starts
                .iter()
                .for_each(|&(own, read)| reads[own + to].push(read + from));
        }
        let entries = &self.known[&value.node];
        let entry = |reads: Vec<usize>| {
            reads
                .into_iter()
                .for_each(|read| self.sums.add(&entries[read], 1.0));
            self.sums.take()
        };
        reads.into_iter().map(entry).collect()
    }

    fn windows(&self, node: &Node, across: Labels, image: &View, window: &Window) -> Vec<S::Entry> {
        let leading = node.rank - 4;
        let strides = self.strides(image, leading + 2);
        let entries = &self.known[&image.node];
        let mut windows = Vec::new();
        for start in places(&node.lens, across & first(leading), &strides) {
            for index in ndarray::indices(&node.lens[leading..]) {
                let index = index.slice();
                let along = |side: usize| {
                    let place = (index[side] * window.stride[side] + index[side + 2])
                        .checked_sub(window.padding[side])?;
                    (place < window.image[side]).then(|| place * strides[leading + side])
                };
                let entry = along(0)
                    .zip(along(1))
                    .map(|(down, right)| entries[start + down + right].clone());
                windows.push(entry.unwrap_or_default());
            }
        }
        windows
    }
}

impl Layers {
    /// The places of the entries of each layer that a `map` reads.
    pub(super) fn read_places(&self, map: &Map) -> Vec<Range<usize>> {
        let next = |end: &mut usize, &layer: &usize| {
            let start = *end;
            *end += self.all[layer].width;
            Some(start..*end)
        };
        map.reads.iter().scan(0, next).collect()
    }

    /// Each entry of a `map`.
    pub(super) fn entries<S: Sums>(
        &self,
        graph: &Graph,
        map: &Map,
        plain: PlainValues,
        sums: &mut S,
    ) -> Vec<S::Entry> {
        let mut known = HashMap::new();
        for (&start, own) in map.starts.iter().zip(self.read_places(map)) {
            let terms = volume(&graph[start].lens, graph[start].summed()) as usize;
            let entries = own
                .step_by(terms)
                .map(|first| sums.of_places(first..first + terms));
            known.insert(start, entries.collect());
        }
        let mut walk = Walk {
            layers: self,
            graph,
            plain,
            known,
            sums,
        };
        for &at in &map.nodes {
            let node = &graph[at];
            let across = first(node.rank) & !self.rows_of(at);
            let entries = match &node.op {
                Op::Add(terms) => walk.sum(node, across, terms),
                Op::Product(sides) => match moving(graph, node) {
                    Some(own) => walk.moved(node, across, &sides[own.side], &own),
                    None => walk.product(node, across, sides),
                },
                Op::Windows(image, window) => walk.windows(node, across, image, window),
                _ => unreachable!("every other encrypted node has a layer"),
            };
            walk.known.insert(at, entries);
        }
        let own = places(
            &map.lens,
            map.across,
            &walk.strides(&map.view, map.lens.len()),
        );
        own.into_iter()
            .map(|place| walk.known[&map.view.node][place].clone())
            .collect()
    }
}
