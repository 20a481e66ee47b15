//! One chain of a stored product: whether its labels make it a product of matrices.

use cipherblas_base::{Error, Result};
use cipherblas_ir as ir;

use crate::graph::{Graph, Labels, Op, View, Window, first, set_of, volume};
use crate::interface::Folding;

const MOST_FACTORS: usize = 32;

/// A factor, with the labels of its rows and of its columns.
#[derive(Clone, Debug)]
pub struct Piece {
    pub view: View,
    pub folding: Folding,
    /// If it is a diagonal matrix, the value along its columns that lies on the diagonal.
    pub diagonal: Option<View>,
}

/// The value that an identity for each of the `pairs` of a row's and a column's label multiplies in `view`.
fn under_identities(graph: &Graph, view: View, pairs: &[[usize; 2]]) -> Option<View> {
    if pairs.is_empty() {
        return Some(view);
    }
    let node = &graph[&view];
    (matches!(node.op, Op::Product(_)) && node.summed() == 0).then_some(())?;
    let [identity, rest] = graph.opened(&view, &mut Vec::new());
    let is_its_pair =
        |pair: &[usize; 2]| graph[&identity].op == Op::Identity && identity.axes == pair.map(Some);
    let mut pairs = pairs.to_vec();
    pairs.remove(pairs.iter().position(is_its_pair)?);
    under_identities(graph, rest, &pairs)
}

impl Piece {
    pub fn new(graph: &Graph, view: View, folding: Folding) -> Self {
        let Folding([rows, columns]) = &folding;
        let pairs = Vec::from_iter(
            rows.iter()
                .zip(columns)
                .map(|(&row, &column)| [row, column]),
        );
        let may_be_diagonal =
            !graph[&view].encrypted && rows.len() == columns.len() && !rows.is_empty();
        let diagonal = may_be_diagonal
            .then(|| under_identities(graph, view.clone(), &pairs))
            .flatten();
        Self {
            diagonal: diagonal.filter(|value| value.labels() & !set_of(columns) == 0),
            view,
            folding,
        }
    }

    /// If it is a plain block-diagonal matrix, the number of its leading labels that count the blocks, and the blocks
    /// side by side.
    pub(super) fn blocks(&self, graph: &Graph) -> Option<(usize, Self)> {
        let Folding([rows, columns]) = &self.folding;
        let with_leading = |count: usize| {
            let pairs = Vec::from_iter((0..count).map(|at| [rows[at], columns[at]]));
            let view = under_identities(graph, self.view.clone(), &pairs)?;
            let blocks = Self {
                folding: Folding([rows[count..].into(), columns.clone()]),
                diagonal: None,
                view,
            };
            (blocks.view.labels() & set_of(&rows[..count]) == 0).then_some((count, blocks))
        };
        let is_dense = !graph[&self.view].encrypted && self.diagonal.is_none();
        (1..rows.len().min(columns.len()))
            .rev()
            .filter(|_| is_dense)
            .find_map(with_leading)
    }

    /// If it is an encrypted operand plus a plain term, that term under the labels of the sum.
    pub fn offset<'a>(&self, graph: &'a Graph) -> Option<&'a View> {
        let node = &graph[&self.view];
        let Op::Add([operand, term]) = &node.op else {
            return None;
        };
        let is_operand = matches!(graph[operand].op, Op::Operand(..))
            && *operand == View::whole(operand.node, node.rank);
        (is_operand && node.encrypted && !graph[term].encrypted).then_some(term)
    }

    /// The factor's folding in its node's own axes, and not in labels.
    pub fn own_folding(&self) -> Folding {
        let axis = |label: &usize| self.view.axes.iter().position(|own| *own == Some(*label));
        let axes = |labels: &Vec<usize>| labels.iter().filter_map(axis).collect();
        Folding(self.folding.0.each_ref().map(axes))
    }

    /// The node that the client encrypts for this factor, and the windows that it copies out of that.
    pub fn encrypted_as(&self, graph: &Graph) -> (usize, Option<Window>) {
        let node = &graph[&self.view];
        match &node.op {
            Op::Windows(image, window) if *image == View::whole(image.node, node.rank - 2) => {
                (image.node, Some(*window))
            }
            Op::Add([operand, _]) if self.offset(graph).is_some() => (operand.node, None),
            _ => (self.view.node, None),
        }
    }
}

/// A chain whose labels have been checked.
pub(super) struct Chain<'a> {
    pub(super) lens: &'a [usize],
    pub(super) batch: Labels,
    pub(super) pieces: Vec<Piece>,
}

pub(super) fn require(holds: bool) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Invalid(
            "an op's factors do not make a product of matrices".into(),
        ))
    }
}

impl<'a> Chain<'a> {
    /// `shape` is that of the result.
    pub(super) fn load(stored: &'a ir::Chain, graph: &Graph, shape: &[usize]) -> Result<Self> {
        let ir::Chain {
            lens,
            batch,
            factors,
        } = stored;
        require(lens.starts_with(shape) && (2..=MOST_FACTORS).contains(&factors.len()))?;
        require(batch.is_empty() || factors.len() == 2)?;

        // The labels of the batch, of the first rows, and then of each factor's columns.
        let first_rows = factors[0]
            .folding
            .rows
            .get(batch.len()..)
            .unwrap_or_default();
        let mut groups = vec![&batch[..], first_rows];
        let mut pieces = Vec::new();
        for ir::Factor { view, folding } in factors {
            let view = View::from(view);
            graph.check_view(&view, lens)?;
            require(folding.rows == [&batch[..], groups[groups.len() - 1]].concat())?;
            groups.push(&folding.columns);
            pieces.push((view, Folding::from(folding)));
        }
        let all = groups.concat();
        require(all.iter().all(|&label| label < lens.len()))?;
        require(set_of(&all).count_ones() as usize == all.len())?;
        let summed = set_of(&groups[2..groups.len() - 1].concat());
        require(set_of(&all) & !first(shape.len()) == summed)?;

        let pieces = Vec::from_iter(
            pieces
                .into_iter()
                .map(|(view, folding)| Piece::new(graph, view, folding)),
        );
        for piece in &pieces {
            let placed = set_of(&piece.folding.0.concat());
            require(volume(lens, piece.view.labels() ^ placed) == 1.0)?;
        }
        let is_plain = |piece: &Piece| !graph[&piece.view].encrypted;
        require(!pieces.windows(2).any(|pair| pair.iter().all(is_plain)))?;
        require(pieces.len() > 2 || !is_plain(&pieces[0]))?;
        Ok(Self {
            lens,
            batch: set_of(batch),
            pieces,
        })
    }

    /// The labels of the product's rows and columns.
    pub(super) fn result(&self) -> Folding {
        let last = self.pieces.len() - 1;
        Folding([
            self.pieces[0].folding.0[0].clone(),
            self.pieces[last].folding.0[1].clone(),
        ])
    }

    /// The rows of the first piece, and the columns of each.
    pub(super) fn matrix_lens(&self) -> Vec<usize> {
        let [rows, _] = self.result().matrix(self.lens);
        let columns = self
            .pieces
            .iter()
            .map(|piece| piece.folding.matrix(self.lens)[1]);
        [rows].into_iter().chain(columns).collect()
    }

    /// Whether this axis of the result may have any length. It must come from an encrypted factor
    /// at one end alone, and the `bias` and that factor's offset must be constant along that side of the product.
    pub(super) fn keeps_free(&self, graph: &Graph, axis: usize, bias: Labels) -> bool {
        let has_axis = |piece: &&Piece| piece.view.labels() >> axis & 1 == 1;
        let comes_from = |(piece, side): (&Piece, usize)| {
            let labels = &piece.folding.0[side];
            let offset = piece
                .offset(graph)
                .map_or(0, |term| term.within(&piece.view.axes).labels());
            graph[&piece.view].encrypted
                && has_axis(&piece)
                && labels.contains(&axis)
                && set_of(labels) & (bias | offset) == 0
        };
        let ends = [
            (&self.pieces[0], 0),
            (&self.pieces[self.pieces.len() - 1], 1),
        ];
        self.batch == 0
            && self.pieces.iter().filter(has_axis).count() == 1
            && ends.into_iter().any(comes_from)
    }
}
