//! The checks on operands that all these algorithms share.

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::Ciphertext;

/// The first of some CKKS ciphertexts, if all have its key, its level and its scale.
pub(super) fn common_form<'a>(
    lines: impl IntoIterator<Item = &'a Ciphertext>,
) -> Result<&'a Ciphertext> {
    let mut lines = lines.into_iter();
    let first = lines
        .next()
        .ok_or_else(|| Error::Invalid("a matrix cannot be empty".into()))?;
    if first.engine().plain_modulus().is_some() {
        return Err(Error::Invalid(
            "values in the coefficients need a CKKS engine".into(),
        ));
    }
    first.linear_pair()?;
    lines.try_for_each(|line| line.linear_pair().and(first.check_summand(line)))?;
    Ok(first)
}

/// Refuses grids of blocks that are empty or have no product.
pub(super) fn check_grids(left: &[usize], right: &[usize]) -> Result<()> {
    if left[1] == right[0] && !left.contains(&0) && !right.contains(&0) {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "shape mismatch: {left:?} blocks times {right:?} blocks"
        )))
    }
}
