//! Operands, from files or from a seed.

use std::path::Path;

use anyhow::{Context, Result};
use cipherblas::ndarray::{Array2, ArrayD, Axis};
use ndarray_npy::read_npy;

/// Uniform entries below this limit have the mean square of the real GPT-2 layer's.
const GPT2_LIMIT: f64 = 0.245;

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

/// Rows of the norm 1.
pub fn unit_vectors(seed: u64, shape: [usize; 2]) -> Array2<f64> {
    let mut vectors = reals(seed, shape, 1.0);
    for mut row in vectors.rows_mut() {
        row /= row.dot(&row).sqrt();
    }
    vectors
}

/// A line for the report.
pub fn describe() -> String {
    let [layer, search] = ["GPT2_DATA", "MINILM_DATA"].map(|name| std::env::var_os(name).is_some());
    let layer = if layer {
        "GPT-2's own activations and weights"
    } else {
        "a random GPT-2 layer"
    };
    let search = if search {
        "MiniLM's own embeddings"
    } else {
        "random embeddings"
    };
    format!("- Data: {layer}, {search}, and otherwise seeded uniform entries")
}

/// `x`, `w` and `b` of a GPT-2 layer, from the folder that `GPT2_DATA` names or else at random.
pub fn gpt2_layer() -> Result<[Array2<f64>; 3]> {
    let Some(folder) = std::env::var_os("GPT2_DATA") else {
        let shapes = [(1, [2048, 768]), (2, [768, 3072]), (3, [1, 3072])];
        return Ok(shapes.map(|(seed, shape)| reals(seed, shape, GPT2_LIMIT)));
    };
    let read = |name| read_f32(&Path::new(&folder).join(format!("gpt2_{name}.npy")));
    Ok([read("x")?, read("w")?, read("b")?])
}

/// One query and 4,096 documents as unit vectors, from the folder that `MINILM_DATA` names or else
/// at random.
pub fn embeddings() -> Result<[Array2<f64>; 2]> {
    let Some(folder) = std::env::var_os("MINILM_DATA") else {
        return Ok([unit_vectors(1, [1, 384]), unit_vectors(2, [4096, 384])]);
    };
    let read = |name| read_f32(&Path::new(&folder).join(format!("minilm_{name}.npy")));
    Ok([read("queries")?.select(Axis(0), &[0]), read("docs")?])
}

/// Reads an `.npy` file of `f32` as a row-major matrix. A vector becomes one row.
pub fn read_f32(path: &Path) -> Result<Array2<f64>> {
    let array: ArrayD<f32> = read_npy(path).with_context(|| path.display().to_string())?;
    let columns = array.shape().last().map_or(1, |&len| len.max(1));
    let values = array.iter().copied().map(f64::from).collect();
    Ok(Array2::from_shape_vec(
        (array.len() / columns, columns),
        values,
    )?)
}
