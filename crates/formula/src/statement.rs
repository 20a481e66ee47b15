//! A job as a plan file states it.

use cipherblas_base::{Error, Result, limits};
use serde::{Deserialize, Serialize};

use crate::bounds::Declared;
use crate::graph::{Graph, Level, Rules, View};
use crate::language::{Formula, printable};
use crate::limits::Limits;
use crate::scales::Scales;

/// With no tolerance, a plan aims for this error, and a result with a larger one must stand out.
pub const USEFUL_ERROR: f64 = 1e-3;

const MOST_OPERANDS: u64 = 4096;

/// A problem as a plan file states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub formula: String,
    pub operands: Vec<Declared>,
    /// `None` for exact integers.
    pub tolerance: Option<f64>,
    /// Whether the planner chose the tolerance, because the user gave none.
    pub is_default_tolerance: bool,
    pub public_encryption: bool,
    pub hide_plain: bool,
    pub share_result: bool,
    /// The fixed point in which reals are computed, if they are.
    pub fixed_point: Option<Level>,
    /// What the server leaves out of every entry of the result, and the client adds after decrypting.
    pub result_centre: Option<f64>,
    /// The file's format version says which.
    #[serde(skip)]
    pub rules: Rules,
}

impl Statement {
    /// Checks the operands and the formula, and gives its graph, its value and its shape.
    pub fn read(&self, limits: Limits) -> Result<(Graph, View, Vec<usize>)> {
        let formula = Formula::parse(&self.formula, limits)?;
        let operands = &self.operands;
        limits::check(
            "the number of operands",
            operands.len() as u64,
            MOST_OPERANDS,
        )?;
        for (index, operand) in operands.iter().enumerate() {
            let name = printable(&operand.name);
            if operands[..index]
                .iter()
                .any(|earlier| earlier.name == operand.name)
            {
                return Err(Error::Invalid(format!("`{name}` is given twice")));
            }
            operand.validate(&name)?;
            limits.check_entries(format_args!("`{name}`"), &operand.bounds.shape)?;
            if self.hide_plain && operand.bounds.diagonals.is_some() {
                return Err(Error::Invalid(format!(
                    "the plan hides `{name}`, but lists its diagonals"
                )));
            }
        }
        let (graph, value, shape) = formula.read(operands, self.rules)?;
        limits
            .check_entries("the result", &shape)
            .map(|()| (graph, value, shape))
    }

    /// The tolerance of a result of reals, if the user gave one.
    pub fn given_tolerance(&self) -> Option<f64> {
        self.tolerance.filter(|_| !self.is_default_tolerance)
    }

    /// Whether a result must hold no noise that depends on the key or on the plain operands.
    pub fn forbids_noise(&self) -> bool {
        self.hide_plain || self.share_result
    }

    /// The scales to compute with. Encrypted tables with as many lines share the largest of
    /// theirs, so that parts of one table can be added.
    pub(crate) fn common_scales(&self) -> Vec<Option<Scales>> {
        let encrypted = self.operands.iter().filter(|operand| operand.encrypted);
        let secret = Vec::from_iter(encrypted.filter_map(|operand| operand.bounds.scales.as_ref()));
        let common = |operand: &Declared| {
            let mut scales = operand.bounds.scales.clone()?;
            for other in &secret {
                if operand.encrypted && other.exponents.len() == scales.exponents.len() {
                    for (own, &theirs) in scales.exponents.iter_mut().zip(&other.exponents) {
                        *own = theirs.max(*own);
                    }
                }
            }
            Some(scales)
        };
        self.operands.iter().map(common).collect()
    }
}
