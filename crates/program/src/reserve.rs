//! How far a modulus stays below the security table.

/// The bits that are kept in hand. Results that are blurred and then shown give hints of the key, which cost
/// as much as one bit of modulus. Fixed masks take a second one, or both if there is no blur.
pub fn reserved_bits(is_blurred: bool, has_fixed_masks: bool) -> u32 {
    if has_fixed_masks {
        2
    } else {
        is_blurred.into()
    }
}
