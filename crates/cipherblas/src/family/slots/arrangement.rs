//! A layout, as the engine reads it: which entries lie in which slots of which ciphertext.

use cipherblas_base::limits;
use cipherblas_rlwe::slots::{Engine, Format, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::{Cycle, Lanes, Slots, Tile};
use cipherblas_rlwe_matmul::diagonal::Tiling;
use ndarray::{ArrayView2, ArrayViewMut2};

use crate::Result;
use crate::family::foreign;
use crate::schedule::{Layout, TileCopy};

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
    TileCopy { size: tile.size(), lanes: lanes.expect("every use has a number"), scale }
}

#[derive(Clone, Debug)]
pub(super) struct Arrangement {
    pub(super) copies: Vec<Grid>,
    pub(super) format: Format,
}

/// One copy of a matrix, cut into blocks of one ciphertext each. A row of blocks is a *group*.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    /// The lines in a block, and the entries of each.
    pub(super) span: [usize; 2],
    pub(super) scale: f64,
    encoding: Encoding,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Lines(Tiling),
    Bicyclic(Tile),
}

impl Arrangement {
    pub(super) fn new(engine: &Engine, layout: &Layout, seeded: bool) -> Result<Self> {
        let grid = |span, scale: Option<f64>, encoding| Grid {
            span,
            scale: scale.unwrap_or(1.0),
            encoding,
        };
        let (copies, kept_bits) = match *layout {
            Layout::Slots { tiling, scale, kept_bits, .. } => {
                let tiling = Tiling::new(engine.hypercube(), tiling)?;
                // Only results are shrunk.
                let width = if kept_bits.is_some() { tiling.outputs() } else { tiling.inputs() };
                (vec![grid([tiling.vectors(), width], scale, Encoding::Lines(tiling))], kept_bits)
            }
            Layout::Tiles { ref copies, kept_bits } => {
                let copy = |copy: &TileCopy| {
                    let tile = Tile::new(copy.size, *LANES.get(copy.lanes).ok_or_else(foreign)?)?;
                    Ok(grid(tile.span(), copy.scale, Encoding::Bicyclic(tile)))
                };
                (copies.iter().map(copy).collect::<Result<_>>()?, kept_bits)
            }
            _ => return Err(foreign()),
        };
        let whole = if seeded { Format::Seeded } else { Format::Whole };
        Ok(Self { copies, format: kept_bits.map_or(whole, Format::Shrunk) })
    }

    /// The ciphertexts of a matrix with these lines. The failure probability is a union bound over
    /// their coefficients, so the number of those is limited.
    pub(super) fn count(&self, degree: usize, lines: [usize; 2]) -> Result<u64> {
        let count: u64 = self.copies.iter().map(|copy| limits::entries(&copy.counts(lines))).sum();
        let slots = count.saturating_mul(degree as u64);
        limits::check("the number of slots that a matrix takes", slots, limits::ENTRIES)?;
        Ok(count)
    }
}

impl Grid {
    /// The groups, and the ciphertexts in each.
    pub(super) fn counts(&self, lines: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| lines[axis].div_ceil(self.span[axis]))
    }

    /// One block of an operand.
    pub(super) fn encode(&self, engine: &Engine, block: ArrayView2<f64>) -> Result<Plaintext> {
        match self.encoding {
            Encoding::Lines(tiling) => tiling.encode_inputs(engine, block, self.scale),
            Encoding::Bicyclic(tile) => {
                tile.encode(Cycle::of(engine)?, block)?.encode(engine, self.scale)
            }
        }
    }

    /// One block of a result.
    pub(super) fn decode(&self, plain: &Plaintext, block: ArrayViewMut2<f64>) -> Result<()> {
        match self.encoding {
            Encoding::Lines(tiling) => tiling.decode_outputs(plain, block),
            Encoding::Bicyclic(tile) => tile.decode(&Slots::decode(plain)?, block),
        }
    }
}
