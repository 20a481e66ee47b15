//! The paper's prices for a square product of size n with t-bit entries, in point additions.
//!
//! An EC-ElGamal ciphertext is two points, and a scalar multiplication counts as 2t additions.

/// Every entry is multiplied by a ladder, and added.
pub fn schoolbook(n: u16, t: u8) -> u128 {
    let (n, t) = (u128::from(n), u128::from(t));
    2 * n * n * (2 * t * n + n).saturating_sub(1)
}

/// Strassen's recursion down to single entries, with n rounded up to a power of two. Each level
/// has 13 encrypted block sums.
pub fn strassen(n: u16, t: u8) -> u128 {
    let levels = u32::from(n).next_power_of_two().ilog2();
    let products = 7u128.pow(levels);
    let entries = 4u128.pow(levels);
    2 * (2 * u128::from(t) * products + 13 * (products - entries) / 3)
}

/// Cussen's method, when a column takes this many multiplications and additions.
pub fn cussen(n: u16, t: u8, multiplications: u32, additions: u32) -> u128 {
    let (n, t) = (u128::from(n), u128::from(t));
    2 * n * n * (2 * t * u128::from(multiplications) + u128::from(additions) + n).saturating_sub(1)
}
