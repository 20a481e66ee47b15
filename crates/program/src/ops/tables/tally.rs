//! Sums a product of tables over the blocks of kept rows.
//!
//! The blocks are added slot by slot, which leaves the whole sum in the constant coefficient.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::graph::View;
use cipherblas_formula::graph::arrays::contract;
use cipherblas_rlwe::slots::{Ciphertext, Factors, ProductSums};
use cipherblas_rlwe_matmul::bicyclic::{Evaluator, Operand};
use ndarray::{Array3, ArrayD, ArrayView3, Axis, concatenate, s};

use super::arrays::table;
use crate::operation::{Evaluation, Tally};
use crate::value::Live;

/// The rows of a symmetric matrix whose sums are opened together. Fewer skip more of its lower half, and more reuse
/// each factor in the cache.
const STRIP_ROWS: usize = 4;
/// The most blocks that wait, so that the open sums are read and written once for all of them.
const MOST_WAITING: usize = 8;

/// Under BFV, makes the constant coefficient the sum of the slots, where it was their mean.
fn summed(mean: &Ciphertext) -> Ciphertext {
    let engine = mean.engine();
    if engine.plain_modulus().is_some() {
        mean.times_integer(engine.params().degree() as f64)
    } else {
        mean.clone()
    }
}

/// Computes the part of a sum that one block gives.
type OfBlock<'a> = Box<dyn Fn(&[Live], Evaluation) -> Result<ArrayD<Operand>> + 'a>;

/// For a product with a plain side.
pub(super) struct LinearTally<'a> {
    of_block: OfBlock<'a>,
    sum: Option<ArrayD<Operand>>,
}

impl<'a> LinearTally<'a> {
    pub(super) fn new(of_block: OfBlock<'a>) -> Self {
        Self {
            of_block,
            sum: None,
        }
    }
}

impl Tally for LinearTally<'_> {
    fn add(&mut self, args: Vec<Live>, at: Evaluation) -> Result<()> {
        let term = (self.of_block)(&args, at)?;
        let evaluator = at.evaluator()?;
        self.sum = Some(match &self.sum {
            Some(sum) => table(sum.shape(), |place| {
                evaluator.add(&sum[place], 1.0, &term[place])
            })?,
            None => term,
        });
        Ok(())
    }

    fn finish(self: Box<Self>, _: Evaluation) -> Result<Live> {
        let sum = self.sum.expect("a table has a block");
        table(sum.shape(), |place| {
            Ok(summed(sum[place].ciphertext()?).into())
        })
        .map(Live::Table)
    }
}

/// How the two sides of a product meet.
#[derive(Clone, Copy)]
pub(super) struct Pairing<'a> {
    /// The number of labels that are kept, and of all.
    pub(super) labels: (usize, usize),
    pub(super) views: [&'a View; 2],
}

/// Two stacks of matrices.
type Sides = [Array3<Operand>; 2];

impl Pairing<'_> {
    /// Gives `multiply` the two `args` as stacks of matrices, and takes its stack of products to a table.
    fn contract<T: Clone>(
        &self,
        args: &[Live],
        multiply: impl FnOnce(ArrayView3<Operand>, ArrayView3<Operand>) -> Result<Array3<T>>,
    ) -> Result<ArrayD<T>> {
        let [left, right] = [0, 1].map(|side| (self.views[side], args[side].table().view()));
        contract(self.labels, left, right, multiply)
    }

    /// The two stacks, and for each place of the product its matrix, row and column.
    fn sides(&self, args: &[Live]) -> (Sides, ArrayD<[usize; 3]>) {
        let mut sides = None;
        let places = self.contract(args, |left, right| {
            sides = Some([left.to_owned(), right.to_owned()]);
            Ok(Array3::from_shape_fn(
                (left.dim().0, left.dim().1, right.dim().2),
                Into::into,
            ))
        });
        (
            sides.expect("the product has been asked for"),
            places.expect("numbering cannot fail"),
        )
    }
}

/// Whether the right side is the transpose of the left, so that each product is symmetric.
fn is_symmetric([left, right]: &Sides) -> bool {
    let right = right.view().permuted_axes([0, 2, 1]);
    let is_same = |(one, other): (&Operand, &Operand)| match (one.ciphertext(), other.ciphertext())
    {
        (Ok(one), Ok(other)) => std::ptr::eq(one, other),
        _ => false,
    };
    left.shape() == right.shape() && left.iter().zip(right).all(is_same)
}

/// The open sums of some rows of one matrix, from its first column on.
struct Strip {
    matrix: usize,
    rows: std::ops::Range<usize>,
    first_column: usize,
    sums: Option<ProductSums>,
}

/// For a product of two encrypted sides. It relinearises only the whole sums, and only half of a symmetric matrix.
pub(super) struct ProductTally<'a> {
    pairing: Pairing<'a>,
    /// `None` if it sums over no rows, and so has one block.
    blocks: Option<usize>,
    waiting: Vec<Sides>,
    strips: Vec<Strip>,
    /// For each place of the product, its matrix, row and column.
    places: ArrayD<[usize; 3]>,
    /// The matrices, and the rows and columns of each.
    shape: [usize; 3],
    is_symmetric: bool,
}

impl<'a> ProductTally<'a> {
    pub(super) fn new(pairing: Pairing<'a>, blocks: Option<usize>) -> Self {
        Self {
            pairing,
            blocks,
            waiting: Vec::new(),
            strips: Vec::new(),
            places: ArrayD::default(vec![0]),
            shape: [0; 3],
            is_symmetric: false,
        }
    }

    /// Whether the product of these `args` is a symmetric matrix with several rows.
    pub(super) fn is_symmetric(&self, args: &[Live]) -> bool {
        let (sides, _) = self.pairing.sides(args);
        sides[0].dim().1 > 1 && is_symmetric(&sides)
    }

    /// Lays the sums out for the first block. Every block is computed by the same ops, so all are symmetric or none is.
    fn open(&mut self, sides: &Sides) {
        let (matrices, rows, _) = sides[0].dim();
        self.shape = [matrices, rows, sides[1].dim().2];
        self.is_symmetric = is_symmetric(sides);
        let height = if self.is_symmetric { STRIP_ROWS } else { rows };
        for matrix in 0..matrices {
            self.strips
                .extend((0..rows).step_by(height).map(|first| Strip {
                    matrix,
                    rows: first..rows.min(first + height),
                    first_column: if self.is_symmetric { first } else { 0 },
                    sums: None,
                }));
        }
    }

    /// Adds the products of the blocks that wait.
    fn flush(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let Some([first, _]) = waiting.first() else {
            return Ok(());
        };
        let most_terms = first.dim().2 * self.blocks.unwrap_or(1);
        let [left, right] = [(0, Axis(2)), (1, Axis(1))].map(|(side, terms)| {
            let views = Vec::from_iter(waiting.iter().map(|sides| sides[side].view()));
            concatenate(terms, &views).expect("all blocks have one shape")
        });
        parallel::try_for_each(&mut self.strips, |strip| {
            let rows = left.slice(s![strip.matrix, strip.rows.clone(), ..]);
            let columns = right
                .slice(s![strip.matrix, .., strip.first_column..])
                .reversed_axes();
            let [of_rows, of_columns] = [rows, columns].map(|lines| {
                lines
                    .into_iter()
                    .map(Operand::ciphertext)
                    .collect::<Result<_>>()
            });
            let factors = [Factors::Secret(of_rows?), Factors::Secret(of_columns?)];
            let sums = match &mut strip.sums {
                Some(sums) => sums,
                None => strip.sums.insert(ProductSums::new(
                    rows.nrows() * columns.nrows(),
                    most_terms,
                    &factors,
                )?),
            };
            sums.add(rows.ncols(), &factors)
        })
    }
}

impl Tally for ProductTally<'_> {
    fn add(&mut self, args: Vec<Live>, _: Evaluation) -> Result<()> {
        let (sides, places) = self.pairing.sides(&args);
        if self.strips.is_empty() {
            self.open(&sides);
            self.places = places;
        }
        // The blocks that wait take no more memory than the sums do.
        let patience =
            (self.places.len() / (sides[0].len() + sides[1].len())).clamp(1, MOST_WAITING);
        self.waiting.push(sides);
        if self.waiting.len() >= patience {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn finish(mut self: Box<Self>, at: Evaluation) -> Result<Live> {
        self.flush()?;
        let mut products = Array3::from_elem(self.shape, None);
        for Strip {
            matrix,
            rows,
            first_column,
            sums,
        } in std::mem::take(&mut self.strips)
        {
            let columns = first_column..self.shape[2];
            let places =
                rows.flat_map(|row| columns.clone().map(move |column| [matrix, row, column]));
            let sums = places.zip(sums.expect("a table has a block").finish());
            let needed = sums.filter(|([_, row, column], _)| !self.is_symmetric || row <= column);
            let finish = |(place, sum): ([usize; 3], Ciphertext)| {
                let sum = sum.relinearise(&at.bundle().evaluation)?;
                Ok((
                    place,
                    Operand::from(if self.blocks.is_some() {
                        summed(&sum)
                    } else {
                        sum
                    }),
                ))
            };
            for (place, product) in parallel::try_map(needed, finish)? {
                products[place] = Some(product);
            }
            at.progress.advance(0)?;
        }
        let product = |[matrix, row, column]: [usize; 3]| {
            let own = products[[matrix, row, column]].clone();
            own.or_else(|| products[[matrix, column, row]].clone())
                .expect("each sum or its mirror image is there")
        };
        Ok(Live::Table(self.places.mapv(product)))
    }
}
