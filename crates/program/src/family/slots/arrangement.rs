//! A layout, as the engine reads it: its copies, and the format of their ciphertexts.

use cipherblas_base::{Result, limits};
use cipherblas_rlwe::slots::{Engine, Format};
use cipherblas_rlwe_matmul::bicyclic::{Lanes, Tile};
use cipherblas_rlwe_matmul::diagonal::Tiling;

use super::grid::{Encoding, Grid};
use crate::family::traits::foreign;
use cipherblas_ir::{Layout, PowerCopy, TileCopy};

/// Files store the lanes' use by its place here, so new ones go at the end.
const LANES: [Lanes; 6] = [
    Lanes::Same,
    Lanes::Rows,
    Lanes::Columns,
    Lanes::ConjugateRows,
    Lanes::ConjugateColumns,
    Lanes::Summed,
];

/// A tile as a layout states it.
pub(crate) fn tile_copy(tile: Tile, scale: Option<f64>) -> TileCopy {
    let lanes = LANES.iter().position(|&lanes| lanes == tile.lanes());
    TileCopy {
        size: tile.size(),
        lanes: lanes.expect("every use has a number"),
        scale,
    }
}

#[derive(Clone, Debug)]
pub struct Arrangement {
    pub(crate) copies: Vec<Grid>,
    pub format: Format,
    /// The level of its ciphertexts.
    pub level: usize,
}

impl Arrangement {
    pub fn new(engine: &Engine, layout: &Layout, seeded: bool) -> Result<Self> {
        let (copies, kept_bits) = match *layout {
            Layout::Slots {
                tiling,
                scale,
                kept_bits,
                ..
            } => {
                let tiling = Tiling::new(engine.hypercube(), tiling)?;
                // Only results are shrunk.
                let width = if kept_bits.is_some() {
                    tiling.outputs()
                } else {
                    tiling.inputs()
                };
                let span = [tiling.vectors(), width];
                (
                    vec![Grid::new(span, scale, Encoding::Lines(tiling))],
                    kept_bits,
                )
            }
            Layout::Tiles {
                ref copies,
                kept_bits,
            } => {
                let copy = |copy: &TileCopy| {
                    let tile = Tile::new(copy.size, *LANES.get(copy.lanes).ok_or_else(foreign)?)?;
                    Ok(Grid::of_tile(tile, copy.scale))
                };
                (copies.iter().map(copy).collect::<Result<_>>()?, kept_bits)
            }
            Layout::Powers {
                ref copies,
                kept_bits,
                ..
            } => {
                let copy = |copy: &PowerCopy| Grid::of_spread(engine, copy.spread, copy.scale);
                (copies.iter().map(copy).collect::<Result<_>>()?, kept_bits)
            }
            Layout::Tensor {
                ref copies,
                kept_bits,
                ..
            } => (copies.iter().map(Grid::of_tensor).collect(), kept_bits),
            Layout::Packed {
                ref copy,
                kept_bits,
                ..
            } => (
                vec![Grid::of_packed(copy, engine.params().degree())],
                kept_bits,
            ),
            _ => return Err(foreign()),
        };
        let first = copies.first().ok_or_else(foreign)?;
        let format = kept_bits.map_or(first.operand_format(seeded), |kept_bits| {
            first.result_format(kept_bits.into())
        });
        let depth = match *layout {
            Layout::Tensor { depth, .. } | Layout::Packed { depth, .. } => depth,
            _ => 0,
        };
        let level = engine.params().top_level() - depth;
        Ok(Self {
            copies,
            format,
            level,
        })
    }

    /// The ciphertexts of a matrix with these lines. The failure probability is a union bound over
    /// their coefficients, so the number of those is limited.
    pub fn count(&self, degree: usize, lines: [usize; 2]) -> Result<u64> {
        let count: u64 = self.copies.iter().map(|copy| copy.ciphertexts(lines)).sum();
        let slots = count.saturating_mul(degree as u64);
        limits::check(
            "the number of slots that a matrix takes",
            slots,
            limits::ENTRIES,
        )?;
        Ok(count)
    }
}

impl Grid {
    /// The one copy of a result, and its format.
    pub fn of_result(engine: &Engine, layout: &Layout) -> Result<(Self, Format)> {
        let Arrangement {
            mut copies, format, ..
        } = Arrangement::new(engine, layout, false)?;
        Ok((copies.pop().ok_or_else(foreign)?, format))
    }
}
