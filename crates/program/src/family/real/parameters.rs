//! One set of parameters for the real ring.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Security};
use cipherblas_ir::{Key, Parameters};
use cipherblas_rlwe::levelled::{self, Ring, Slots};
use cipherblas_rlwe::security_of;
use cipherblas_rlwe::slots::{Engine, Params, SecretKey};

use super::keys::{Keys, key_bytes, wrong_length};
use super::matrix::{Arrangement, Matrix};
use super::secret::RealSecret;
use crate::family::slots;
use crate::family::traits::{Family, Placed, Public, Secret, Value, foreign, own_secret};
use crate::scheme::Scheme;

pub struct Real {
    pub(crate) ring: Ring,
    /// That of the kept data which its plan reads.
    pub(crate) kept_engine: Option<Engine>,
}

/// Checks the primes. A plan then looks them up in the [security](Family::security) table.
pub fn ring_of(parameters: &Parameters) -> Result<Ring> {
    let Parameters::Real {
        degree,
        chain,
        special,
        ..
    } = parameters
    else {
        return Err(foreign());
    };
    Ring::new(
        Params::insecure_with_primes(*degree, chain, special)?,
        Slots::Real,
    )
}

impl Real {
    pub fn new(parameters: &Parameters) -> Result<Self> {
        let of_kept_data = Some(parameters.of_kept_data()).filter(|own| own != parameters);
        let kept_engine = of_kept_data.map(|own| slots::Ring::of(&own)?.engine());
        Ok(Self {
            ring: ring_of(parameters)?,
            kept_engine: kept_engine.transpose()?,
        })
    }

    /// The family of a plan whose ops were checked to work in the real ring.
    pub(crate) fn of(family: &dyn Family) -> &Self {
        (family as &dyn Any)
            .downcast_ref()
            .expect("the ops were checked against the parameters")
    }
}

impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.ring.params();
        write!(
            f,
            "N = {} with real slots, {} primes of {} bits in all",
            params.degree(),
            self.ring.limbs() + params.special().len(),
            params.log_q()
        )
    }
}

impl Family for Real {
    fn scheme(&self, _: bool) -> Scheme {
        Scheme::Ckks
    }

    fn security(&self, reserved_bits: u32) -> Result<Security> {
        security_of(
            self.ring.degree(),
            self.ring.params().log_q() + reserved_bits,
        )
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.ring.degree(), self.ring.params().log_q()))
    }

    fn flooded_replies(&self, _: Placed) -> Option<u64> {
        None
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.ring.degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        keys.iter()
            .map(|&key| Ok(key_bytes(&self.ring, key)? as u64))
            .sum()
    }

    fn streams_keys(&self) -> bool {
        true
    }

    fn key_blocks(&self, keys: &[Key]) -> Result<Vec<u64>> {
        if keys.is_empty() {
            return Ok(vec![0]);
        }
        keys.iter().map(|&key| self.public_bytes(&[key])).collect()
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let real = levelled::Secret::generate(&self.ring, &mut Entropy::from_os()?);
        let name = real.name();
        Ok((Box::new(RealSecret { real, origin: None }), name))
    }

    fn public_keys(
        &self,
        secret: &dyn Secret,
        keys: &[Key],
        progress: &Progress,
    ) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(Keys::generate(
            own_secret(secret),
            keys,
            progress,
        )?))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        let origin = self
            .kept_engine
            .as_ref()
            .map(|engine| SecretKey::from_bytes_unchecked(engine, name, bytes))
            .transpose()?;
        let real = match &origin {
            Some(origin) => levelled::Secret::derived(&self.ring, origin),
            None => levelled::Secret::from_bytes(&self.ring, name, bytes)?,
        };
        Ok(Box::new(RealSecret { real, origin }))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        mut bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        if bytes.len() as u64 != self.public_bytes(keys)? {
            return Err(wrong_length());
        }
        self.read_public(keys, name, &mut |len| {
            let block = bytes.split_off(..len as usize).ok_or_else(wrong_length)?;
            Ok(block.to_vec())
        })
    }

    fn read_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(Keys::read(&self.ring, keys, name, next_block)?))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let arrangement = Arrangement::new(&self.ring, matrix)?;
        let groups = arrangement.groups() as u64;
        let of_values = arrangement.value_ciphertexts();
        let of_witnesses: u64 = (of_values..arrangement.group_len())
            .map(|place| arrangement.bytes(&self.ring, place))
            .sum();
        Ok((
            groups * arrangement.group_len() as u64,
            groups * (of_values as u64 * arrangement.bytes(&self.ring, 0) + of_witnesses),
        ))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(&self.ring, matrix)?;
        let block = |number: usize| {
            let bytes = arrangement.bytes(&self.ring, number % arrangement.group_len());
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
