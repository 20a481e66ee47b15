//! Cuts a graph into layers.
//!
//! A layer has one vector for each row. All that is linear between two other layers becomes one affine map, so scalers,
//! batch norm, pooling, slices and convolutions cost nothing of their own. A formula that mixes its rows, or that reads kept
//! data, is one long row.

use std::collections::HashMap;

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::curve::Curve;
use cipherblas_formula::graph::{Graph, Labels, Move, Node, Op, View, first, members, volume};
use cipherblas_formula::interface::Folding;
use cipherblas_formula::source::Source;
use cipherblas_ir::Placement;

/// The most terms that one step of a map may have in a row, and the most weights of the whole map.
pub(super) const MOST_TERMS: u64 = 1 << 27;
const MOST_WIDTH: u64 = 1 << 20;
const MOST_LAYERS: u64 = 1024;

#[derive(Clone)]
pub struct Layers {
    pub all: Vec<Layer>,
    /// Whether the first axis of each encrypted operand, and of the result, has rows that stay apart.
    pub has_rows: bool,
    /// For each encrypted node, its axis of rows. It is empty if there are no rows.
    row_axes: HashMap<usize, usize>,
    /// The layer of each node that maps start from. It has an entry for each term of a node that is a sum of products.
    pub(super) stations: HashMap<usize, usize>,
    /// If the placements are aligned, the lengths of the axes that lie along the slots of kept data.
    kept_rows: Option<Vec<usize>>,
}

#[derive(Clone)]
pub struct Layer {
    pub kind: Kind,
    /// The entries in one row.
    pub width: usize,
    pub placement: Placement,
}

impl Layer {
    /// The positions that one row takes.
    pub fn span(&self) -> usize {
        self.placement.span()
    }
}

#[derive(Clone)]
pub enum Kind {
    /// The operand with this node.
    Input(usize),
    Map(Map),
    Product([usize; 2]),
    /// Of a map.
    Activation(Curve, usize),
}

#[derive(Clone, PartialEq)]
pub struct Map {
    /// Its value, under labels of these lengths.
    pub view: View,
    pub(super) lens: Vec<usize>,
    /// The labels of one row.
    pub(super) across: Labels,
    /// The encrypted nodes that lead to its value, in order. Those of other layers come first in `starts`.
    pub(super) nodes: Vec<usize>,
    pub(super) starts: Vec<usize>,
    /// The layer of each of those.
    pub reads: Vec<usize>,
    /// The range that the formula declares for it.
    pub declared: Option<[f64; 2]>,
}

impl Kind {
    pub fn reads(&self) -> &[usize] {
        match self {
            Self::Input(_) => &[],
            Self::Map(map) => &map.reads,
            Self::Product(sides) => sides,
            Self::Activation(_, map) => std::slice::from_ref(map),
        }
    }
}

/// How a `node` moves the entries of an encrypted value, if that is all it does, as a slice or a reshaping does.
pub(super) fn moving<'a>(graph: &'a Graph, node: &Node) -> Option<Move<'a>> {
    Move::of(node, graph.nodes()).filter(|own| graph[&node.op.reads()[own.side]].encrypted)
}

fn is_encrypted_product(graph: &Graph, node: &Node) -> bool {
    matches!(&node.op, Op::Product(sides) if sides.iter().all(|side| graph[side].encrypted))
}

/// The axis of rows of each encrypted node, if every step keeps the rows apart.
fn row_axes(graph: &Graph, nodes: &[usize], root: &View) -> Option<HashMap<usize, usize>> {
    let mut axes = HashMap::<usize, usize>::new();
    for &at in nodes {
        let node = &graph[at];
        let (secret, plain): (Vec<_>, Vec<_>) = node
            .op
            .reads()
            .iter()
            .partition(|read| graph[*read].encrypted);
        let labels = secret
            .iter()
            .map(|read| read.axes[axes[&read.node]])
            .collect::<Option<Vec<_>>>()?;
        let label = labels.first().copied().unwrap_or(0);
        let apart = if matches!(node.op, Op::Windows(..)) {
            node.rank - 4
        } else {
            node.rank
        };
        let is_alike = |read: &&View| read.labels() >> label & 1 == 0;
        (label < apart && labels.iter().all(|&own| own == label) && plain.iter().all(is_alike))
            .then_some(())?;
        axes.insert(at, label);
    }
    (root.axes[axes[&root.node]] == Some(0)).then_some(axes)
}

/// The length of the axis that lies along the slots, for each kept operand.
fn kept_rows(source: &Source) -> Vec<usize> {
    let rows = |operand: &Declared| {
        operand
            .bounds
            .shape
            .get(operand.kept.as_ref()?.holding.row_axis()?)
            .copied()
    };
    source.statement.operands.iter().filter_map(rows).collect()
}

impl Layers {
    /// The `joints` are linear nodes that get layers of their own. Each costs a level. But a sum that grows at every step, as
    /// in a residual network or a loop, is then not computed afresh by each of its readers.
    ///
    /// # Errors
    ///
    /// It refuses a formula with several replies, or with a map that is too large to write out.
    pub fn new(source: &Source, joints: &[usize]) -> Result<Self> {
        let [target] = &source.targets[..] else {
            return Err(Error::Unsupported(
                "the server's part of a network has one value, and this formula needs several; join them with `concatenate`".into(),
            ));
        };
        let graph = &source.graph;
        let mut nodes = source.computed_nodes();
        nodes.retain(|&node| graph[node].encrypted);
        let reads_kept_data = source.statement.uses_kept_data();
        let row_axes = row_axes(graph, &nodes, &target.root).filter(|_| !reads_kept_data);
        let multiplies_matrices = nodes
            .iter()
            .map(|&at| &graph[at])
            .any(|node| is_encrypted_product(graph, node) && node.summed() != 0);
        let mut layers = Self {
            all: Vec::new(),
            has_rows: row_axes.is_some(),
            kept_rows: (reads_kept_data || row_axes.is_none() && multiplies_matrices)
                .then(|| kept_rows(source)),
            row_axes: row_axes.unwrap_or_default(),
            stations: HashMap::new(),
        };

        let mut inputs = Vec::from_iter(nodes.iter().filter_map(|&at| match graph[at].op {
            Op::Operand(operand, _) => Some((operand, at)),
            _ => None,
        }));
        inputs.sort_unstable();
        for (_, at) in inputs {
            layers.push_station(at, &graph[at], Kind::Input(at))?;
        }
        for at in nodes {
            let node = &graph[at];
            let kind = match &node.op {
                Op::Product(sides) if is_encrypted_product(graph, node) => {
                    let [left, right] = sides
                        .each_ref()
                        .map(|side| layers.layer_of(graph, side, &node.lens, |_| true));
                    Kind::Product([left?, right?])
                }
                Op::Curve(value, curve) if curve.watched_range().is_some() => Kind::Map(Map {
                    declared: curve.watched_range(),
                    ..layers.map(graph, value, &node.lens)?
                }),
                Op::Curve(value, curve) => {
                    let is_declared = |kind: &Kind| matches!(kind, Kind::Map(_));
                    Kind::Activation(
                        *curve,
                        layers.layer_of(graph, value, &node.lens, is_declared)?,
                    )
                }
                Op::Add(_) | Op::Product(_) if joints.contains(&at) && node.summed() == 0 => {
                    Kind::Map(layers.map(graph, &View::whole(at, node.rank), &node.lens)?)
                }
                _ => continue,
            };
            layers.push_station(at, node, kind)?;
        }
        layers.layer_of(graph, &target.root, &target.shape, |_| true)?;
        Ok(layers)
    }

    /// Appends a layer whose rows have the entries along these `labels`.
    fn push(&mut self, kind: Kind, lens: &[usize], labels: Labels) -> Result<usize> {
        limits::check(
            "the number of layers",
            self.all.len() as u64 + 1,
            MOST_LAYERS,
        )?;
        limits::check(
            "the width of a layer",
            volume(lens, labels) as u64,
            MOST_WIDTH,
        )?;
        let lens = Vec::from_iter(members(labels).map(|label| lens[label]));
        let width = lens.iter().product();
        let placement = match &self.kept_rows {
            Some(kept_rows) => {
                let rows = lens.iter().position(|len| kept_rows.contains(len));
                Placement::aligned(&lens, |axis| (Some(axis) == rows, lens[axis]))
            }
            None => Placement::dense(width),
        };
        limits::check(
            "the slots of a layer",
            placement.span() as u64,
            4 * MOST_WIDTH,
        )?;
        self.all.push(Layer {
            kind,
            width,
            placement,
        });
        Ok(self.all.len() - 1)
    }

    fn push_station(&mut self, at: usize, node: &Node, kind: Kind) -> Result<()> {
        let layer = self.push(kind, &node.lens, first(node.lens.len()) & !self.rows_of(at))?;
        self.stations.insert(at, layer);
        Ok(())
    }

    /// The layer that has the value of a `node`, if one does.
    pub fn station(&self, node: usize) -> Option<usize> {
        self.stations.get(&node).copied()
    }

    /// The set of a node's axis of rows, which may be empty.
    pub(super) fn rows_of(&self, node: usize) -> Labels {
        self.row_axes.get(&node).map_or(0, |axis| 1 << axis)
    }

    /// The layer that has `view` under labels of these lengths. That is the layer of its node, if that has the same
    /// entries in the same order and `suits`. Otherwise it is a map.
    fn layer_of(
        &mut self,
        graph: &Graph,
        view: &View,
        lens: &[usize],
        suits: impl Fn(&Kind) -> bool,
    ) -> Result<usize> {
        let is_whole = *view == View::whole(view.node, lens.len()) && graph[view].summed() == 0;
        if let Some(&layer) = self
            .stations
            .get(&view.node)
            .filter(|&&layer| is_whole && suits(&self.all[layer].kind))
        {
            return Ok(layer);
        }
        let map = self.map(graph, view, lens)?;
        let known = self
            .all
            .iter()
            .position(|layer| matches!(&layer.kind, Kind::Map(other) if *other == map));
        let across = map.across;
        known.map_or_else(|| self.push(Kind::Map(map), lens, across), Ok)
    }

    fn map(&self, graph: &Graph, view: &View, lens: &[usize]) -> Result<Map> {
        let mut is_needed = vec![false; view.node + 1];
        is_needed[view.node] = true;
        for at in (0..=view.node).rev() {
            if is_needed[at] && !self.stations.contains_key(&at) {
                graph[at]
                    .op
                    .reads()
                    .iter()
                    .for_each(|read| is_needed[read.node] = graph[read].encrypted);
                // A move visits only the entries that it takes.
                let labels = if moving(graph, &graph[at]).is_some() {
                    graph[at].rank
                } else {
                    graph[at].lens.len()
                };
                let terms = volume(&graph[at].lens, first(labels) & !self.rows_of(at));
                limits::check(
                    "the terms of one step of a network, in each row",
                    terms as u64,
                    MOST_TERMS,
                )?;
            }
        }
        let (starts, nodes): (Vec<_>, Vec<_>) = (0..=view.node)
            .filter(|&at| is_needed[at])
            .partition(|at| self.stations.contains_key(at));
        let rows = self
            .row_axes
            .get(&view.node)
            .and_then(|&axis| view.axes[axis])
            .map_or(0, |label| 1 << label);
        let across = first(lens.len()) & !rows;
        let reads = Vec::from_iter(starts.iter().map(|start| self.stations[start]));
        Ok(Map {
            view: view.clone(),
            lens: lens.into(),
            across,
            nodes,
            starts,
            reads,
            declared: None,
        })
    }

    /// How an operand or the result of this `rank` is a matrix with a row for each row.
    pub fn folding(&self, rank: usize) -> Folding {
        let rows = usize::from(self.has_rows);
        Folding([(0..rows).collect(), (rows..rank).collect()])
    }

    /// The node of each input, in the order of the operands.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.all.iter().map_while(|layer| {
            if let Kind::Input(node) = layer.kind {
                Some(node)
            } else {
                None
            }
        })
    }

    /// The layers that read this one.
    pub fn readers(&self, layer: usize) -> impl Iterator<Item = (usize, &Layer)> + Clone {
        self.all
            .iter()
            .enumerate()
            .filter(move |(_, other)| other.kind.reads().contains(&layer))
    }

    /// The layer that reads this one, if no other does.
    pub fn only_reader(&self, layer: usize) -> Option<(usize, &Layer)> {
        let mut readers = self.readers(layer);
        readers.next().filter(|_| readers.next().is_none())
    }

    /// The entrywise layer after a map, and the map after that, if nothing else reads the first two. The map can then go
    /// through them a few ciphertexts at a time.
    pub fn stream_after(&self, map: usize) -> Option<[usize; 2]> {
        let (entrywise, middle) = self.only_reader(map)?;
        let (next, last) = self.only_reader(entrywise)?;
        let is_entrywise = !matches!(middle.kind, Kind::Map(_))
            && middle.kind.reads().iter().all(|&read| read == map);
        (is_entrywise && matches!(last.kind, Kind::Map(_))).then_some([entrywise, next])
    }

    /// What people call a layer. Those that are not linear count from 1, and a map goes by the first that reads it.
    pub fn name(&self, layer: usize) -> String {
        let is_counted = |own: &Layer| matches!(own.kind, Kind::Product(_) | Kind::Activation(..));
        let named = [(layer, &self.all[layer])]
            .into_iter()
            .chain(self.readers(layer))
            .find(|(_, own)| is_counted(own));
        let Some((place, named)) = named else {
            let is_earlier = |&earlier: &usize| is_counted(&self.all[earlier]);
            return (0..layer).rfind(is_earlier).map_or_else(
                || "the first sum".into(),
                |earlier| format!("the sum after {}", self.name(earlier)),
            );
        };
        let word = match named.kind {
            Kind::Activation(curve, _) => curve.name(),
            Kind::Product([left, right]) if left == right => "square",
            _ => "product",
        };
        format!(
            "layer {} ({word})",
            self.all[..=place]
                .iter()
                .filter(|own| is_counted(own))
                .count()
        )
    }
}
