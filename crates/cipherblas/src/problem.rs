//! The question that a plan answers: a formula, its operands' bounds, and the accuracy.

use cipherblas_base::limits;
use serde::{Deserialize, Serialize};

use crate::bounds::{Bounds, Line, Shape, check_size};
use crate::formula::{Affine, Factor, Formula, printable};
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
        let problem = Self { statement, formula, affine };
        limits::check("the inner dimension", problem.inner() as u64, limits::INNER_DIMENSION)?;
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

    /// Which factor is encrypted: 0 for the left one.
    pub(crate) fn encrypted_side(&self) -> usize {
        usize::from(!self.operand(self.affine.factors[0].operand).encrypted)
    }

    /// The lines of the operand on `side` that the product sums over.
    pub(crate) fn inner_line(&self, side: usize) -> Line {
        let Factor { transposed, .. } = self.affine.factors[side];
        Line::BOTH[side ^ usize::from(transposed)]
    }

    pub(crate) fn factor_bounds(&self, side: usize) -> &Bounds {
        &self.operand(self.affine.factors[side].operand).bounds
    }

    pub(crate) fn inner(&self) -> usize {
        self.factor_bounds(0).line_len(self.inner_line(0))
    }

    pub(crate) fn factor_norm(&self, side: usize) -> f64 {
        self.factor_bounds(side).norm(self.inner_line(side))
    }

    /// The largest magnitude of a result, by the Cauchy–Schwarz inequality.
    pub(crate) fn largest_result(&self) -> f64 {
        self.factor_norm(0) * self.factor_norm(1) + self.affine.bias.magnitude
    }

    /// Refuses a shape that operand `index` may not have.
    pub(crate) fn check_shape(&self, index: usize, shape: &[usize]) -> Result<()> {
        let Declared { name, encrypted, bounds } = self.operand(index);
        let free = self.affine.free_axis.filter(|_| *encrypted).map(|[axis, _]| axis);
        check_fit(&format!("`{name}`"), shape, &bounds.shape, free)?;
        check_size(name, shape)?;
        if *encrypted { check_result_size(&self.result_shape(shape)) } else { Ok(()) }
    }

    /// Refuses a shape that no result has.
    pub(crate) fn check_result_shape(&self, shape: &[usize]) -> Result<()> {
        check_fit(
            "the result",
            shape,
            &self.affine.shape,
            self.affine.free_axis.map(|[_, axis]| axis),
        )?;
        check_result_size(shape)
    }

    /// The shape of the result, when the encrypted operand has this one.
    pub(crate) fn result_shape(&self, input_shape: &[usize]) -> Vec<usize> {
        let mut shape = self.affine.shape.clone();
        if let Some([operand, result]) = self.affine.free_axis {
            shape[result] = input_shape[operand];
        }
        shape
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

fn check_fit(what: &str, found: &[usize], planned: &[usize], free: Option<usize>) -> Result<()> {
    let fits =
        |axis: usize| found[axis] == planned[axis] || (Some(axis) == free && found[axis] > 0);
    if found.len() == planned.len() && (0..found.len()).all(fits) {
        return Ok(());
    }
    let latitude = match free {
        None => "",
        Some(0) => ", with any number of rows from 1 up",
        Some(_) => ", with any number of columns from 1 up",
    };
    Err(Error::Invalid(format!(
        "shape mismatch: {what} is {}, but the plan is for {}{latitude}",
        Shape(found),
        Shape(planned)
    )))
}
