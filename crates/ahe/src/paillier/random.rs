use cipherblas_base::Keystream;
use crypto_bigint::Uint;
use zeroize::Zeroizing;

/// A uniform integer of this width.
pub(super) fn random_uint<const LIMBS: usize>(random: &mut Keystream) -> Zeroizing<Uint<LIMBS>> {
    let mut bytes = Zeroizing::new(vec![0; Uint::<LIMBS>::BYTES]);
    random.fill(&mut bytes);
    Zeroizing::new(Uint::from_le_slice(&bytes))
}

/// This `count` of uniform integers.
pub(super) fn random_uints<const LIMBS: usize>(
    random: &mut Keystream,
    count: usize,
) -> Zeroizing<Vec<Uint<LIMBS>>> {
    Zeroizing::new((0..count).map(|_| *random_uint(random)).collect())
}
