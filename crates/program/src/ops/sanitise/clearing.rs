//! Erases what is not an entry, with uniform values. `shape` is that of the block's entries.

use cipherblas_base::Result;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::Ciphertext;
use ndarray::{Array2, ArrayViewMut2};
use zeroize::Zeroizing;

use crate::family::slots::{Encoding, Grid};

/// Makes every coefficient uniform that holds no entry.
pub(super) fn clear_coefficients(
    grid: &Grid,
    shape: [usize; 2],
    block: Vec<Ciphertext>,
    entropy: &mut Entropy,
) -> Result<Vec<Ciphertext>> {
    let marks = grid.encode(block[0].engine(), Array2::ones(shape).view(), 1.0)?;
    let marks = marks.iter().map(|mark| mark.coefficients());
    let erase = |(ciphertext, read): (Ciphertext, Vec<f64>)| {
        ciphertext.erased(|at| read[at] == 0.0, entropy)
    };
    Ok(block.into_iter().zip(marks).map(erase).collect())
}

/// Under BFV, adds uniform plaintexts, less the encoding of what they decode to. That is uniform among
/// all that decode to zero, so it covers padding, copies and partial sums alike.
pub(super) fn clear_slots(
    grid: &Grid,
    shape: [usize; 2],
    block: Vec<Ciphertext>,
    entropy: &mut Entropy,
) -> Result<Vec<Ciphertext>> {
    let engine = block[0].engine();
    let mut read = Zeroizing::new(vec![0.0; shape[0] * shape[1]]);
    let mut read = ArrayViewMut2::from_shape(shape, &mut read).expect("the length fits");
    let random = block.iter().map(|_| engine.random_plaintext(entropy));
    let random = random.collect::<Result<Vec<_>>>()?;
    for plain in random.iter().enumerate() {
        grid.decode(plain, read.view_mut())?;
    }
    read.mapv_inplace(|value| -value);
    let undone = match &grid.encoding {
        Encoding::Lines(tiling) => vec![tiling.encode_outputs(engine, read.view(), 1.0)?],
        _ => grid.encode(engine, read.view(), 1.0)?,
    };
    let all = block.iter().zip(random.iter().zip(&undone));
    all.map(|(ciphertext, (random, undone))| ciphertext.add_plain(random)?.add_plain(undone))
        .collect()
}
