//! The bytes of a plan's one block, in each format version.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::source::{Origin, Source};
use cipherblas_ir as ir;
use cipherblas_program::check::{Checked, check};

/// Version 1 starts with the length of its formula, which is never 0. So no bytes are a plan in two
/// versions, and a fingerprint names one plan.
const VERSION_2: [u8; 2] = [0, 2];

pub(super) fn version(bytes: &[u8]) -> u16 {
    if bytes.starts_with(&VERSION_2) { 2 } else { 1 }
}

pub(super) fn encode(program: &ir::Program) -> Result<Vec<u8>> {
    let bytes = ir::encode(&(VERSION_2, program))?;
    limits::check(
        "the size of the plan in bytes",
        bytes.len() as u64,
        limits::PLAN_BYTES,
    )?;
    Ok(bytes)
}

/// Reads a plan of any version, and checks its program.
pub(super) fn load(bytes: &[u8], limits: Limits) -> Result<(Source, Checked)> {
    if let Some(rest) = bytes.strip_prefix(&VERSION_2) {
        return check(&ir::decode(rest)?, limits, Origin::File);
    }
    let mut outcome = Err(Error::malformed("the plan has no program"));
    for program in cipherblas_version1::programs(bytes, limits)? {
        outcome = outcome.or_else(|_| check(&program, limits, Origin::Derived));
    }
    outcome
}
