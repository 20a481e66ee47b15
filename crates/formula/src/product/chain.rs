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
}

impl Piece {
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
            pieces.push(Piece {
                view,
                folding: folding.into(),
            });
        }
        let all = groups.concat();
        require(all.iter().all(|&label| label < lens.len()))?;
        require(set_of(&all).count_ones() as usize == all.len())?;
        let summed = set_of(&groups[2..groups.len() - 1].concat());
        require(set_of(&all) & !first(shape.len()) == summed)?;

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
    /// at one end alone, and the `bias` must be constant along that side of the product.
    pub(super) fn keeps_free(&self, graph: &Graph, axis: usize, bias: Labels) -> bool {
        let has_axis = |piece: &&Piece| piece.view.labels() >> axis & 1 == 1;
        let comes_from = |(piece, side): (&Piece, usize)| {
            let labels = &piece.folding.0[side];
            graph[&piece.view].encrypted
                && has_axis(&piece)
                && labels.contains(&axis)
                && set_of(labels) & bias == 0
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
