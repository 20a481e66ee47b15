//! Products of ciphertexts on GMP. `arithmetic.rs` is its twin in crypto-bigint.

use crypto_bigint::U6144;
use crypto_bigint::modular::FixedMontyParams;
use rug::Integer;
use rug::integer::Order;

fn import(number: &U6144) -> Integer {
    Integer::from_digits(number.as_words(), Order::Lsf)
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
        let mut exported = U6144::ZERO;
        residue.write_digits(exported.as_mut_words(), Order::Lsf);
        exported
    }

    pub(super) fn multiply(&self, product: &mut Residue, factor: &Residue) {
        *product *= factor;
        *product %= &self.0;
    }

    pub(super) fn invert(&self, residue: &Residue) -> Option<Residue> {
        residue.invert_ref(&self.0).map(Integer::from)
    }
}
