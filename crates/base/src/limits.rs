//! Sizes past which a request is refused before anything is allocated.

use crate::{Error, Result};

/// Bytes in a formula, however far a user raises that limit.
pub const FORMULA_BYTES: u64 = 1 << 16;
/// The depth of a formula's tree, however far a user raises that limit. It bounds every recursion
/// over the tree.
pub const FORMULA_DEPTH: u64 = 512;
/// Axes of an operand.
pub const RANK: u64 = 8;
/// Entries of an operand or a result. The failure probability is a union bound over this many.
pub const ENTRIES: u64 = 1 << 32;
/// Terms in one inner sum.
pub const INNER_DIMENSION: u64 = 1 << 22;
/// Terms in one running total.
pub const TERMS: u64 = 1 << 40;
/// Bytes in one block of a ciphertext.
pub const BLOCK_BYTES: u64 = 1 << 32;
/// Bytes in the constants of one linear map on slots.
pub const MAP_BYTES: u64 = 1 << 34;
/// The size of the description that opens a ciphertext.
pub const DESCRIPTION_BYTES: u64 = 1 << 22;
/// The size of the names of one table's columns.
pub const NAME_BYTES: u64 = 1 << 19;
/// The size of a plan.
pub const PLAN_BYTES: u64 = 1 << 24;
/// Magnitude of a real. Products of two such values, and their squares' scales, stay finite.
pub const REAL_MAGNITUDE: f64 = 1e100;
/// The bound on a product of any number of factors, and the reciprocal of the least such bound.
pub const PRODUCT_MAGNITUDE: f64 = 1e220;
/// Magnitude of an integer operand, 2^53 - 1. Up to here `f64` tells all integers apart.
pub const INTEGER_MAGNITUDE: f64 = ((1u64 << 53) - 1) as f64;

/// Refuses `requested` if it is past `limit`; `what` names the quantity.
pub fn check(what: &str, requested: u64, limit: u64) -> Result<()> {
    if requested > limit {
        return Err(Error::Limit(format!(
            "{what} is {requested}, and the limit is {limit}"
        )));
    }
    Ok(())
}

/// The number of entries in an array of this shape, saturating.
pub fn entries(shape: &[usize]) -> u64 {
    shape
        .iter()
        .fold(1, |total: u64, &len| total.saturating_mul(len as u64))
}
