//! The loop that every tiled algorithm shares, and Strassen's recursion around or inside it.
//!
//! An algorithm turns each tile into a few vectors, such as its rotations. Those of the left tiles
//! and those of the right tiles form two matrices of vectors, whose product holds the result.

use cipherblas_base::Result;
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};

use super::Evaluator;
use super::evaluator::{add_grids, sum_grids};
use crate::grid::{self, pieces};

/// Terms that are added to the sums in one pass over them, unless one tile has more.
pub(super) const CHUNK_TERMS: usize = 32;

/// How the products of tiles make up the product of two large matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    shared: bool,
    strassen_levels: u32,
}

impl Blocks {
    /// Each tile is rotated once, for all the tiles that it meets.
    pub const SHARED: Self = Self {
        shared: true,
        strassen_levels: 0,
    };
    /// Each pair of tiles makes its own rotations, as in the paper. The products along the inner
    /// dimension still share their relinearisation and their fold.
    pub const SEPARATE: Self = Self {
        shared: false,
        strassen_levels: 0,
    };

    /// Adds up to this many levels of Strassen's recursion. Each saves an eighth of the products,
    /// adds no depth, and can double the size and the noise of both factors.
    #[must_use]
    pub fn strassen(self, levels: u32) -> Self {
        Self {
            strassen_levels: levels,
            ..self
        }
    }
}

/// A way to multiply one tile by another.
pub(super) trait TileProduct: Sync {
    /// The rows that a left tile becomes, the terms, and the columns that a right tile becomes.
    fn spread(&self) -> [usize; 3];

    /// The vectors of a left (0) or a right (1) tile: all terms of one row or column, then the next.
    fn expand<E: Evaluator>(
        &self,
        evaluator: &E,
        side: usize,
        tile: &E::Vector,
    ) -> Result<Vec<E::Vector>>;

    /// A tile of the result from its relinearised sums, before it is rescaled.
    fn finish<E: Evaluator>(&self, _: &E, sums: Array2<E::Vector>) -> Result<E::Vector> {
        Ok(sums[(0, 0)].clone())
    }
}

type Sides<'a, V> = [ArrayView2<'a, V>; 2];

impl Blocks {
    /// The product of two grids of tiles, with one relinearisation for each sum.
    pub(super) fn multiply<E: Evaluator>(
        self,
        evaluator: &E,
        product: &impl TileProduct,
        sides: Sides<E::Vector>,
    ) -> Result<Array2<E::Vector>> {
        let [outer, inner] = if self.shared {
            [0, self.strassen_levels]
        } else {
            [self.strassen_levels, 0]
        };
        let [rows, _, columns] = product.spread();
        let most = [rows, columns].map(|each| {
            if self.shared {
                evaluator.block_side() / each
            } else {
                1
            }
        });
        strassen(evaluator, outer, sides, &|[left, right]| {
            evaluator.progress().expect(left.len() * right.ncols());
            let bands = pieces(left.nrows(), most[0]).map(|rows| {
                let blocks = pieces(right.ncols(), most[1]).map(|columns| {
                    let sides = [
                        left.slice(s![rows.clone(), ..]),
                        right.slice(s![.., columns]),
                    ];
                    block(evaluator, product, inner, sides)
                });
                Ok(join(Axis(1), blocks.collect::<Result<_>>()?))
            });
            Ok(join(Axis(0), bands.collect::<Result<_>>()?))
        })
    }
}

/// Tiles that multiply as they are.
struct Whole;

impl TileProduct for Whole {
    fn spread(&self) -> [usize; 3] {
        [1; 3]
    }

    fn expand<E: Evaluator>(&self, _: &E, _: usize, tile: &E::Vector) -> Result<Vec<E::Vector>> {
        Ok(vec![tile.clone()])
    }
}

/// The product of two matrices whose entries are vectors.
pub(crate) fn grid_product<E: Evaluator>(
    evaluator: &E,
    sides: Sides<E::Vector>,
) -> Result<Array2<E::Vector>> {
    Blocks::SHARED.multiply(evaluator, &Whole, sides)
}

fn join<V: Clone>(axis: Axis, parts: Vec<Array2<V>>) -> Array2<V> {
    let views: Vec<_> = parts.iter().map(|part| part.view()).collect();
    concatenate(axis, &views).expect("the parts have one width")
}

/// A block of the result, whose sums are all open at once.
fn block<E: Evaluator>(
    evaluator: &E,
    product: &impl TileProduct,
    strassen_levels: u32,
    [left, right]: Sides<E::Vector>,
) -> Result<Array2<E::Vector>> {
    let [rows, terms, columns] = product.spread();
    let expand = |side: usize, tiles: ArrayView2<E::Vector>| -> Result<_> {
        let each = [rows, columns][side];
        let vectors = grid::try_from_fn(tiles.dim().into(), |at| {
            product.expand(evaluator, side, &tiles[at])
        })?;
        Ok(Array2::from_shape_fn(
            (tiles.nrows() * each, tiles.ncols() * terms),
            |(line, term)| {
                vectors[(line / each, term / terms)][line % each * terms + term % terms].clone()
            },
        ))
    };
    let chunks = pieces(left.ncols(), CHUNK_TERMS / terms).map(|inner| {
        let left = left.slice(s![.., inner.clone()]);
        let right = right.slice(s![inner, ..]);
        evaluator.progress().advance(left.len() * right.ncols())?;
        Ok([expand(0, left)?, expand(1, right.t())?.reversed_axes()])
    });
    let sums = match strassen_levels {
        0 => evaluator.products(left.ncols() * terms, chunks)?,
        levels => {
            let base = |sides: Sides<E::Vector>| {
                evaluator.products(
                    sides[0].ncols(),
                    [Ok(sides.map(|side| side.to_owned()))].into_iter(),
                )
            };
            let product = |[left, right]: [Array2<_>; 2]| {
                strassen(evaluator, levels, [left.view(), right.view()], &base)
            };
            sum_grids(evaluator, chunks.map(|chunk| product(chunk?)))?
        }
    };
    grid::try_from_fn([left.nrows(), right.ncols()], |(row, column)| {
        let own = |(u, v)| evaluator.relinearise(&sums[(row * rows + u, column * columns + v)]);
        evaluator.rescale(&product.finish(evaluator, grid::try_from_fn([rows, columns], own)?)?)
    })
}

/// A sum of quadrants, which are numbered row after row: the first, and perhaps a signed second.
type Quadrants = (usize, Option<(f64, usize)>);

/// The factors of Strassen's seven products.
const FACTORS: [[Quadrants; 2]; 7] = [
    [(0, Some((1.0, 3))), (0, Some((1.0, 3)))],
    [(2, Some((1.0, 3))), (0, None)],
    [(0, None), (1, Some((-1.0, 3)))],
    [(3, None), (2, Some((-1.0, 0)))],
    [(0, Some((1.0, 1))), (3, None)],
    [(2, Some((-1.0, 0))), (0, Some((1.0, 1)))],
    [(1, Some((-1.0, 3))), (2, Some((1.0, 3)))],
];

/// Each quadrant of the result, as one of those products plus signed others.
const RESULTS: [(usize, &[(f64, usize)]); 4] = [
    (0, &[(1.0, 3), (-1.0, 4), (1.0, 6)]),
    (2, &[(1.0, 4)]),
    (1, &[(1.0, 3)]),
    (0, &[(-1.0, 1), (1.0, 2), (1.0, 5)]),
];

/// Recurses on the even part of each dimension. An odd row, term or column goes to `base`.
fn strassen<E: Evaluator>(
    evaluator: &E,
    levels: u32,
    [left, right]: Sides<E::Vector>,
    base: &impl Fn(Sides<E::Vector>) -> Result<Array2<E::Vector>>,
) -> Result<Array2<E::Vector>> {
    let [rows, terms, columns] = [left.nrows(), left.ncols(), right.ncols()].map(|len| len & !1);
    if levels == 0 || rows.min(terms).min(columns) == 0 {
        return base([left.view(), right.view()]);
    }
    let factor = |side: ArrayView2<E::Vector>, (first, second): Quadrants| {
        let span = [side.nrows() / 2, side.ncols() / 2];
        let quadrant =
            |at: usize| side.slice(grid::block(side.dim().into(), span, (at / 2, at % 2)));
        match second {
            Some((sign, second)) => add_grids(evaluator, quadrant(first), sign, quadrant(second)),
            None => Ok(quadrant(first).to_owned()),
        }
    };
    let products = FACTORS.iter().map(|&[left_quadrants, right_quadrants]| {
        let sides = [
            factor(left.view(), left_quadrants)?,
            factor(right.view(), right_quadrants)?,
        ];
        strassen(
            evaluator,
            levels - 1,
            [sides[0].view(), sides[1].view()],
            base,
        )
    });
    let products = products.collect::<Result<Vec<_>>>()?;
    let quadrant = |at: usize| {
        let (first, others) = RESULTS[at];
        others
            .iter()
            .try_fold(products[first].clone(), |sum, &(sign, other)| {
                add_grids(evaluator, sum.view(), sign, products[other].view())
            })
    };
    let half = |first| Ok(join(Axis(1), vec![quadrant(first)?, quadrant(first + 1)?])) as Result<_>;
    let mut result = join(Axis(0), vec![half(0)?, half(2)?]);

    if terms < left.ncols() {
        let last = base([
            left.slice(s![..rows, terms..]),
            right.slice(s![terms.., ..columns]),
        ])?;
        result = add_grids(evaluator, result.view(), 1.0, last.view())?;
    }
    if columns < right.ncols() {
        let last = base([left.slice(s![..rows, ..]), right.slice(s![.., columns..])])?;
        result = join(Axis(1), vec![result, last]);
    }
    if rows < left.nrows() {
        result = join(
            Axis(0),
            vec![result, base([left.slice(s![rows.., ..]), right.view()])?],
        );
    }
    Ok(result)
}
