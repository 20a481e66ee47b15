//! One set of parameters for the real ring.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Result, Security};
use cipherblas_ir::{Key, Parameters};
use cipherblas_rlwe::real::{self, Ring};
use cipherblas_rlwe::security_of;
use cipherblas_rlwe::slots::Params;

use super::keys::{Keys, key_bytes};
use super::matrix::{Arrangement, Matrix};
use crate::family::traits::{Family, Placed, Public, Secret, Value, foreign, own_secret};
use crate::scheme::Scheme;

pub struct Real(pub Ring);

/// Looks the parameters up in the security table.
pub fn ring_of(parameters: &Parameters) -> Result<Ring> {
    let Parameters::Real {
        degree,
        chain,
        special,
    } = parameters
    else {
        return Err(foreign());
    };
    Ring::new(Params::with_primes(
        *degree,
        chain,
        special,
        Security::default(),
    )?)
}

impl Real {
    /// The ring of a plan whose ops were checked to work in one.
    pub(crate) fn ring_in(family: &dyn Family) -> &Ring {
        &(family as &dyn Any)
            .downcast_ref::<Self>()
            .expect("the ops were checked against the parameters")
            .0
    }
}

impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.0.params();
        write!(
            f,
            "N = {} with real slots, {} primes of {} bits in all",
            params.degree(),
            self.0.limbs() + params.special().len(),
            params.log_q()
        )
    }
}

impl Family for Real {
    fn scheme(&self, _: bool) -> Scheme {
        Scheme::Ckks
    }

    fn security(&self, reserved_bits: u32) -> Result<Security> {
        security_of(self.0.degree(), self.0.params().log_q() + reserved_bits)
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.0.degree(), self.0.params().log_q()))
    }

    fn flooded_replies(&self, _: Placed) -> Option<u64> {
        None
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.0.degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        keys.iter()
            .map(|&key| Ok(key_bytes(&self.0, key)? as u64))
            .sum()
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let secret = real::Secret::generate(&self.0, &mut Entropy::from_os()?);
        let name = secret.name();
        Ok((Box::new(secret), name))
    }

    fn public_keys(&self, secret: &dyn Secret, keys: &[Key]) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(Keys::generate(own_secret(secret), keys)?))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        Ok(Box::new(real::Secret::from_bytes(&self.0, name, bytes)?))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(Keys::read(&self.0, keys, name, bytes)?))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let arrangement = Arrangement::new(&self.0, matrix)?;
        let groups = arrangement.groups() as u64;
        let of_values = arrangement.geometry.ciphertexts(matrix.shape[1]);
        let of_witnesses: u64 = (of_values..arrangement.group_len())
            .map(|place| arrangement.bytes(&self.0, place))
            .sum();
        Ok((
            groups * arrangement.group_len() as u64,
            groups * (of_values as u64 * arrangement.bytes(&self.0, 0) + of_witnesses),
        ))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(&self.0, matrix)?;
        let block = |number: usize| {
            let bytes = arrangement.bytes(&self.0, number % arrangement.group_len());
            Some(next_block(bytes)?)
                .filter(|block| block.len() as u64 == bytes)
                .ok_or_else(|| Error::malformed("a ciphertext has the wrong length"))
        };
        let blocks = (0..arrangement.groups() * arrangement.group_len())
            .map(block)
            .collect::<Result<_>>()?;
        Ok(Arc::new(Matrix {
            key,
            arrangement,
            blocks,
        }))
    }
}
