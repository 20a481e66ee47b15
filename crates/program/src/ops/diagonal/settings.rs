//! What a plan stores of this op, and what follows from that.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::{Engine, Params, Plaintext};
use cipherblas_rlwe_matmul::diagonal;
use cipherblas_rlwe_matmul::diagonal::{
    Estimate, Hoisting, KeyStrategy, Options, Split, Steps, Tiling,
};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::family::slots::Ring;
use cipherblas_ir::{KeptBits, Layout, Packing};

/// The memory for the constants, the keys, and the ciphertexts of one group of vectors, in a
/// ring of this `degree` whose constants have this many `limbs`.
pub fn working_bytes(
    degree: usize,
    limbs: usize,
    shape: &MapShape,
    tiling: &Tiling,
    used: usize,
    steps: Steps,
    keys: usize,
) -> u64 {
    let limb = shape.limb_bytes(tiling, used, degree);
    let constants = Some(limb * limbs as u64)
        .filter(|&bytes| bytes <= MOST_CACHED_BYTES)
        .unwrap_or(limb);
    let [outputs, inputs] = tiling.tiles(shape.matrix);
    let ciphertexts = inputs * (1 + steps.babies) + outputs * (1 + steps.giants) + keys * limbs;
    constants + (2 * ciphertexts * (limbs + 1) * degree * size_of::<f64>()) as u64
}

/// Constants are kept transformed up to this size, and as coefficients up to the next.
pub const MOST_CACHED_BYTES: u64 = 1 << 30;

pub const MOST_CONSTANT_BYTES: u64 = 1 << 32;

/// The failure probability is a union bound over this many keys in this large a ring.
pub const MOST_KEYS: usize = 1024;

/// Minimal keys reach each rotation from the one before, and listing those takes quadratic time.
const MOST_IN_A_ROW: u64 = 1024;

pub const LARGEST_DEGREE: usize = 16384;

/// The longest chain of primes.
pub const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub tiling: [usize; 5],
    pub rotations: RotationKeys,
    pub double_hoisting: bool,
    /// Of the input and of the weights. Both are 1 in an exact plan.
    pub scales: [f64; 2],
}

/// The key strategy, with the number of baby steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RotationKeys {
    Full,
    Bsgs(usize),
    Minimal(usize),
}

/// The plain factor as a map from the encrypted vectors to those of the result.
pub struct MapShape {
    pub vectors: usize,
    /// Outputs and inputs.
    pub matrix: (usize, usize),
    /// The input less the output of each entry that may be other than zero, if the plan says.
    pub offsets: Option<Vec<i64>>,
}

impl MapShape {
    pub fn of(product: &Product) -> Self {
        let offsets = product.factors[1].diagonals.as_ref();
        Self {
            vectors: product.lens[0],
            matrix: (product.lens[2], product.inner()),
            offsets: offsets.map(|offsets| offsets.iter().map(|offset| -offset).collect()),
        }
    }

    /// How many of `diagonals` cyclic diagonals may be used.
    pub fn used(&self, diagonals: usize) -> usize {
        let Some(offsets) = &self.offsets else {
            return diagonals;
        };
        let mut used: Vec<i64> = offsets
            .iter()
            .map(|offset| offset.rem_euclid(diagonals as i64))
            .collect();
        used.sort_unstable();
        used.dedup();
        used.len()
    }

    /// The size of one limb of all constants, when `used` diagonals of each tile have one.
    pub fn limb_bytes(&self, tiling: &Tiling, used: usize, degree: usize) -> u64 {
        let [outputs, inputs] = tiling.tiles(self.matrix);
        limits::entries(&[outputs, inputs, used.max(1), degree, size_of::<f64>()])
    }
}

impl Settings {
    pub fn hoisting(&self) -> Hoisting {
        if self.double_hoisting {
            Hoisting::Double
        } else {
            Hoisting::Single
        }
    }

    /// The primes modulo which each diagonal is kept.
    pub fn constant_limbs(&self, params: &Params) -> usize {
        params.chain().len() + usize::from(self.double_hoisting) * params.special().len()
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.split, options.keys) = match self.rotations {
            RotationKeys::Full => (Split::Flat, KeyStrategy::Full),
            RotationKeys::Bsgs(babies) => (Split::Babies(babies), KeyStrategy::Bsgs),
            RotationKeys::Minimal(babies) => (Split::Babies(babies), KeyStrategy::Minimal),
        };
        options.hoisting = self.hoisting();
        options.scale = Some(self.scales[1]);
        options
    }

    pub fn tiled(&self, shape: &MapShape, ring: &Ring) -> Result<(Tiling, diagonal::Schedule)> {
        let tiling = Tiling::new(ring.cube, self.tiling)?;
        if let RotationKeys::Minimal(babies) = self.rotations {
            let longest = babies.max(self.tiling[3] / babies.max(1)) as u64;
            limits::check("the number of rotations in a row", longest, MOST_IN_A_ROW)?;
        }
        Ok((
            tiling,
            tiling.schedule(shape.matrix, shape.offsets.as_deref(), &self.options())?,
        ))
    }

    /// The noise of the result, unless a value could wrap around with none.
    pub fn noise(
        &self,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
    ) -> Option<(Readout, Noise)> {
        match plain_modulus {
            None => estimate.real_noise(self.scales),
            Some(prime) => estimate
                .exact_noise(prime)
                .filter(|_| self.scales == [1.0; 2]),
        }
    }

    /// Of the input and of the result.
    pub fn layouts(&self, product: &Product) -> Vec<Layout> {
        let [input, weights] = self.scales;
        let layout = |scale: f64, kept_bits| Layout::Slots {
            packing: Packing::Rows,
            tiling: self.tiling,
            scale: (!product.exact).then_some(scale),
            kept_bits,
        };
        vec![
            layout(input, None),
            layout(input * weights, Some(KeptBits::MOST)),
        ]
    }

    /// For each group of vectors, or for all of them alike, what is added to each output tile.
    pub fn bias(
        &self,
        engine: &Engine,
        shape: &MapShape,
        bias: &Array2<f64>,
    ) -> Result<Vec<Vec<Plaintext>>> {
        let tiling = Tiling::new(engine.hypercube(), self.tiling)?;
        // Spare vectors repeat the last one, so they get its bias too.
        let vectors = 0..bias.nrows().next_multiple_of(tiling.vectors());
        let rows = Vec::from_iter(vectors.map(|vector| vector.min(bias.nrows() - 1)));
        let bias = bias.select(Axis(0), &rows);
        let lines = bias
            .broadcast((rows.len(), shape.matrix.0))
            .expect("the bias was checked to broadcast");
        let encode = |tile: ArrayView2<f64>| {
            tiling.encode_outputs(engine, tile, self.scales[0] * self.scales[1])
        };
        let groups = lines.axis_chunks_iter(Axis(0), tiling.vectors());
        groups
            .map(|group| {
                group
                    .axis_chunks_iter(Axis(1), tiling.outputs())
                    .map(encode)
                    .collect()
            })
            .collect()
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [vectors, lanes, run, diagonals, runs] = self.tiling;
        write!(
            f,
            "{}x{} tiles (vectors {vectors}, diagonals {diagonals}), ",
            lanes * run,
            diagonals * runs
        )?;
        match self.rotations {
            RotationKeys::Full => write!(f, "a key for each rotation")?,
            RotationKeys::Bsgs(babies) => write!(f, "{babies} baby steps")?,
            RotationKeys::Minimal(babies) => write!(f, "{babies} baby steps with minimal keys")?,
        }
        let hoisting = if self.double_hoisting {
            ", double hoisting"
        } else {
            ""
        };
        f.write_str(hoisting)
    }
}
