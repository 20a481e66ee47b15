//! How kept data becomes the input of a network.
//!
//! A kept table has a ciphertext for each column of each block, with the rows along its complex slots. Each of those is
//! converted to the real ring, masked down to its own rows, and rotated to its place in the layer.

use std::collections::BTreeSet;

use cipherblas_base::Result;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::source::Source;
use cipherblas_ir::{Errors, Kept, Layout, Parameters};
use cipherblas_rlwe::levelled::ConversionKey;

use super::layers::Layer;
use crate::family::real::Geometry;
use crate::kept::{self, Rescaling};
use crate::operation::require;
use crate::value::{Input, blocks_of, mistyped};

/// One column of one block.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// That of its first row in the layer.
    pub position: usize,
    pub block: usize,
    /// Its ciphertext in that block, and the power of two that this is multiplied by.
    pub column: usize,
    pub exponent: i32,
}

#[derive(Clone)]
pub struct Loading {
    /// Without seeds, and with them.
    pub geometries: [kept::Geometry; 2],
    /// The rows of each block.
    pub blocks: Vec<usize>,
    /// For each ciphertext of the layer, its pieces from the first position on.
    pub pieces: Vec<Vec<Piece>>,
    /// The top primes of the kept ciphertexts that are left out.
    pub dropped: usize,
    /// The scale of the pieces after their powers of two, and the errors that they were kept with.
    pub(super) scale: f64,
    pub(super) errors: Errors,
    /// The slots after which the layer repeats, and those of a ciphertext.
    period: usize,
    degree: usize,
}

/// Whether a network can read `kept` data, apart from its size.
pub fn can_be_loaded(kept: &Kept) -> bool {
    kept.holding.room.is_unlimited && kept.holding.row_axis() == Some(0) && !kept.holding.exact
}

/// The kept operand with this `node` as an input, with what is known of its ciphertexts.
fn input_of(source: &Source, node: usize) -> Result<(Input, &Kept)> {
    let axes = Folding([Vec::new(), (0..source.graph[node].rank).collect()]);
    let map = InputMap::new(&source.graph, node, axes)
        .filter(|map| map.form.unit.is_none())
        .ok_or_else(mistyped)?;
    let kept = source
        .operand(map.operand)
        .kept
        .as_ref()
        .filter(|kept| can_be_loaded(kept))
        .ok_or_else(mistyped)?;
    Ok((
        Input {
            map,
            layout: Layout::Kept(kept.holding.clone()),
        },
        kept,
    ))
}

/// The largest value of the kept operand with this `node` times its scale, before it is masked.
///
/// # Errors
///
/// It refuses data that [cannot be loaded](can_be_loaded).
pub fn converted_size(source: &Source, node: usize) -> Result<f64> {
    let (input, kept) = input_of(source, node)?;
    Ok(ConversionKey::GAIN
        * Rescaling::new(source, &input, &kept.holding)?.scale
        * source.graph[node].magnitude())
}

impl Loading {
    /// For the operand with this `node`, which becomes this `layer`, under the first `limbs` primes of a `chain`.
    ///
    /// # Errors
    ///
    /// It refuses data that does not lie in rows under those primes, and rows that would not fit one ciphertext.
    pub fn new(
        source: &Source,
        node: usize,
        layer: &Layer,
        chain: &Chain,
        limbs: usize,
    ) -> Result<Self> {
        let (input, kept) = input_of(source, node)?;
        let map = &input.map;
        let Parameters::Primes {
            degree,
            chain: primes,
            ..
        } = &kept.parameters
        else {
            return Err(mistyped());
        };
        let geometry =
            |is_seeded| kept::Geometry::new(&kept.parameters, &kept.holding, &map.shape, is_seeded);
        let geometries = [geometry(false)?, geometry(true)?];
        let left = primes.len() - kept.holding.depth;
        let shares_primes = chain
            .primes
            .iter()
            .zip(primes)
            .take(limbs)
            .all(|(&own, &prime)| own == prime as f64);
        require(
            *degree == chain.degree
                && (1..=left.min(chain.primes.len())).contains(&limbs)
                && shares_primes,
        )?;
        let rows = map.shape[0];
        let in_parts = kept
            .parts
            .iter()
            .try_fold(0usize, |rows, &part| rows.checked_add(part));
        require(
            in_parts == Some(rows)
                && !kept.parts.contains(&0)
                && rows <= *degree
                && (rows == 1 || layer.placement.stride(0) == 1),
        )?;

        let blocks = Vec::from_iter(
            kept.parts
                .iter()
                .flat_map(|&part| blocks_of(part, geometries[0].block_rows)),
        );
        let rescaling = Rescaling::new(source, &input, &kept.holding)?;
        require(rescaling.exponents[0].is_empty())?;
        let geometry = Geometry {
            degree: *degree,
            columns: *degree,
        };
        let mut pieces = vec![Vec::new(); geometry.ciphertexts(layer.span())];
        for (place, index) in ndarray::indices(&map.shape[1..]).into_iter().enumerate() {
            let mut index = [&[0], ndarray::Dimension::slice(&index)].concat();
            let exponent = rescaling.exponent(&index);
            if let Some(order) = &rescaling.order {
                require(index.len() > 1)?;
                let last = index.len() - 1;
                index[last] = order[index[last]];
            }
            let column = index
                .iter()
                .zip(&map.shape)
                .fold(0, |column, (own, len)| column * len + own);
            let mut position = layer.placement.position(place);
            for (block, rows) in blocks.iter().enumerate() {
                pieces[position / degree].push(Piece {
                    position,
                    block,
                    column,
                    exponent,
                });
                position += rows;
            }
        }
        pieces
            .iter_mut()
            .for_each(|own| own.sort_by_key(|piece| piece.position));
        Ok(Self {
            geometries,
            blocks,
            pieces,
            dropped: left - limbs,
            scale: rescaling.scale,
            errors: kept.history.errors.times(rescaling.largest_factor),
            period: geometry.period(layer.span()),
            degree: *degree,
        })
    }

    /// The rotations that bring the piece after this one of some `pieces` to the first slot, or that bring all to their places
    /// after the last. They are powers of two, so that few keys serve every gap.
    pub fn steps_after(
        &self,
        pieces: &[Piece],
        place: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let next = pieces.get(place + 1).map_or(0, |next| next.position);
        let gap = next.wrapping_sub(pieces[place].position) & (self.period - 1);
        (0..self.period.ilog2())
            .map(|bit| 1 << bit)
            .filter(move |power| gap & power != 0)
    }

    /// The rotations that make a short layer repeat. They come before those after its last piece.
    pub fn folds(&self) -> impl Iterator<Item = usize> + use<> {
        (self.period.ilog2()..self.degree.ilog2()).map(|bit| 1 << bit)
    }

    /// The steps of each rotation that it takes, in all its ciphertexts.
    pub fn rotations(&self) -> impl Iterator<Item = usize> {
        let of_pieces = |pieces: &Vec<Piece>| {
            Vec::from_iter(
                (0..pieces.len())
                    .flat_map(|place| self.steps_after(pieces, place))
                    .chain(self.folds()),
            )
        };
        self.pieces.iter().flat_map(of_pieces)
    }

    /// The different numbers of rows in a block. Each has its mask.
    pub fn block_sizes(&self) -> BTreeSet<usize> {
        self.blocks.iter().copied().collect()
    }
}
