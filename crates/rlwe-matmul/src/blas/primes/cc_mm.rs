//! The product of two encrypted matrices: the paper's CC-MM, Algorithm 8.

use cipherblas_base::{Error, Progress, Result, parallel};
use cipherblas_ring::rns::{Coefficients, Pair, Poly, Values, outer_products};
use cipherblas_rlwe::slots::{Ciphertext, EvaluationKeys};
use ndarray::{Array2, ArrayView1, ArrayView2};

use super::Transposition;
use super::checks::{check_grids, common_form};
use crate::grid;

/// CC-MM: a matrix in [columns](super::Placement::column) times one in
/// [rows](super::Placement::row), giving the columns of a product of this `shape`.
///
/// Each block of N×N entries takes four GEMMs for each prime, two transpositions and a
/// relinearisation for each column. Primes of up to 26 bits are much the fastest. The scales
/// multiply, and nothing is rescaled. It runs on the current rayon pool.
///
/// # Errors
///
/// Before any work, it refuses blocks that do not make a product of this `shape`, factors that
/// differ in key or level, and `keys` that lack relinearisation or one of the
/// [transposition's](Transposition::keys).
pub fn cc_mm(
    [left, right]: [ArrayView2<Ciphertext>; 2],
    shape: [usize; 2],
    (transposition, keys): (Transposition, &EvaluationKeys),
    progress: &Progress,
) -> Result<Array2<Ciphertext>> {
    check_grids(left.shape(), right.shape())?;
    let template = common_form(left)?;
    let other = common_form(right)?;
    template.check_compatible(other)?;
    let scale = template.product_scale(other.scale())?;
    let degree = template.engine().params().degree();
    if grid::counts(shape, [degree; 2]) != [left.nrows(), right.ncols()] {
        return Err(Error::Mismatch(format!(
            "the factors' blocks do not make a {shape:?} product"
        )));
    }
    let finish = Finish::new(template, scale, transposition, keys, progress)?;
    let mut columns = Vec::new();
    for (left, first_row) in left.outer_iter().zip((0..).step_by(degree)) {
        let left = coefficients(left)?;
        for (right, first_column) in right.columns().into_iter().zip((0..).step_by(degree)) {
            let rows = [degree.min(shape[0] - first_row), degree];
            let width = degree.min(shape[1] - first_column);
            let right = (
                parts(right, 0, |body| body.clone().into_coefficients())?,
                parts(right, 1, |mask| mask)?,
            );
            columns.extend(finish.block(width, |part| {
                times_rows(&left[part], rows[part], &right, width, progress)
            })?);
        }
    }
    Ok(Array2::from_shape_vec((left.nrows(), shape[1]), columns)
        .expect("each block has its columns"))
}

/// The steps after the GEMMs.
pub(super) struct Finish<'a> {
    template: &'a Ciphertext,
    /// That of the product.
    scale: f64,
    transposition: Transposition,
    keys: &'a EvaluationKeys,
    progress: &'a Progress,
}

impl<'a> Finish<'a> {
    /// Refuses `keys` that cannot transpose and relinearise a product of ciphertexts like `template`.
    pub(super) fn new(
        template: &'a Ciphertext,
        scale: f64,
        transposition: Transposition,
        keys: &'a EvaluationKeys,
        progress: &'a Progress,
    ) -> Result<Self> {
        transposition.check(template, keys)?;
        keys.relinearisation()?;
        Ok(Self {
            template,
            scale,
            transposition,
            keys,
            progress,
        })
    }

    /// The first `width` columns of one block. `rows` gives those of B1·M2 for part 0 and of A1·M2 for part 1. The
    /// product is the first plus s times the second.
    pub(super) fn block(
        &self,
        width: usize,
        mut rows: impl FnMut(usize) -> Result<Vec<Pair>>,
    ) -> Result<Vec<Ciphertext>> {
        let mut side = |part: usize| -> Result<_> {
            let mut columns = self.transposition.apply_to_pairs(
                self.template,
                rows(part)?,
                self.keys,
                self.progress,
            )?;
            columns.truncate(width);
            Ok(columns)
        };
        join([side(0)?, side(1)?], self.template, self.scale, self.keys)
    }
}

/// Each ciphertext of the first list, plus s times that of the second, under the key of `template`.
pub(super) fn join(
    [first, second]: [Vec<Pair>; 2],
    template: &Ciphertext,
    scale: f64,
    keys: &EvaluationKeys,
) -> Result<Vec<Ciphertext>> {
    parallel::try_map(
        first.into_iter().zip(second),
        |([body, mut mask], [cross, square])| {
            mask.add(1.0, &cross);
            template
                .with_pair([body, mask], scale)
                .with_square(square)
                .relinearise(keys)
        },
    )
}

/// The body (0) or the mask (1) of each line.
fn parts<'a, T: Send>(
    lines: ArrayView1<'a, Ciphertext>,
    part: usize,
    each: impl Fn(&'a Poly<Values>) -> T + Sync,
) -> Result<Vec<T>> {
    parallel::try_map(lines, |line| Ok(each(&line.linear_pair()?[part])))
}

/// The bodies and the masks of some lines.
pub(super) fn coefficients(lines: ArrayView1<Ciphertext>) -> Result<[Vec<Poly<Coefficients>>; 2]> {
    let converted = |part| parts(lines, part, |values| values.clone().into_coefficients());
    Ok([converted(0)?, converted(1)?])
}

/// The first `rows` rows of a plain matrix in `columns` times an encrypted one in rows, which is
/// PC-MM. Coefficients of the bodies past `width` reach no entry of the result, and are left out.
fn times_rows(
    columns: &[Poly<Coefficients>],
    rows: usize,
    (bodies, masks): &(Vec<Poly<Coefficients>>, Vec<&Poly<Values>>),
    width: usize,
    progress: &Progress,
) -> Result<Vec<Pair>> {
    let columns = |index: usize, at: usize| columns[at].limb(index);
    let bodies = outer_products(columns, rows, &Vec::from_iter(bodies), width, progress)?;
    let masks = outer_products(columns, rows, masks, usize::MAX, progress)?;
    Ok(parallel::map(
        bodies.into_iter().zip(masks),
        |(body, mask)| [body.into_values(), mask],
    ))
}
