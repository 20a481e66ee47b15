//! Sanitises the blocks of a result modulo primes.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_ir::Layout;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::readout::Refresh;
use cipherblas_rlwe::slots::{Ciphertext, Engine, PublicKey};

use super::clearing::{clear_coefficients, clear_slots};
use super::cover::Cover;
use crate::family::slots::{Encoding, Grid};
use crate::operation::{Evaluation, Run};
use crate::value::{Block, Live, Produced};

pub struct Sanitiser {
    pub grid: Grid,
    target: usize,
    /// For slots under CKKS, which no uniform values can erase.
    cover: Option<Cover>,
    noise: AddedNoise,
}

enum AddedNoise {
    /// With this deviation.
    Gaussian(f64),
    /// The difference of two uniform numbers of this many bits.
    Flood(u32),
}

impl Run for Sanitiser {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let key = at.bundle().encryption.as_ref();
        let key = key.expect("the op lists this key");
        let sanitise = |block: &Block| {
            let ciphertexts = block
                .ciphertexts
                .iter()
                .map(|own| own.ciphertext().cloned());
            let ciphertexts = ciphertexts.collect::<Result<_>>()?;
            let sanitised = self.sanitise(key, at.shapes[self.target], block.place, ciphertexts)?;
            Ok(Block {
                place: block.place,
                ciphertexts: sanitised.into_iter().map(Into::into).collect(),
            })
        };
        Ok(Live::Blocks(parallel::try_map(args[0].blocks(), sanitise)?).into())
    }
}

/// The check has left room for a quarter of the step between integers, and found an eighth to be enough.
fn flood_bits(engine: &Engine, grid: &Grid) -> u32 {
    let primes = engine.params().chain().into_iter();
    let modulus: f64 = primes.map(|prime| prime as f64).product();
    let step = engine
        .plain_modulus()
        .map_or(grid.scale, |prime| modulus / prime as f64);
    exponent_of(step) as u32 - 2
}

impl Sanitiser {
    /// For the result of this `target`, which has this layout. With no widths to `refresh` it by, it
    /// is flooded.
    pub fn new(
        engine: &Engine,
        layout: &Layout,
        target: usize,
        refresh: Option<Refresh>,
    ) -> Result<Self> {
        let (grid, _) = Grid::of_result(engine, layout)?;
        let cover = refresh
            .filter(|widths| widths.cover_width > 0.0)
            .map(|widths| Cover::new(engine, &grid, widths.cover_width));
        Ok(Self {
            cover: cover.transpose()?,
            noise: match refresh {
                Some(widths) => AddedNoise::Gaussian(widths.error_width),
                None => AddedNoise::Flood(flood_bits(engine, &grid)),
            },
            grid,
            target,
        })
    }

    /// Sanitises the ciphertexts of the block `at` this place in a result with these `lines`.
    pub fn sanitise(
        &self,
        key: &PublicKey,
        lines: [usize; 2],
        at: [usize; 2],
        block: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let grid = &self.grid;
        let entropy = &mut Entropy::from_os()?;
        let shape = grid.ranges(lines, at).map(|range| range.len());
        let cleared = match grid.encoding {
            // A reply keeps only the coefficients of its block, so one with no padding has none to erase.
            Encoding::Powers(_) if shape == grid.span => block,
            Encoding::Powers(_) | Encoding::Packed(..) => {
                clear_coefficients(grid, shape, block, entropy)?
            }
            _ if self.cover.is_some() => block,
            _ => clear_slots(grid, shape, block, entropy)?,
        };
        let tasks = cleared.iter().enumerate().map(|own| (own, entropy.split()));
        parallel::try_map(tasks, |((index, ciphertext), mut entropy)| {
            match self.noise {
                AddedNoise::Flood(bits) => key.flood(ciphertext, bits, &mut entropy),
                AddedNoise::Gaussian(width) => {
                    let draw = |cover: &Cover| cover.draw(grid, shape, index, &mut entropy);
                    let cover = self.cover.as_ref().map(draw).transpose()?;
                    key.refresh(ciphertext, cover.as_ref(), width, &mut entropy)
                }
            }
        })
    }
}
