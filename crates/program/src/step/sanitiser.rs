//! Leaves nothing in a result but its values, for a plan that hides the plain operands.

use cipherblas_base::Result;
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use ndarray::{Array2, ArrayViewMut2};
use zeroize::Zeroizing;

use super::operation::Context;
use crate::family::Public;
use crate::family::slots::{Bundle, Encoding, Grid};

/// Under any other plan, it changes nothing.
#[derive(Debug)]
pub struct Sanitiser {
    pub grid: Grid,
    flood_bits: Option<u32>,
}

impl Sanitiser {
    pub fn new(engine: &Engine, context: Context) -> Result<Self> {
        let (grid, _) = Grid::of_result(engine, context.result)?;
        let modulus: f64 = engine
            .params()
            .chain()
            .into_iter()
            .map(|prime| prime as f64)
            .product();
        let step = engine
            .plain_modulus()
            .map_or(grid.scale, |prime| modulus / prime as f64);
        // The audit has left room for a quarter of a step, and found an eighth to be enough.
        let flood_bits = context
            .problem
            .interface
            .hide_plain
            .then(|| exponent_of(step) as u32 - 2);
        Ok(Self { grid, flood_bits })
    }

    /// Covers the ciphertexts of the block `at` this place in a result with these `lines`.
    pub fn sanitise(
        &self,
        keys: &dyn Public,
        (lines, at): ([usize; 2], [usize; 2]),
        block: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let Some(bits) = self.flood_bits else {
            return Ok(block);
        };
        let key = Bundle::of(keys)
            .encryption
            .as_ref()
            .expect("the plan was audited to have it");
        let span = self.grid.span;
        let entropy = &mut Entropy::from_os()?;
        let shape = [0, 1].map(|axis| span[axis].min(lines[axis] - at[axis] * span[axis]));
        let cleared = match self.grid.encoding {
            Encoding::Powers(_) => self.clear_coefficients(shape, block, entropy)?,
            _ => self.clear_slots(shape, block, entropy)?,
        };
        cleared
            .iter()
            .map(|ciphertext| key.flood(ciphertext, bits, entropy))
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
