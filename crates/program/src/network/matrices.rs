//! Writes a map out as matrices, from the plain operands.

use std::collections::HashMap;

use cipherblas_formula::graph::{Graph, Labels, Node, Op, View, Window, first, members, volume};
use ndarray::{Array1, Array2, ArrayViewD, Dimension, s};

use super::layers::{Layers, Map};

/// A map in numbers.
pub struct Affine {
    /// For each layer that it reads, a row for each entry of that, and a column for each of its own.
    pub weights: Vec<Array2<f64>>,
    pub bias: Array1<f64>,
}

/// One entry, as weights on the entries of all layers that a map reads. The constant 1 comes after those.
type Sparse = Vec<(usize, f64)>;

/// A sum of multiples of such entries.
struct Accumulator {
    weights: Vec<f64>,
    is_touched: Vec<bool>,
    touched: Vec<usize>,
}

impl Accumulator {
    fn add(&mut self, entry: &[(usize, f64)], factor: f64) {
        for &(place, weight) in entry.iter().filter(|_| factor != 0.0) {
            self.weights[place] += factor * weight;
            if !std::mem::replace(&mut self.is_touched[place], true) {
                self.touched.push(place);
            }
        }
    }

    fn take(&mut self) -> Sparse {
        let emptied = |place: usize| {
            self.is_touched[place] = false;
            (place, std::mem::take(&mut self.weights[place]))
        };
        self.touched.drain(..).map(emptied).collect()
    }
}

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

struct Writer<'a, 'data> {
    layers: &'a Layers,
    graph: &'a Graph,
    operand: &'a dyn Fn(usize) -> ArrayViewD<'data, f64>,
    /// The entries of one row of each node so far.
    known: HashMap<usize, Vec<Sparse>>,
    sum: Accumulator,
}

impl Writer<'_, '_> {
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
        let values = self.graph.evaluate::<f64>(view, 0..count, self.operand);
        (
            values.iter().copied().collect(),
            strides(
                values
                    .shape()
                    .iter()
                    .enumerate()
                    .map(|(label, &len)| (Some(label), len)),
                count,
            ),
        )
    }

    fn sum(&mut self, node: &Node, across: Labels, terms: &[View; 2]) -> Vec<Sparse> {
        let one = [(self.sum.weights.len() - 1, 1.0)];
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
                    Some(entries) => self.sum.add(&entries[places[index]], 1.0),
                    None => self.sum.add(&one, values[places[index]]),
                }
            }
            self.sum.take()
        };
        (0..sides[0].1.len()).map(entry).collect()
    }

    fn product(&mut self, node: &Node, across: Labels, sides: &[View; 2]) -> Vec<Sparse> {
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
            terms.iter().for_each(|&(term, own)| {
                self.sum.add(&entries[entry + term], weights[weight + own])
            });
            self.sum.take()
        };
        paired(across).into_iter().map(entry).collect()
    }

    fn windows(&self, node: &Node, across: Labels, image: &View, window: &Window) -> Vec<Sparse> {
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
                windows.push(along(0).zip(along(1)).map_or(Vec::new(), |(down, right)| {
                    entries[start + down + right].clone()
                }));
            }
        }
        windows
    }
}

impl Layers {
    /// The numbers of a `map`. `operand` gives each plain operand.
    pub fn write_out<'data>(
        &self,
        graph: &Graph,
        map: &Map,
        operand: &dyn Fn(usize) -> ArrayViewD<'data, f64>,
    ) -> Affine {
        let mut known = HashMap::new();
        let mut firsts = vec![0];
        for (&start, &layer) in map.starts.iter().zip(&map.reads) {
            let own = firsts[firsts.len() - 1]..firsts[firsts.len() - 1] + self.all[layer].width;
            let terms = volume(&graph[start].lens, graph[start].summed()) as usize;
            firsts.push(own.end);
            known.insert(
                start,
                own.step_by(terms)
                    .map(|first| (first..first + terms).map(|term| (term, 1.0)).collect())
                    .collect(),
            );
        }
        let count = firsts[firsts.len() - 1] + 1;
        let sum = Accumulator {
            weights: vec![0.0; count],
            is_touched: vec![false; count],
            touched: Vec::new(),
        };
        let mut writer = Writer {
            layers: self,
            graph,
            operand,
            known,
            sum,
        };
        for &at in &map.nodes {
            let node = &graph[at];
            let across = first(node.rank) & !self.rows_of(at);
            let entries = match &node.op {
                Op::Add(terms) => writer.sum(node, across, terms),
                Op::Product(sides) => writer.product(node, across, sides),
                Op::Windows(image, window) => writer.windows(node, across, image, window),
                _ => unreachable!("every other encrypted node has a layer"),
            };
            writer.known.insert(at, entries);
        }

        let own = places(
            &map.lens,
            map.across,
            &writer.strides(&map.view, map.lens.len()),
        );
        let mut all = Array2::zeros((count, own.len()));
        for (column, place) in own.into_iter().enumerate() {
            writer.known[&map.view.node][place]
                .iter()
                .for_each(|&(row, weight)| all[[row, column]] = weight);
        }
        Affine {
            weights: firsts
                .windows(2)
                .map(|ends| all.slice(s![ends[0]..ends[1], ..]).to_owned())
                .collect(),
            bias: all.row(count - 1).to_owned(),
        }
    }
}
