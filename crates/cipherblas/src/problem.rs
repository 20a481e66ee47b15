//! The question that a plan answers: a formula, its operands' bounds, and the accuracy.

use std::ops::Range;

use cipherblas_base::limits;
use serde::{Deserialize, Serialize};

use crate::bounds::{Bounds, Line, Shape, check_size};
use crate::formula::{Affine, Factor, Formula, FreeAxis, printable};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) encrypted: bool,
    pub(crate) bounds: Bounds,
}

/// A problem as a plan file states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Statement {
    pub(crate) formula: String,
    pub(crate) operands: Vec<Declared>,
    /// `None` for exact integers.
    pub(crate) tolerance: Option<f64>,
    pub(crate) public_encryption: bool,
}

/// A statement that has been checked and understood.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) statement: Statement,
    pub(crate) formula: Formula,
    pub(crate) affine: Affine,
    free_axes: Vec<FreeAxis>,
}

impl Problem {
    pub(crate) fn new(statement: Statement) -> Result<Self> {
        let formula = Formula::parse(&statement.formula)?;
        let operands = &statement.operands;
        limits::check("the number of operands", operands.len() as u64, limits::FORMULA_BYTES)?;
        for (index, operand) in operands.iter().enumerate() {
            let name = printable(&operand.name);
            if operands[..index].iter().any(|earlier| earlier.name == operand.name) {
                return Err(Error::Invalid(format!("`{name}` is given twice")));
            }
            operand.bounds.validate(&name)?;
        }
        let affine = formula.affine(operands)?;
        let free_axes = affine.free_axes(operands);
        let problem = Self { statement, formula, affine, free_axes };
        for at in 1..problem.affine.factors.len() {
            let inner = problem.factor_len(at) as u64;
            limits::check("the inner dimension", inner, limits::INNER_DIMENSION)?;
        }
        if !(1.0 / limits::PRODUCT_MAGNITUDE..limits::PRODUCT_MAGNITUDE)
            .contains(&problem.largest_product())
        {
            return Err(Error::Limit(
                "the bounds of the factors multiply to a number outside 1e-220..1e220; scale the data".into(),
            ));
        }
        check_result_size(&problem.affine.shape)?;
        problem.check_accuracy()?;
        Ok(problem)
    }

    fn check_accuracy(&self) -> Result<()> {
        match self.statement.tolerance {
            Some(tolerance) if tolerance > 0.0 && tolerance.is_finite() => Ok(()),
            Some(tolerance) => Err(Error::Invalid(format!(
                "a tolerance is a positive number, and {tolerance:?} is not; ask for an exact result if you need one"
            ))),
            None if !self.is_integral() => Err(Error::Invalid(
                "an exact result needs integers throughout the formula; give a tolerance instead".into(),
            )),
            None if self.affine.bias.magnitude > limits::INTEGER_MAGNITUDE => Err(Error::Limit(
                "the plain terms of an exact formula must sum to less than 2^53; narrow their ranges, or give a tolerance".into(),
            )),
            None => Ok(()),
        }
    }

    /// Whether every operand and number is an integer.
    pub(crate) fn is_integral(&self) -> bool {
        self.statement.operands.iter().all(|operand| operand.bounds.integer)
            && !self.affine.bias.has_fractional_number
    }

    pub(crate) fn operand(&self, index: usize) -> &Declared {
        &self.statement.operands[index]
    }

    pub(crate) fn encrypted_operands(&self) -> impl Iterator<Item = usize> {
        (0..self.statement.operands.len()).filter(|&index| self.operand(index).encrypted)
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        let names = || self.statement.operands.iter().map(|operand| &operand.name[..]);
        names().position(|known| known == name).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            Error::Invalid(format!(
                "unknown name `{}`; the plan's operands are {known}",
                printable(name)
            ))
        })
    }

    /// Whether the product has two factors, of which one is plain.
    pub(crate) fn is_mixed_pair(&self) -> bool {
        self.affine.factors.len() == 2
            && self.affine.batch == 1
            && self.is_encrypted(0) != self.is_encrypted(1)
    }

    /// Which factor of a mixed pair is encrypted: 0 for the left one.
    pub(crate) fn encrypted_side(&self) -> usize {
        usize::from(!self.is_encrypted(0))
    }

    pub(crate) fn is_encrypted(&self, at: usize) -> bool {
        self.operand(self.affine.factors[at].operand).encrypted
    }

    /// The lines of an operand that are the rows or the columns of factor `at`.
    pub(crate) fn operand_line(&self, at: usize, line: Line) -> Line {
        let Factor { transposed, .. } = self.affine.factors[at];
        Line::BOTH[line as usize ^ usize::from(transposed)]
    }

    /// The lines of operand `index` that any product sums over. A column through a whole stack
    /// is none.
    pub(crate) fn summed_lines(&self, index: usize) -> Vec<Line> {
        let factors = &self.affine.factors;
        let uses = (0..factors.len()).filter(|&at| factors[at].operand == index);
        let lines = uses.flat_map(|at| {
            let summed = [
                (at + 1 < factors.len(), Line::Row),
                (at > 0 && self.affine.batch == 1, Line::Column),
            ];
            summed
                .into_iter()
                .filter(|&(is, _)| is)
                .map(move |(_, line)| self.operand_line(at, line))
        });
        lines.collect()
    }

    /// The rows of the first factor, or the columns of any other.
    fn inner_line(&self, at: usize) -> Line {
        self.operand_line(at, if at == 0 { Line::Row } else { Line::Column })
    }

    pub(crate) fn factor_bounds(&self, at: usize) -> &Bounds {
        &self.operand(self.affine.factors[at].operand).bounds
    }

    /// The length of each row of the first factor, or of each column of any other.
    pub(crate) fn factor_len(&self, at: usize) -> usize {
        self.factor_bounds(at).line_len(self.inner_line(at)) / self.stacked(at)
    }

    /// The norm of those lines.
    pub(crate) fn factor_norm(&self, at: usize) -> f64 {
        self.factor_bounds(at).norm_of_part(self.inner_line(at), self.stacked(at))
    }

    /// The matrices that a column of factor `at` runs through.
    fn stacked(&self, at: usize) -> usize {
        if at == 0 { 1 } else { self.affine.batch }
    }

    /// The inner dimension of the first product.
    pub(crate) fn inner(&self) -> usize {
        self.factor_len(0)
    }

    /// The largest entry in the product of two or more of the factors, by the Cauchy–Schwarz
    /// inequality. A row of k such entries has at most √k times that norm.
    pub(crate) fn largest_entry(&self, factors: Range<usize>) -> f64 {
        let first = factors.start;
        let row_norm = self.factor_bounds(first).norm(self.operand_line(first, Line::Row));
        factors.skip(1).fold(row_norm, |largest, at| {
            let row = if at == first + 1 { 1.0 } else { (self.factor_len(at) as f64).sqrt() };
            largest * row * self.factor_norm(at)
        })
    }

    fn largest_product(&self) -> f64 {
        self.largest_entry(0..self.affine.factors.len())
    }

    /// The largest magnitude of a result.
    pub(crate) fn largest_result(&self) -> f64 {
        self.largest_product() + self.affine.bias.magnitude
    }

    pub(crate) fn is_row_wise(&self, operand: usize) -> bool {
        self.free_axes.iter().any(|free| (free.operand, free.axis, free.result) == (operand, 0, 0))
    }

    pub(crate) fn column_sources(&self) -> Vec<usize> {
        let last = self.affine.factors[self.affine.factors.len() - 1];
        Vec::from_iter((!last.transposed).then_some(last.operand))
    }

    /// Refuses a shape that operand `index` may not have.
    pub(crate) fn check_shape(&self, index: usize, shape: &[usize]) -> Result<()> {
        let Declared { name, bounds, .. } = self.operand(index);
        let free = self.free_axes.iter().filter(|free| free.operand == index).map(|free| free.axis);
        check_fit(&format!("`{name}`"), shape, &bounds.shape, &Vec::from_iter(free))?;
        check_size(name, shape)?;
        // Another operand may be shorter than planned, so its axis counts as 1.
        self.result_shape(|operand, axis| if operand == index { shape[axis] } else { 1 }).map(drop)
    }

    /// Refuses a shape that no result has.
    pub(crate) fn check_result_shape(&self, shape: &[usize]) -> Result<()> {
        let free: Vec<_> = self.free_axes.iter().map(|free| free.result).collect();
        check_fit("the result", shape, &self.affine.shape, &free)?;
        check_result_size(shape)
    }

    /// The shape of the result, when `len` gives the length of an axis of an encrypted operand.
    pub(crate) fn result_shape(&self, len: impl Fn(usize, usize) -> usize) -> Result<Vec<usize>> {
        let mut shape = self.affine.shape.clone();
        self.free_axes.iter().for_each(|free| shape[free.result] = len(free.operand, free.axis));
        check_result_size(&shape).map(|()| shape)
    }

    /// The rows and columns of the product behind a result of this shape.
    pub(crate) fn result_matrix(&self, shape: &[usize]) -> [usize; 2] {
        let (rows, columns) = shape.split_at(self.affine.row_axes);
        [rows.iter().product(), columns.iter().product()]
    }
}

fn check_result_size(shape: &[usize]) -> Result<()> {
    limits::check("the number of entries in the result", limits::entries(shape), limits::ENTRIES)
}

fn check_fit(what: &str, found: &[usize], planned: &[usize], free: &[usize]) -> Result<()> {
    let fits =
        |axis: usize| found[axis] == planned[axis] || (free.contains(&axis) && found[axis] > 0);
    if found.len() == planned.len() && (0..found.len()).all(fits) {
        return Ok(());
    }
    let latitude = match free {
        [] => "",
        [0] => ", with any number of rows from 1 up",
        [_] => ", with any number of columns from 1 up",
        _ => ", with any numbers of rows and columns from 1 up",
    };
    Err(Error::Invalid(format!(
        "shape mismatch: {what} is {}, but the plan is for {}{latitude}",
        Shape(found),
        Shape(planned)
    )))
}
