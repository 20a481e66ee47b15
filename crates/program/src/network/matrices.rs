//! Writes a map out as numbers, from the plain operands.

use std::ops::Range;

use cipherblas_formula::graph::{Graph, View};
use ndarray::{Array1, Array2, ArrayViewD};

use super::layers::{Layers, Map};
use super::support::{Block, Support};
use super::walk::Sums;

/// A map in numbers.
pub struct Affine {
    /// For each layer that it reads, a matrix for each block of that one's [`Support`].
    pub weights: Vec<Vec<Array2<f64>>>,
    pub bias: Array1<f64>,
}

/// One entry of a map.
#[derive(Clone, Default)]
struct Entry {
    /// Each with the place that it reads.
    weights: Vec<(usize, f64)>,
    constant: f64,
}

/// A sum of multiples of such entries.
struct Accumulator {
    weights: Vec<f64>,
    is_touched: Vec<bool>,
    touched: Vec<usize>,
    constant: f64,
}

impl Sums for Accumulator {
    type Entry = Entry;

    fn of_places(&mut self, places: Range<usize>) -> Entry {
        Entry {
            weights: places.map(|place| (place, 1.0)).collect(),
            constant: 0.0,
        }
    }

    fn add(&mut self, entry: &Entry, factor: f64) {
        self.constant += factor * entry.constant;
        for &(place, weight) in &entry.weights {
            self.weights[place] += factor * weight;
            if !std::mem::replace(&mut self.is_touched[place], true) {
                self.touched.push(place);
            }
        }
    }

    fn add_constant(&mut self, constant: f64) {
        self.constant += constant;
    }

    fn take(&mut self) -> Entry {
        let emptied = |place: usize| {
            self.is_touched[place] = false;
            (place, std::mem::take(&mut self.weights[place]))
        };
        Entry {
            weights: self.touched.drain(..).map(emptied).collect(),
            constant: std::mem::take(&mut self.constant),
        }
    }
}

/// The blocks of a `support`, for the layer that the `entries` read at these `places`.
fn blocks(entries: &[Entry], support: &Support, places: Range<usize>) -> Vec<Array2<f64>> {
    let zeros = |block: &Block| Array2::zeros([block.rows.len(), block.columns.len()]);
    let mut blocks = Vec::from_iter(support.blocks.iter().map(zeros));
    for (column, entry) in entries.iter().enumerate() {
        for &(place, weight) in entry
            .weights
            .iter()
            .filter(|(place, _)| places.contains(place))
        {
            let (block, at) = support
                .locate([place - places.start, column])
                .expect("the support holds every weight");
            blocks[block][at] = weight;
        }
    }
    blocks
}

impl Layers {
    /// The numbers of a `map` with these `supports`. `operand` gives each plain operand.
    pub fn write_out<'data>(
        &self,
        graph: &Graph,
        map: &Map,
        supports: &[Support],
        operand: &dyn Fn(usize) -> ArrayViewD<'data, f64>,
    ) -> Affine {
        let places = self.read_places(map);
        let count = places[places.len() - 1].end;
        let mut sums = Accumulator {
            weights: vec![0.0; count],
            is_touched: vec![false; count],
            touched: Vec::new(),
            constant: 0.0,
        };
        let plain = |view: &View, labels: usize| {
            graph.evaluate::<f64>(view, 0..labels, operand).into_owned()
        };
        let entries = self.entries(graph, map, &plain, &mut sums);
        Affine {
            weights: supports
                .iter()
                .zip(places)
                .map(|(support, own)| blocks(&entries, support, own))
                .collect(),
            bias: entries.iter().map(|entry| entry.constant).collect(),
        }
    }
}
