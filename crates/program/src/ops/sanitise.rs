//! Leaves nothing in a result but its values, for a plan that hides the plain operands.

use std::sync::Arc;

use cipherblas_base::{Error, Result, limits, parallel};
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_ir::{KeptBits, Key, Layout};
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Ciphertext, Engine, PublicKey};
use cipherblas_rlwe_matmul::EncryptedMatrix;
use ndarray::{Array2, ArrayViewMut2};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::family::slots::{Encoding, Grid};
use crate::family::{downcast, rlwe};
use crate::operation::{
    Evaluation, Operation, Outcome, Prepare, Run, Setup, Site, arguments, require,
};
use crate::value::{Block, Live, Matrix, Produced, Type};

/// Clears all that is not an entry, adds a fresh encryption of zero, and floods the noise.
#[derive(Serialize, Deserialize)]
pub struct Sanitise;

impl Operation for Sanitise {
    const NAME: &'static str = "sanitise";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [matrix] = arguments(args)?;
        let matrix = matrix.matrix()?;
        // A product checks that it can be flooded only where the statement asks for that.
        require(site.source.statement.hide_plain && !matrix.is_sanitised)?;
        let target = matrix.meaning.target;
        let values = match matrix.layout {
            Layout::Coefficients { .. } => rlwe::flooded_values(&site.source.targets[target].shape),
            _ => limits::ENTRIES,
        };
        let noise = matrix.readout.flooded(matrix.noise, values);
        let sanitised = Matrix {
            noise: noise
                .ok_or_else(|| Error::Invalid("a flood cannot hide a result's noise".into()))?,
            is_sanitised: true,
            ..matrix.clone()
        };
        let layout = matrix.layout.clone();
        let mut outcome = Outcome::new(Type::Matrix(sanitised), Sanitising { layout, target });
        outcome.keys.push(Key::Encryption);
        Ok(outcome)
    }
}

struct Sanitising {
    layout: Layout,
    target: usize,
}

impl Prepare for Sanitising {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(match self.layout {
            Layout::Coefficients { kept_bits, .. } => {
                Box::new(Flood(setup.reader_keeps.unwrap_or(kept_bits)))
            }
            _ => Box::new(Sanitiser::new(setup.engine(), &self.layout, self.target)?),
        })
    }
}

/// Modulo a power of two, a body has no coefficients but the entries, so only the flood is left to do.
struct Flood(KeptBits);

impl Run for Flood {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let matrix: &EncryptedMatrix = downcast(args[0].stored());
        let key = rlwe::encryption_key(at.keys);
        let flooded = matrix.flooded(key, self.0.into(), &mut Entropy::from_os()?, at.progress)?;
        Ok(Live::Stored(Arc::new(flooded)).into())
    }
}

/// Sanitises the blocks of a result modulo primes.
pub struct Sanitiser {
    pub grid: Grid,
    flood_bits: u32,
    target: usize,
}

impl Run for Sanitiser {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let key = at
            .bundle()
            .encryption
            .as_ref()
            .expect("the op lists this key");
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

impl Sanitiser {
    /// For the result of this `target`, which has this layout.
    pub fn new(engine: &Engine, layout: &Layout, target: usize) -> Result<Self> {
        let (grid, _) = Grid::of_result(engine, layout)?;
        let primes = engine.params().chain().into_iter();
        let modulus: f64 = primes.map(|prime| prime as f64).product();
        let step = engine
            .plain_modulus()
            .map_or(grid.scale, |prime| modulus / prime as f64);
        // The check has left room for a quarter of a step, and found an eighth to be enough.
        let flood_bits = exponent_of(step) as u32 - 2;
        Ok(Self {
            grid,
            flood_bits,
            target,
        })
    }

    /// Covers the ciphertexts of the block `at` this place in a result with these `lines`.
    pub fn sanitise(
        &self,
        key: &PublicKey,
        lines: [usize; 2],
        at: [usize; 2],
        block: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let span = self.grid.span;
        let entropy = &mut Entropy::from_os()?;
        let shape = [0, 1].map(|axis| span[axis].min(lines[axis] - at[axis] * span[axis]));
        let cleared = match self.grid.encoding {
            Encoding::Powers(_) => self.clear_coefficients(shape, block, entropy)?,
            _ => self.clear_slots(shape, block, entropy)?,
        };
        cleared
            .iter()
            .map(|ciphertext| key.flood(ciphertext, self.flood_bits, entropy))
            .collect()
    }

    fn clear_coefficients(
        &self,
        shape: [usize; 2],
        block: Vec<Ciphertext>,
        entropy: &mut Entropy,
    ) -> Result<Vec<Ciphertext>> {
        let marks = self
            .grid
            .encode(block[0].engine(), Array2::ones(shape).view(), 1.0)?;
        let erase = |(ciphertext, read): (Ciphertext, Vec<f64>)| {
            ciphertext.erased(|at| read[at] == 0.0, entropy)
        };
        Ok(block
            .into_iter()
            .zip(marks.iter().map(|mark| mark.coefficients()))
            .map(erase)
            .collect())
    }

    /// Adds uniform plaintexts, less the encoding of what they decode to. That is uniform among
    /// all that decode to zero, so it covers padding, copies and partial sums alike.
    fn clear_slots(
        &self,
        shape: [usize; 2],
        block: Vec<Ciphertext>,
        entropy: &mut Entropy,
    ) -> Result<Vec<Ciphertext>> {
        let engine = block[0].engine();
        let mut read = Zeroizing::new(vec![0.0; shape[0] * shape[1]]);
        let mut read = ArrayViewMut2::from_shape(shape, &mut read).expect("the length fits");
        let random = block.iter().map(|_| engine.random_plaintext(entropy));
        let random = random.collect::<Result<Vec<_>>>()?;
        random
            .iter()
            .enumerate()
            .try_for_each(|plain| self.grid.decode(plain, read.view_mut()))?;
        read.mapv_inplace(|value| -value);
        let undone = match &self.grid.encoding {
            Encoding::Lines(tiling) => vec![tiling.encode_outputs(engine, read.view(), 1.0)?],
            _ => self.grid.encode(engine, read.view(), 1.0)?,
        };
        let all = block.iter().zip(random.iter().zip(&undone));
        all.map(|(ciphertext, (random, undone))| ciphertext.add_plain(random)?.add_plain(undone))
            .collect()
    }
}
