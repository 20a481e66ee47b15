//! Paillier's ciphertexts as a group. Adding values is multiplying modulo N², so subtracting
//! needs an inverse, which costs as much as dozens of products. We keep a denominator instead,
//! and divide by all of them at the end with one inversion.

use cipherblas_base::Result;
use cipherblas_cussen::Group;
use crypto_bigint::U6144;
use crypto_bigint::modular::FixedMontyParams;

use super::arithmetic::{Modulus, Residue};
use crate::{CiphertextGroup, group};

pub(super) struct Fractions(Modulus);

/// `None` stands for 1, and costs no product.
#[derive(Clone, Default)]
pub(super) struct Fraction {
    numerator: Option<Residue>,
    denominator: Option<Residue>,
}

impl Fractions {
    pub(super) fn new(square: &FixedMontyParams<{ U6144::LIMBS }>) -> Self {
        Self(Modulus::new(square))
    }

    fn multiply(&self, product: &mut Option<Residue>, factor: &Option<Residue>) {
        match (product.as_mut(), factor) {
            (Some(product), Some(factor)) => self.0.multiply(product, factor),
            (None, _) => product.clone_from(factor),
            (_, None) => {}
        }
    }
}

impl Group for Fractions {
    type Element = Fraction;
    type Addend = Fraction;

    fn zero(&self) -> Fraction {
        Fraction::default()
    }

    fn prepare(&self, element: &Fraction) -> Fraction {
        element.clone()
    }

    fn add(&self, sum: &mut Fraction, addend: &Fraction) {
        self.multiply(&mut sum.numerator, &addend.numerator);
        self.multiply(&mut sum.denominator, &addend.denominator);
    }

    fn subtract(&self, sum: &mut Fraction, addend: &Fraction) {
        self.multiply(&mut sum.numerator, &addend.denominator);
        self.multiply(&mut sum.denominator, &addend.numerator);
    }

    fn negate(&self, element: &mut Fraction) {
        std::mem::swap(&mut element.numerator, &mut element.denominator);
    }
}

impl CiphertextGroup for Fractions {
    const STRIP_BYTES: usize = U6144::BYTES;

    fn decode(&self, strip: &[u8]) -> Result<Fraction> {
        if strip.len() != Self::STRIP_BYTES {
            return Err(group::invalid());
        }
        Ok(Fraction {
            numerator: Some(self.0.import(&U6144::from_le_slice(strip))),
            denominator: None,
        })
    }

    /// Montgomery's trick: a numerator times all earlier denominators, divided by those and its own.
    fn encode(&self, elements: &[Fraction]) -> Result<Vec<u8>> {
        let mut all = None;
        let mut numerators = Vec::with_capacity(elements.len());
        for Fraction {
            numerator,
            denominator,
        } in elements
        {
            let mut scaled = numerator.clone();
            self.multiply(&mut scaled, &all);
            self.multiply(&mut all, denominator);
            numerators.push(scaled);
        }
        let mut inverse = all
            .map(|all| self.0.invert(&all).ok_or_else(group::invalid))
            .transpose()?;
        let mut bytes = vec![0; elements.len() * Self::STRIP_BYTES];
        let outputs = bytes
            .chunks_mut(Self::STRIP_BYTES)
            .zip(numerators)
            .zip(elements);
        for ((strip, mut quotient), element) in outputs.rev() {
            self.multiply(&mut quotient, &inverse);
            self.multiply(&mut inverse, &element.denominator);
            strip.copy_from_slice(
                &quotient
                    .map_or(U6144::ONE, |residue| self.0.export(&residue))
                    .to_le_bytes(),
            );
        }
        Ok(bytes)
    }
}
