//! Runs a product of tables: baby steps, sums of products, giant steps and folds.

use std::ops::Range;

use cipherblas_base::{Result, parallel};
use cipherblas_formula::graph::View;
use cipherblas_formula::graph::arrays::contract;
use cipherblas_rlwe_matmul::bicyclic::{Evaluator, Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, weighted_sums};
use ndarray::{Array3, ArrayD, ArrayView3, ArrayViewD, Axis, concatenate, s};

use super::arrays::table;
use super::plain::{Encoded, Factors, Plain};
use super::rotations::{Rotations, rotation};
use super::tally::{LinearTally, Pairing, ProductTally};
use crate::operation::{Evaluation, Prepare, Run, Setup, Tally};
use crate::value::{Live, Produced};

/// The most memory that the baby and giant steps of one slab should take. A ring's pool keeps about this much, so each slab
/// works in the pages of the one before.
const SLAB_BYTES: usize = 1 << 27;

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

/// The right side of a product, for the block at hand.
enum RightTable<'a> {
    Secret(ArrayViewD<'a, Operand>),
    Plain(&'a Factors),
}

/// A cut of a product into parts that are computed one after another.
struct Slabs {
    /// The axis that is cut, in the left table and in the result.
    left_axis: Axis,
    result_axis: Axis,
    /// The places of one slab along it.
    places: usize,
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

/// The rotations of an `operand` by every sum of these `bits`, in the order of those sums. Each is made from the one without
/// its lowest bit, so that half of them are never cut into digits, and the others only once.
fn baby_steps(operand: &Operand, bits: Range<u32>, at: Evaluation) -> Result<Vec<Operand>> {
    let mut steps = vec![operand.clone()];
    if bits.is_empty() {
        return Ok(steps);
    }
    let maps = Vec::from_iter(
        bits.clone()
            .map(|bit| rotation(at.engine().hypercube(), bit)),
    );
    let images = operand
        .ciphertext()?
        .apply_hoisted(&maps, &at.bundle().evaluation)?;
    let branches = parallel::try_map(images.into_iter().zip(bits.clone()), |(image, bit)| {
        baby_steps(&image.into(), bits.start..bit, at)
    })?;
    steps.extend(branches.into_iter().flatten());
    Ok(steps)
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
        let factors = match (&self.product.right, &self.factors) {
            (Right::Plain(table), Some(factors)) => {
                Some(table.factors_of_block(factors, &self.product.rotations, at)?)
            }
            _ => None,
        };
        let right = match factors.as_deref() {
            Some(factors) => RightTable::Plain(factors),
            None => RightTable::Secret(args[1].table().view()),
        };
        let left = args[0].table().view();
        let Some(slabs) = self.slabs(&left, at) else {
            return self.of_slab(left, &right, &self.product.counts, at);
        };
        let mut parts = Vec::new();
        for slab in left.axis_chunks_iter(slabs.left_axis, slabs.places) {
            let mut counts = self.product.counts.clone();
            counts[slabs.result_axis.index()] = slab.len_of(slabs.left_axis);
            parts.push(self.of_slab(slab, &right, &counts, at)?);
        }
        let views = Vec::from_iter(parts.iter().map(|part| part.view()));
        Ok(concatenate(slabs.result_axis, &views).expect("the slabs differ along one axis"))
    }

    /// How to cut a product whose steps multiply its memory. `None` if it has none, or if no axis of its result comes from
    /// the `left` side alone.
    fn slabs(&self, left: &ArrayViewD<Operand>, at: Evaluation) -> Option<Slabs> {
        let Product {
            counts, rotations, ..
        } = &self.product;
        let [babies, giants] = rotations.steps();
        let labels = self.product.left.axes.iter().enumerate();
        let own = labels
            .filter_map(|(axis, label)| Some((axis, (*label)?)))
            .filter(|&(axis, label)| {
                self.right.labels() >> label & 1 == 0
                    && counts.get(label) == Some(&left.len_of(Axis(axis)))
            });
        let (axis, label) = own
            .max_by_key(|&(_, label)| counts[label])
            .filter(|_| babies * giants > 1)?;

        let ciphertexts = babies * left.len() + giants * counts.iter().product::<usize>();
        let limbs = left.first()?.ciphertext().ok()?.level() + 1;
        let ciphertext_bytes = 2 * limbs * at.engine().hypercube().degree() * size_of::<f64>();
        Some(Slabs {
            left_axis: Axis(axis),
            result_axis: Axis(label),
            places: (SLAB_BYTES / ciphertext_bytes * counts[label] / ciphertexts).max(1),
        })
    }

    /// The product of a slab of the `left` side, which has these `counts` of places.
    fn of_slab(
        &self,
        left: ArrayViewD<Operand>,
        right: &RightTable,
        counts: &[usize],
        at: Evaluation,
    ) -> Result<ArrayD<Operand>> {
        let evaluator = at.evaluator()?;
        let sums = self.sums(left, right, &evaluator, at)?;
        table(counts, |place| {
            let lane = place
                .iter()
                .fold(sums.view(), |lane, &at| lane.index_axis_move(Axis(0), at));
            self.gathered(lane.iter().cloned().collect(), &evaluator, at)
        })
    }

    /// The sums of products, with a last axis for the giant steps.
    fn sums(
        &self,
        left: ArrayViewD<Operand>,
        right: &RightTable,
        evaluator: &Homomorphic,
        at: Evaluation,
    ) -> Result<ArrayD<Operand>> {
        let rotations = &self.product.rotations;
        let steps = parallel::try_map(&left, |operand| {
            baby_steps(operand, rotations.babies.clone(), at)
        })?;
        let shape = [left.shape(), &rotations.steps()[..1]].concat();
        let babies =
            ArrayD::from_shape_vec(shape, steps.concat()).expect("each place has every step");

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
        let left = (&with(&self.product.left, &[baby]), babies.view());
        let plain = with(&self.right, &[giant, baby]);
        let polynomials = |left: ArrayView3<Operand>, right: ArrayView3<Operand>| {
            polynomial_products(evaluator, left, right)
        };
        match right {
            RightTable::Secret(table) => contract(
                labels,
                left,
                (&with(&self.right, &[]), table.view()),
                polynomials,
            ),
            RightTable::Plain(Factors::Polynomials(factors)) => {
                contract(labels, left, (&plain, factors.view()), polynomials)
            }
            RightTable::Plain(Factors::Numbers(weights)) => {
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
