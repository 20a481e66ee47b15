//! CC-MM for a matrix times its own transpose, with half of the GEMMs.
//!
//! With bodies B and masks A, the four products are B·Bᵀ, B·Aᵀ, A·Bᵀ and A·Aᵀ. The first and the last are
//! symmetric, and the other two are each other's transposes.

use cipherblas_base::{Error, Progress, Result, parallel};
use cipherblas_ring::rns::{Coefficients, Pair, Poly, outer_products};
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys};
use ndarray::{Array2, ArrayView2};

use super::Transposition;
use super::cc_mm::{Finish, coefficients};
use super::checks::common_form;
use super::lines::transposed;

/// A symmetric product is computed in this many bands, each up to the diagonal. They do 9/16 of its work.
const BANDS: usize = 8;

/// The rows or the columns of a plain matrix.
type Lines = Vec<Poly<Coefficients>>;

/// The bodies or the masks of one block's columns, and how many of their coefficients count.
#[derive(Clone, Copy)]
struct Part<'a> {
    columns: &'a Lines,
    len: usize,
}

/// X·Xᵀ for a matrix X in [columns](super::Placement::column), which has this many `rows`. It gives what
/// [`cc_mm`](super::cc_mm) does for X and its transpose, and runs on the current rayon pool.
///
/// # Errors
///
/// It refuses the blocks and the keys that `cc_mm` does.
pub fn gram(
    blocks: ArrayView2<Ciphertext>,
    rows: usize,
    (transposition, keys): (Transposition, &EvaluationKeys),
    progress: &Progress,
) -> Result<Array2<Ciphertext>> {
    let template = common_form(blocks)?;
    let scale = template.product_scale(template.scale())?;
    let engine = template.engine();
    let degree = engine.params().degree();
    let count = blocks.nrows();
    if rows.div_ceil(degree) != count {
        return Err(Error::Mismatch(format!(
            "{count} blocks do not hold {rows} rows"
        )));
    }
    let finish = Finish::new(template, scale, transposition, keys, progress)?;
    let lens = |block: usize| [degree.min(rows - block * degree), degree];
    let mut finished = vec![Vec::new(); count * count];
    for first in 0..count {
        let left = coefficients(blocks.row(first))?;
        let left = [0, 1].map(|part| Part {
            columns: &left[part],
            len: lens(first)[part],
        });
        let [bodies, masks] = left;
        let mut mixed = product(masks, bodies, progress)?;
        finished[first * count + first] = finish.block(bodies.len, |part| {
            let square = symmetric(engine, left[part], progress)?;
            Ok(match part {
                0 => pairs(square, turned(engine, &mixed, bodies.len)),
                _ => pairs(std::mem::take(&mut mixed), square),
            })
        })?;

        for second in first + 1..count {
            let right = coefficients(blocks.row(second))?;
            let right = [0, 1].map(|part| Part {
                columns: &right[part],
                len: lens(second)[part],
            });
            // The mirrored block's products, by the part of its left factor and then of its right one.
            let mut mirrored: [[Lines; 2]; 2] = Default::default();
            finished[first * count + second] = finish.block(right[0].len, |part| {
                let products = [
                    product(left[part], right[0], progress)?,
                    product(left[part], right[1], progress)?,
                ];
                for other in 0..2 {
                    mirrored[other][part] = turned(engine, &products[other], right[other].len);
                }
                let [bodies, masks] = products;
                Ok(pairs(bodies, masks))
            })?;
            finished[second * count + first] = finish.block(bodies.len, |part| {
                let [bodies, masks] = std::mem::take(&mut mirrored[part]);
                Ok(pairs(bodies, masks))
            })?;
        }
    }
    let columns = finished.into_iter().flatten().collect();
    Ok(Array2::from_shape_vec((count, rows), columns).expect("each block has its columns"))
}

/// The rows of `left` times the transpose of `right`.
fn product(left: Part, right: Part, progress: &Progress) -> Result<Lines> {
    let columns = |index: usize, at: usize| left.columns[at].limb(index);
    outer_products(
        columns,
        left.len,
        &Vec::from_iter(right.columns),
        right.len,
        progress,
    )
}

/// The rows of `part` times its own transpose.
fn symmetric(engine: &Engine, part: Part, progress: &Progress) -> Result<Lines> {
    let band = part.len.div_ceil(BANDS).next_multiple_of(8);
    let mut rows = Vec::new();
    for first in (0..part.len).step_by(band) {
        let end = part.len.min(first + band);
        let columns = |index: usize, at: usize| &part.columns[at].limb(index)[first..];
        rows.extend(outer_products(
            columns,
            end - first,
            &Vec::from_iter(part.columns),
            end,
            progress,
        )?);
    }
    let mirrored = turned(engine, &rows, part.len);
    for (at, (row, mirrored)) in rows.iter_mut().zip(&mirrored).enumerate() {
        for (index, _, limb) in row.limbs_mut() {
            limb[at..].copy_from_slice(&mirrored.limb(index)[at..]);
        }
    }
    Ok(rows)
}

/// The first `len` rows of the transpose.
fn turned(engine: &Engine, rows: &Lines, len: usize) -> Lines {
    let mut turned = transposed(engine, rows, false);
    turned.truncate(len);
    turned
}

fn pairs(bodies: Lines, masks: Lines) -> Vec<Pair> {
    parallel::map(bodies.into_iter().zip(masks), |(body, mask)| {
        [body.into_values(), mask.into_values()]
    })
}
