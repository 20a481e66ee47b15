//! The last steps before a job's tables are read for their values.

use anyhow::Result;
use cipherblas_formula::language::Formula;

use super::given::Given;
use super::matching::match_by_name;
use super::opening::Tables;
use super::vectors::check_vectors;

/// Matches the columns of the `operands` that `tables` has opened, and refuses what is in doubt.
pub fn settle(formula: &Formula, tables: &Tables, operands: &mut [Given]) -> Result<()> {
    tables.check_names(operands)?;
    if !tables.options.by_position {
        match_by_name(formula, operands, tables.plan)?;
    }
    operands.iter().try_for_each(Given::settle)?;
    // A plan has settled which operands are vectors.
    if tables.plan.is_none() {
        check_vectors(formula, operands)?;
    }
    Ok(())
}
