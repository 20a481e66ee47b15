//! Where a map can have weights, whatever its plain operands are.
//!
//! One entry of a convolution reads only its window, and one of a slice reads a single entry. Entries that read the same
//! ones form a dense block, as the channels at one place of an image do. All other weights are zero, and cost nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use cipherblas_base::{Result, limits};
use cipherblas_formula::graph::{Graph, Op, View};
use cipherblas_ir::Placement;
use ndarray::ArrayD;

use super::layers::{Layers, MOST_TERMS, Map};
use super::walk::Sums;

/// The most numbers that finding the support of one map may keep or merge.
const MOST_WORK: u64 = 1 << 25;

/// That of one layer which a map reads. A row is an entry of that layer, and a column is one of the map.
#[derive(Debug)]
pub struct Support {
    /// Those of its rows and of its columns.
    pub placements: [Placement; 2],
    /// Each column is in one.
    pub blocks: Vec<Block>,
    /// For each column, its block and its place in that.
    homes: Vec<[usize; 2]>,
}

/// Both lists are in ascending order.
#[derive(Debug)]
pub struct Block {
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

impl Support {
    /// The rows in which a `column` can have weights.
    pub(super) fn rows(&self, column: usize) -> &[usize] {
        &self.blocks[self.homes[column][0]].rows
    }

    /// The block of one weight and its place there, unless it is always zero.
    pub fn locate(&self, [row, column]: [usize; 2]) -> Option<(usize, [usize; 2])> {
        let [block, own_column] = self.homes[column];
        let own_row = self.blocks[block].rows.binary_search(&row).ok()?;
        Some((block, [own_row, own_column]))
    }
}

/// Sums that keep only which places they read. An entry is the number of such a set, and 0 is the empty one.
struct Sets {
    all: Vec<Rc<[usize]>>,
    numbers: HashMap<Rc<[usize]>, usize>,
    /// The union of each list of sets that has been summed.
    unions: HashMap<Vec<usize>, usize>,
    terms: Vec<usize>,
    work: u64,
}

impl Sets {
    fn new() -> Self {
        let mut sets = Self {
            all: Vec::new(),
            numbers: HashMap::new(),
            unions: HashMap::new(),
            terms: Vec::new(),
            work: 0,
        };
        sets.number(Vec::new());
        sets
    }

    fn number(&mut self, set: Vec<usize>) -> usize {
        *self.numbers.entry(set.into()).or_insert_with_key(|set| {
            self.all.push(set.clone());
            self.all.len() - 1
        })
    }

    fn union(&mut self) -> usize {
        if let Some(&known) = self.unions.get(&self.terms) {
            return known;
        }
        self.work += self
            .terms
            .iter()
            .map(|&term| 1 + self.all[term].len() as u64)
            .sum::<u64>();
        if self.work > MOST_WORK {
            return 0;
        }
        let mut places = Vec::from_iter(
            self.terms
                .iter()
                .flat_map(|&term| self.all[term].iter().copied()),
        );
        places.sort_unstable();
        places.dedup();
        let union = self.number(places);
        self.unions.insert(self.terms.clone(), union);
        union
    }
}

impl Sums for Sets {
    type Entry = usize;

    fn of_places(&mut self, places: Range<usize>) -> usize {
        self.number(places.collect())
    }

    fn add(&mut self, &entry: &usize, _: f64) {
        if entry != 0 && self.terms.last() != Some(&entry) {
            self.terms.push(entry);
        }
    }

    fn add_constant(&mut self, _: f64) {}

    fn take(&mut self) -> usize {
        let union = if let [only] = self.terms[..] {
            only
        } else {
            self.union()
        };
        self.terms.clear();
        union
    }
}

/// Whether a `node` comes from no operand, as the zeros and ones of a slice do.
fn is_constant(graph: &Graph, node: usize) -> bool {
    graph
        .reached(node)
        .into_iter()
        .all(|at| !matches!(graph[at].op, Op::Operand(..)))
}

/// The support of the layer at these `places`, among the `sets` that each column reads.
fn restricted(
    sets: &Sets,
    columns: &[usize],
    places: Range<usize>,
    placements: [Placement; 2],
) -> Support {
    let mut blocks = Vec::<Block>::new();
    let mut by_set = HashMap::new();
    let mut by_rows = HashMap::new();
    let mut homes = Vec::new();
    for (column, &set) in columns.iter().enumerate() {
        let block = *by_set.entry(set).or_insert_with(|| {
            let own = sets.all[set].iter().filter(|&place| places.contains(place));
            let rows = Vec::from_iter(own.map(|place| place - places.start));
            *by_rows.entry(rows).or_insert_with_key(|rows| {
                blocks.push(Block {
                    rows: rows.clone(),
                    columns: Vec::new(),
                });
                blocks.len() - 1
            })
        });
        homes.push([block, blocks[block].columns.len()]);
        blocks[block].columns.push(column);
    }
    Support {
        placements,
        blocks,
        homes,
    }
}

impl Layers {
    /// The support of each layer that a `map` with this `placement` reads.
    ///
    /// # Errors
    ///
    /// It refuses a map with too many weights.
    pub(super) fn supports(
        &self,
        graph: &Graph,
        map: &Map,
        placement: &Placement,
    ) -> Result<Vec<Support>> {
        let plain = |view: &View, count: usize| {
            if is_constant(graph, view.node) {
                graph
                    .evaluate::<f64>(view, 0..count, &|_| unreachable!("it reads no operand"))
                    .into_owned()
            } else {
                ArrayD::ones(vec![1; count])
            }
        };
        let mut sets = Sets::new();
        let columns = self.entries(graph, map, &plain, &mut sets);
        limits::check(
            "the size of the pattern of weights in one layer of a network",
            sets.work,
            MOST_WORK,
        )?;
        let weights = columns.iter().map(|&set| sets.all[set].len() as u64).sum();
        limits::check("the weights of one layer of a network", weights, MOST_TERMS)?;
        Ok(self
            .read_places(map)
            .into_iter()
            .zip(&map.reads)
            .map(|(places, &read)| {
                restricted(
                    &sets,
                    &columns,
                    places,
                    [self.all[read].placement.clone(), placement.clone()],
                )
            })
            .collect())
    }
}
