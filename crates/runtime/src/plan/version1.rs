//! The statement of a plan in format version 1. These fields never change.

use cipherblas_formula::graph::{Level, Rules};
use cipherblas_formula::scales::Scales;
use cipherblas_formula::{bounds, statement};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Statement {
    formula: String,
    operands: Vec<Operand>,
    tolerance: Option<f64>,
    public_encryption: bool,
    hide_plain: bool,
    share_result: bool,
    fixed_point: Option<Level>,
}

#[derive(Deserialize)]
struct Operand {
    name: String,
    encrypted: bool,
    shape: Vec<usize>,
    integer: bool,
    range: [f64; 2],
    norms: [Option<f64>; 2],
    diagonals: Option<Vec<i64>>,
    scales: Option<Scales>,
}

impl From<Statement> for statement::Statement {
    fn from(stored: Statement) -> Self {
        Self {
            formula: stored.formula,
            operands: stored.operands.into_iter().map(Into::into).collect(),
            tolerance: stored.tolerance,
            // The file cannot say, and a result that it promised must still be given.
            is_default_tolerance: false,
            public_encryption: stored.public_encryption,
            hide_plain: stored.hide_plain,
            share_result: stored.share_result,
            fixed_point: stored.fixed_point,
            result_centre: None,
            rules: Rules::Magnitudes,
        }
    }
}

impl From<Operand> for bounds::Declared {
    fn from(stored: Operand) -> Self {
        Self {
            name: stored.name,
            encrypted: stored.encrypted,
            bounds: bounds::Bounds {
                shape: stored.shape,
                integer: stored.integer,
                range: stored.range,
                norms: stored.norms,
                diagonals: stored.diagonals,
                scales: stored.scales,
                spectral_norm: None,
                column_one_norm: None,
            },
            centre: None,
        }
    }
}
