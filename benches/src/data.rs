//! Operands, from files or from a seed.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::Array2;

/// Uniform reals in (-`limit`, `limit`).
pub fn reals(seed: u64, shape: [usize; 2], limit: f64) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || (2.0 * rng.f64() - 1.0) * limit)
}

/// Uniform signed integers of this many bits.
pub fn integers(seed: u64, shape: [usize; 2], bits: u32) -> Array2<f64> {
    let half = f64::from(1 << (bits - 1));
    reals(seed, shape, half).floor()
}

/// Uniform unsigned integers of this many bits.
pub fn unsigned(seed: u64, shape: [usize; 2], bits: u32) -> Array2<f64> {
    integers(seed, shape, bits) + f64::from(1 << (bits - 1))
}

/// A row-major `.npy` file of `f32`. A vector becomes one row.
pub fn read_f32(path: &Path) -> Result<Array2<f64>> {
    let attempt = || {
        let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
        ensure!(file.order() == npyz::Order::C, "the array is not row-major");
        let columns = file.shape().last().map_or(1, |&len| len.max(1) as usize);
        let values: Vec<f64> = file.into_vec::<f32>()?.into_iter().map(f64::from).collect();
        Ok(Array2::from_shape_vec((values.len() / columns, columns), values)?)
    };
    attempt().with_context(|| path.display().to_string())
}
