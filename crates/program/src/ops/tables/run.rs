//! Runs a product of tables: baby steps, sums of products, giant steps and folds.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::graph::View;
use cipherblas_formula::graph::arrays::contract;
use cipherblas_rlwe_matmul::bicyclic::{Evaluator, Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, weighted_sums};
use ndarray::{Array3, ArrayD, ArrayView3, Axis, concatenate, s};

use super::arrays::table;
use super::plain::{Encoded, Factors, Plain};
use super::rotations::{Rotations, rotation};
use super::tally::{LinearTally, Pairing, ProductTally};
use crate::operation::{Evaluation, Prepare, Run, Setup, Tally};
use crate::value::{Live, Produced};

/// A product that has been checked.
#[derive(Clone)]
pub(super) struct Product {
    /// The places of its table along each axis.
    pub(super) counts: Vec<usize>,
    /// The number of its labels that are not summed. Any past the axes have one place.
    pub(super) kept: usize,
    /// The number of its labels, with the summed ones.
    pub(super) labels: usize,
    pub(super) left: View,
    pub(super) right: Right,
    pub(super) rotations: Rotations,
    /// If it sums over the rows of kept data, the most blocks that those come in.
    pub(super) blocks: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Right {
    Secret(View),
    Plain(Plain),
}

impl Product {
    pub(super) fn relinearises(&self) -> bool {
        matches!(self.right, Right::Secret(_))
    }
}

impl Prepare for Product {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let (right, factors) = match &self.right {
            Right::Secret(view) => (view.clone(), None),
            Right::Plain(plain) => (plain.axes(), Some(plain.factors(&self.rotations, setup)?)),
        };
        Ok(Box::new(PreparedProduct {
            product: self.clone(),
            right,
            factors,
        }))
    }
}

struct PreparedProduct {
    product: Product,
    /// The axes of the right side's table.
    right: View,
    /// `None` if the right side is the second argument.
    factors: Option<Encoded<Factors>>,
}

impl Run for PreparedProduct {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        if self.product.relinearises() && self.product.rotations.bits().next().is_none() {
            let mut tally = ProductTally::new(self.pairing(), None);
            if tally.is_symmetric(&args) {
                tally.add(args, at)?;
                return Box::new(tally).finish(at).map(Produced::Whole);
            }
        }
        Ok(Live::Table(self.of_block(&args, at)?).into())
    }

    fn tally(&self) -> Option<Box<dyn Tally + '_>> {
        let blocks = self.product.blocks?;
        Some(if self.product.relinearises() {
            Box::new(ProductTally::new(self.pairing(), Some(blocks)))
        } else {
            Box::new(LinearTally::new(Box::new(|args, at| {
                self.of_block(args, at)
            })))
        })
    }
}

fn rotated(operand: &Operand, bit: u32, at: Evaluation) -> Result<Operand> {
    let map = rotation(at.engine().hypercube(), bit);
    operand
        .ciphertext()?
        .apply(map, &at.bundle().evaluation)
        .map(Operand::from)
}

impl PreparedProduct {
    fn pairing(&self) -> Pairing<'_> {
        Pairing {
            labels: (self.product.kept, self.product.labels),
            views: [&self.product.left, &self.right],
        }
    }

    /// The whole product, or the part of a sum over rows that the block at hand gives.
    fn of_block(&self, args: &[Live], at: Evaluation) -> Result<ArrayD<Operand>> {
        let evaluator = at.evaluator()?;
        let sums = self.sums(args, &evaluator, at)?;
        table(&self.product.counts, |place| {
            let lane = place
                .iter()
                .fold(sums.view(), |lane, &at| lane.index_axis_move(Axis(0), at));
            self.gathered(lane.iter().cloned().collect(), &evaluator, at)
        })
    }

    /// The sums of products, with a last axis for the giant steps.
    fn sums(
        &self,
        args: &[Live],
        evaluator: &Homomorphic,
        at: Evaluation,
    ) -> Result<ArrayD<Operand>> {
        let Product {
            left, rotations, ..
        } = &self.product;
        let last = Axis(left.axes.len());
        let mut babies = args[0].table().view().insert_axis(last).to_owned();
        for bit in rotations.babies.clone() {
            let turned = table(babies.shape(), |place| rotated(&babies[place], bit, at))?;
            babies =
                concatenate(last, &[babies.view(), turned.view()]).expect("the shapes are equal");
        }

        // Giant steps become the last label that is kept, and baby steps the last that is summed.
        let giant = self.product.kept;
        let baby = self.product.labels + 1;
        let renamed =
            (0..self.product.labels).map(|label| Some(label + usize::from(label >= giant)));
        let renamed = Vec::from_iter(renamed);
        let with = |view: &View, added: &[usize]| {
            let mut view = view.within(&renamed);
            view.axes.extend(added.iter().copied().map(Some));
            view
        };
        let labels = (giant + 1, baby + 1);
        let left = (&with(left, &[baby]), babies.view());
        let plain = with(&self.right, &[giant, baby]);
        let polynomials = |left: ArrayView3<Operand>, right: ArrayView3<Operand>| {
            polynomial_products(evaluator, left, right)
        };
        let factors = match (&self.product.right, &self.factors) {
            (Right::Plain(table), Some(factors)) => {
                Some(table.factors_of_block(factors, rotations, at)?)
            }
            _ => None,
        };
        match factors.as_deref() {
            None => contract(
                labels,
                left,
                (&with(&self.right, &[]), args[1].table().view()),
                polynomials,
            ),
            Some(Factors::Polynomials(factors)) => {
                contract(labels, left, (&plain, factors.view()), polynomials)
            }
            Some(Factors::Numbers(weights)) => {
                contract(labels, left, (&plain, weights.view()), |left, right| {
                    gemms(left, right, at)
                })
            }
        }
    }

    /// Takes the giant steps by halves, and then folds.
    fn gathered(
        &self,
        mut sums: Vec<Operand>,
        evaluator: &Homomorphic,
        at: Evaluation,
    ) -> Result<Operand> {
        let rotations = &self.product.rotations;
        let joined = |stays: &Operand, moves: &Operand, bit| {
            evaluator.add(stays, 1.0, &rotated(moves, bit, at)?)
        };
        for bit in rotations.giants.clone().rev() {
            let (staying, moving) = sums.split_at(sums.len() / 2);
            sums = parallel::try_map(staying.iter().zip(moving), |(stays, moves)| {
                joined(stays, moves, bit)
            })?;
        }
        rotations
            .folds
            .clone()
            .try_fold(sums.swap_remove(0), |sum, bit| joined(&sum, &sum, bit))
    }
}

/// Multiplies two stacks of matrices of polynomials.
fn polynomial_products(
    evaluator: &Homomorphic,
    left: ArrayView3<Operand>,
    right: ArrayView3<Operand>,
) -> Result<Array3<Operand>> {
    let (count, rows, _) = left.dim();
    let products = parallel::try_map(0..count, |matrix| {
        Packed::multiply(
            evaluator,
            left.index_axis(Axis(0), matrix),
            right.index_axis(Axis(0), matrix),
        )
    })?;
    let entries = products.into_iter().flatten().collect();
    Ok(
        Array3::from_shape_vec([count, rows, right.dim().2], entries)
            .expect("each product has its shape"),
    )
}

/// Multiplies a stack of matrices of ciphertexts by one of numbers. Each row is one GEMM for each
/// prime, on the residues of its ciphertexts, as in CP-MM.
fn gemms(
    left: ArrayView3<Operand>,
    right: ArrayView3<f64>,
    at: Evaluation,
) -> Result<Array3<Operand>> {
    let (count, rows, _) = left.dim();
    let products = parallel::try_map(ndarray::indices((count, rows)), |(matrix, row)| {
        let terms = left
            .slice(s![matrix, row, ..])
            .into_iter()
            .map(Operand::ciphertext);
        let sums = weighted_sums(
            &terms.collect::<Result<Vec<_>>>()?,
            right.slice(s![matrix, .., ..]),
        )?;
        at.progress.advance(0)?;
        Ok(sums)
    })?;
    let entries = products.into_iter().flatten().map(Operand::from).collect();
    Ok(
        Array3::from_shape_vec([count, rows, right.dim().2], entries)
            .expect("each row has its sums"),
    )
}
