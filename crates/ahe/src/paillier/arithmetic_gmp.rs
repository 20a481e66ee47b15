//! Powers and products on GMP. `arithmetic.rs` is the same in crypto-bigint.

use crypto_bigint::modular::FixedMontyParams;
use crypto_bigint::{U6144, Uint, Word};
use rug::Integer;
use rug::integer::Order;
use zeroize::Zeroizing;

fn import<const LIMBS: usize>(number: &Uint<LIMBS>) -> Integer {
    Integer::from_digits(number.as_words(), Order::Lsf)
}

fn export<const LIMBS: usize>(number: &Integer) -> Uint<LIMBS> {
    let mut exported = Uint::ZERO;
    number.write_digits(exported.as_mut_words(), Order::Lsf);
    exported
}

/// A power whose time depends only on the lengths of the three numbers. The exponent is not zero.
///
/// The copies that GMP is given are overwritten afterwards. Its own scratch space is not.
pub(super) fn secret_power<const LIMBS: usize, const EXPONENT_LIMBS: usize>(
    base: &Uint<LIMBS>,
    exponent: &Uint<EXPONENT_LIMBS>,
    modulus: &FixedMontyParams<LIMBS>,
) -> Zeroizing<Uint<LIMBS>> {
    let base = import(base);
    let exponent = import(exponent);
    let modulus = import(modulus.modulus());
    let power = Integer::from(base.secure_pow_mod_ref(&exponent, &modulus));
    let exported = Zeroizing::new(export(&power));
    for mut copy in [base, exponent, modulus, power] {
        copy.assign_digits(
            &vec![Word::MAX; copy.significant_digits::<Word>()],
            Order::Lsf,
        );
    }
    exported
}

/// N², for work on ciphertexts.
pub(super) struct Modulus(Integer);

pub(super) type Residue = Integer;

impl Modulus {
    pub(super) fn new(square: &FixedMontyParams<{ U6144::LIMBS }>) -> Self {
        Self(import(square.modulus()))
    }

    pub(super) fn import(&self, number: &U6144) -> Residue {
        import(number)
    }

    pub(super) fn export(&self, residue: &Residue) -> U6144 {
        export(residue)
    }

    pub(super) fn multiply(&self, product: &mut Residue, factor: &Residue) {
        *product *= factor;
        *product %= &self.0;
    }

    pub(super) fn invert(&self, residue: &Residue) -> Option<Residue> {
        residue.invert_ref(&self.0).map(Integer::from)
    }
}
