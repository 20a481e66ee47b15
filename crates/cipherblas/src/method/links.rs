//! A formula's factors as the links of a chain. Plain factors that are neighbours make one link.

use std::ops::Range;

use cipherblas_rlwe_matmul::FactorBounds;
use ndarray::Array2;

use crate::bounds::as_matrix;
use crate::family::slots::SlotMatrix;
use crate::family::{Value, downcast};
use crate::problem::Problem;
use crate::values::Values;

#[derive(Clone, Debug)]
pub(super) struct Links {
    /// The factors of each link.
    pub(super) runs: Vec<Range<usize>>,
    pub(super) bounds: Vec<FactorBounds>,
    /// The length of each axis. Link i lies between axes i and i + 1.
    pub(super) lens: Vec<usize>,
    /// The pairs of matrices, whose rows all count in the first axis.
    pub(super) batch: usize,
}

/// Where the ciphertexts of an encrypted link are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub(super) input: usize,
    pub(super) copy: usize,
    pub(super) transposed: bool,
}

impl Source {
    pub(super) fn matrix(self, values: &[Value]) -> &SlotMatrix {
        downcast(&values[self.input])
    }

    /// The link's rows and columns, which may differ from those planned.
    pub(super) fn shape(self, values: &[Value]) -> [usize; 2] {
        let [rows, columns] = self.matrix(values).lines;
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }
}

impl Links {
    pub(super) fn of(problem: &Problem) -> Self {
        let factors = Vec::from_iter(0..problem.affine.factors.len());
        let both_plain =
            |&a: &usize, &b: &usize| !problem.is_encrypted(a) && !problem.is_encrypted(b);
        let runs: Vec<_> =
            factors.chunk_by(both_plain).map(|run| run[0]..run[0] + run.len()).collect();
        let [rows, columns] = problem.result_matrix(&problem.affine.shape);
        let inner = runs[1..].iter().map(|run| problem.factor_len(run.start));
        let lens: Vec<_> = [rows].into_iter().chain(inner).chain([columns]).collect();
        let bounds = runs.iter().enumerate().map(|(at, run)| bounds(problem, run, lens[at.max(1)]));
        Self { bounds: bounds.collect(), runs, lens, batch: problem.affine.batch }
    }

    pub(super) fn encrypted(&self) -> Vec<bool> {
        self.bounds.iter().map(|bounds| bounds.encrypted).collect()
    }

    /// Whether any product has two encrypted sides.
    pub(super) fn relinearises(&self) -> bool {
        self.bounds.iter().filter(|bounds| bounds.encrypted).count() > 1
    }

    /// What the plaintext modulus must hold: the result, and the entries of every link.
    pub(super) fn largest_number(&self, problem: &Problem) -> f64 {
        self.bounds.iter().fold(problem.largest_result(), |largest, of| largest.max(of.norm))
    }

    /// `None` for a plain link.
    pub(super) fn source(&self, problem: &Problem, at: usize) -> Option<Source> {
        let (earlier, rest) = problem.affine.factors.split_at(self.runs[at].start);
        Some(Source {
            input: problem.encrypted_operands().position(|operand| operand == rest[0].operand)?,
            copy: earlier.iter().filter(|factor| factor.operand == rest[0].operand).count(),
            transposed: rest[0].transposed,
        })
    }

    /// The matrix of a plain link.
    pub(super) fn matrix(&self, at: usize, plain: &Values) -> Array2<f64> {
        let factors = plain.plan.problem().affine.factors[self.runs[at].clone()].iter();
        let matrices = factors.map(|factor| {
            let matrix = as_matrix(&plain.get(factor.operand)).into_owned();
            if factor.transposed { matrix.reversed_axes() } else { matrix }
        });
        matrices.reduce(|left, right| left.dot(&right)).expect("a link has a factor")
    }
}

/// `len` is that of the lines which the chain sums over.
fn bounds(problem: &Problem, run: &Range<usize>, len: usize) -> FactorBounds {
    let mut bounds = FactorBounds::new(len, problem.factor_norm(run.start));
    bounds.encrypted = problem.is_encrypted(run.start);
    bounds.integer = run.clone().all(|at| problem.factor_bounds(at).integer);
    bounds.public_encryption = problem.statement.public_encryption;
    if run.len() > 1 {
        // Each sum of k terms errs by at most k roundings of the bound. Integers stay whole.
        let largest = problem.largest_entry(run.clone());
        let terms: usize = run.clone().skip(1).map(|at| problem.factor_len(at)).sum();
        bounds.norm = largest * (len as f64).sqrt();
        bounds.error = largest * terms as f64 * f64::EPSILON;
    }
    bounds
}
