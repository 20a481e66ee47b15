//! The answer that a plan gives: parameters, keys, layouts and steps. These fix every byte that
//! crosses the wire, so their serialised form is part of the file format.

use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::Orientation;
use serde::{Deserialize, Serialize};

use crate::bounds::matrix_shape;
use crate::method::Step;
use crate::problem::Problem;
use crate::{Error, Result, Security};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub(crate) parameters: Parameters,
    /// What the public bundle holds.
    pub(crate) keys: Vec<Key>,
    /// The first values that steps can read.
    pub(crate) inputs: Vec<Input>,
    /// Each step appends one value, and the last value is the result.
    pub(crate) steps: Vec<Step>,
    pub(crate) result: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Parameters {
    /// RLWE with the modulus 2^`log_q`.
    PowerOfTwo { degree: usize, log_q: u32 },
}

impl Parameters {
    /// Looks the parameters up in the security table.
    pub(crate) fn checked(self) -> Result<Params> {
        let Self::PowerOfTwo { degree, log_q } = self;
        Params::new(degree, log_q, Security::default())
    }
}

impl From<Params> for Parameters {
    fn from(params: Params) -> Self {
        Self::PowerOfTwo { degree: params.degree(), log_q: params.log_q() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Key {
    Encryption,
}

impl Key {
    /// The keys that a problem needs whatever its steps are.
    pub(crate) fn for_inputs(problem: &Problem) -> Vec<Self> {
        problem.statement.public_encryption.then_some(Self::Encryption).into_iter().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) operand: usize,
    pub(crate) layout: Layout,
}

/// How a matrix lies in ciphertexts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) packing: Packing,
    pub(crate) scale: Scale,
    /// Top bits stored of each coefficient of a mask, and of a body.
    pub(crate) kept_bits: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Packing {
    /// The coefficients of a ciphertext hold up to N values of one column.
    Columns,
    /// The same for one row.
    Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scale {
    Real(f64),
    Integer { bits: u32 },
}

impl From<Encoding> for Scale {
    fn from(encoding: Encoding) -> Self {
        encoding.integer_bits().map_or(Self::Real(encoding.scale()), |bits| Self::Integer { bits })
    }
}

impl Layout {
    pub(crate) fn encoding(&self) -> Result<Encoding> {
        match self.scale {
            Scale::Real(scale) => Encoding::real(scale),
            Scale::Integer { bits } => Encoding::integer(bits),
        }
    }

    pub(crate) fn orientation(&self) -> Orientation {
        match self.packing {
            Packing::Columns => Orientation::ColumnWise,
            Packing::Rows => Orientation::RowWise,
        }
    }

    /// How a matrix with these rows and columns is cut into blocks.
    pub(crate) fn blocks(
        &self,
        params: Params,
        [rows, columns]: [usize; 2],
        seeded: bool,
    ) -> Result<Blocks> {
        let (line_len, count) =
            if self.packing == Packing::Columns { (rows, columns) } else { (columns, rows) };
        let format = match seeded {
            true => Format::seeded(params, self.encoding()?, count)?,
            false => Format::stored(params, self.encoding()?, count, self.kept_bits)?,
        };
        Ok(Blocks { format, line_len })
    }
}

/// The blocks of one encrypted matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks {
    pub(crate) format: Format,
    pub(crate) line_len: usize,
}

impl Blocks {
    pub(crate) fn count(&self) -> usize {
        self.line_len.div_ceil(self.format.params().degree())
    }

    /// The number of values in each ciphertext of block `index`.
    pub(crate) fn values_in(&self, index: usize) -> usize {
        let degree = self.format.params().degree();
        degree.min(self.line_len - index * degree)
    }

    /// The bytes of all blocks. It fails if one block is past the limit.
    pub(crate) fn bytes(&self) -> Result<u64> {
        let last = self.count() - 1;
        Ok(last as u64 * self.format.bytes(self.values_in(0))?
            + self.format.bytes(self.values_in(last))?)
    }
}

impl Schedule {
    /// Recomputes the error bound from the steps alone, and checks that they solve `problem`.
    /// The planner's own schedules go through this too.
    pub(crate) fn audit(&self, problem: &Problem) -> Result<f64> {
        let params = self.parameters.checked()?;
        let refuse = |cause: &str| Err(Error::Invalid(cause.into()));
        let operands = problem.statement.operands.iter().enumerate();
        let encrypted = operands.filter(|(_, operand)| operand.encrypted).map(|(index, _)| index);
        if !self.inputs.iter().map(|input| input.operand).eq(encrypted)
            || self.inputs.iter().any(|input| input.layout.kept_bits != [params.log_q(); 2])
            || self.keys != Key::for_inputs(problem)
        {
            return refuse("the plan's inputs or keys do not match its operands");
        }

        let mut values: Vec<Layout> = self.inputs.iter().map(|input| input.layout).collect();
        let mut error_bound = f64::INFINITY;
        for step in &self.steps {
            let layout;
            (layout, error_bound) = step.operation().audit(problem, params, &values)?;
            values.push(layout);
        }
        let is_exact = matches!(self.result.scale, Scale::Integer { .. });
        if values.last() != Some(&self.result) || is_exact != problem.statement.tolerance.is_none()
        {
            return refuse("the plan's steps do not yield its result");
        }
        if error_bound > problem.statement.tolerance.unwrap_or(0.0) {
            return refuse("the plan's steps do not meet its tolerance");
        }
        Ok(error_bound)
    }

    /// The blocks of each input at its declared shape, made with the largest kind of key.
    pub(crate) fn input_blocks(&self, problem: &Problem, params: Params) -> Result<Vec<Blocks>> {
        let seeded = !problem.statement.public_encryption;
        let matrix = |input: &Input| matrix_shape(&problem.operand(input.operand).bounds.shape);
        self.inputs.iter().map(|input| input.layout.blocks(params, matrix(input), seeded)).collect()
    }

    /// The blocks of the result at its declared shape.
    pub(crate) fn result_blocks(&self, problem: &Problem, params: Params) -> Result<Blocks> {
        self.result.blocks(params, problem.result_matrix(&problem.affine.shape), false)
    }
}
