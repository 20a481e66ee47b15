//! Products of ciphertexts in crypto-bigint. `arithmetic_gmp.rs` is its twin on GMP.

use crypto_bigint::U6144;
use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};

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
