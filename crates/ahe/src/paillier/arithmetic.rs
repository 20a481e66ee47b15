//! Powers and products in crypto-bigint. `arithmetic_gmp.rs` is the same on GMP.

use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{U6144, Uint};
use zeroize::Zeroizing;

/// A power whose time depends on none of the three numbers. The exponent is not zero.
pub(super) fn secret_power<const LIMBS: usize, const EXPONENT_LIMBS: usize>(
    base: &Uint<LIMBS>,
    exponent: &Uint<EXPONENT_LIMBS>,
    modulus: &FixedMontyParams<LIMBS>,
) -> Zeroizing<Uint<LIMBS>> {
    let base = Zeroizing::new(FixedMontyForm::new(base, modulus));
    Zeroizing::new(Zeroizing::new(base.pow(exponent)).retrieve())
}

/// N², for work on ciphertexts.
pub(super) struct Modulus(FixedMontyParams<{ U6144::LIMBS }>);

/// A residue in Montgomery form.
#[derive(Clone)]
pub(super) struct Residue(U6144);

impl Modulus {
    pub(super) fn new(square: &FixedMontyParams<{ U6144::LIMBS }>) -> Self {
        Self(*square)
    }

    fn form(&self, residue: &Residue) -> FixedMontyForm<{ U6144::LIMBS }> {
        FixedMontyForm::from_montgomery(residue.0, &self.0)
    }

    pub(super) fn import(&self, number: &U6144) -> Residue {
        Residue(FixedMontyForm::new(number, &self.0).to_montgomery())
    }

    pub(super) fn export(&self, residue: &Residue) -> U6144 {
        self.form(residue).retrieve()
    }

    pub(super) fn multiply(&self, product: &mut Residue, factor: &Residue) {
        product.0 = (self.form(product) * self.form(factor)).to_montgomery();
    }

    pub(super) fn invert(&self, residue: &Residue) -> Option<Residue> {
        Some(Residue(
            self.form(residue)
                .invert_vartime()
                .into_option()?
                .to_montgomery(),
        ))
    }
}
