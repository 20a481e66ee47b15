//! The family of CKKS and BFV modulo primes.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Fingerprint, Progress, Result, Security, limits};
use cipherblas_rlwe::slots::{Engine, EvaluationKeys, KeyList, PublicKey, SecretKey};
use cipherblas_rlwe::{Entropy, security_of};

use super::arrangement::Arrangement;
use super::keys::Bundle;
use super::matrix::SlotMatrix;
use crate::family::traits::{Family, Placed, Public, Secret, Value, own_secret};
use crate::scheme::Scheme;
use cipherblas_ir::Key;

pub struct Slots(pub Engine);

impl Slots {
    /// The engine of a plan whose ops were checked to work modulo primes.
    pub(crate) fn engine_of(family: &dyn Family) -> &Engine {
        let slots = (family as &dyn Any).downcast_ref::<Self>();
        &slots
            .expect("the ops were checked against the parameters")
            .0
    }

    fn key_list(&self, keys: &[Key]) -> Result<KeyList> {
        let maps = keys.iter().filter_map(|key| match *key {
            Key::Automorphism(exponent) => Some(self.0.hypercube().automorphism(exponent)),
            Key::Encryption | Key::Relinearisation | Key::Levelled { .. } => None,
        });
        let list = KeyList::new(maps.collect::<Result<Vec<_>>>()?);
        Ok(if keys.contains(&Key::Relinearisation) {
            list.with_relinearisation()
        } else {
            list
        })
    }

    fn encryption_key_bytes(&self, keys: &[Key]) -> usize {
        if keys.contains(&Key::Encryption) {
            PublicKey::size(self.0.params())
        } else {
            0
        }
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.0.params();
        let bits = |primes: Vec<u64>| {
            primes
                .iter()
                .map(|prime| (prime.ilog2() + 1).to_string())
                .collect::<Vec<_>>()
        };
        write!(
            f,
            "N = {}, primes of {} bits",
            params.degree(),
            bits([params.chain(), params.special()].concat()).join(" + ")
        )?;
        self.0
            .plain_modulus()
            .map_or(Ok(()), |prime| write!(f, ", p = {prime}"))
    }
}

impl Family for Slots {
    fn scheme(&self, exact: bool) -> Scheme {
        if exact { Scheme::Bfv } else { Scheme::Ckks }
    }

    fn security(&self, reserved_bits: u32) -> Result<Security> {
        let params = self.0.params();
        security_of(params.degree(), params.log_q() + reserved_bits)
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.0.params().degree(), self.0.params().log_q()))
    }

    fn flooded_replies(&self, result: Placed) -> Option<u64> {
        let (ciphertexts, _) = self.blocks(result).expect("a plan's result has been sized");
        Some(limits::ENTRIES / (ciphertexts * self.0.params().degree() as u64))
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.0.params().degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        Ok((self.encryption_key_bytes(keys) + self.key_list(keys)?.bytes(self.0.params())) as u64)
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let secret = SecretKey::generate(&self.0, &mut Entropy::from_os()?);
        let name = secret.fingerprint();
        Ok((Box::new(secret), name))
    }

    fn public_keys(
        &self,
        secret: &dyn Secret,
        keys: &[Key],
        _: &Progress,
    ) -> Result<Arc<dyn Public>> {
        let secret = own_secret::<SecretKey>(secret);
        let mut entropy = Entropy::from_os()?;
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| secret.public_key(&mut entropy));
        let evaluation = secret.evaluation_keys(&self.key_list(keys)?, &mut entropy)?;
        let bundle = Bundle {
            engine: self.0.clone(),
            encryption: encryption.transpose()?,
            evaluation,
        };
        Ok(Arc::new(bundle))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        Ok(Box::new(SecretKey::from_bytes_unchecked(
            &self.0, name, bytes,
        )?))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        let (first, rest) = bytes.split_at(self.encryption_key_bytes(keys).min(bytes.len()));
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| PublicKey::from_bytes_unchecked(&self.0, name, first));
        let evaluation =
            EvaluationKeys::from_bytes_unchecked(&self.0, name, &self.key_list(keys)?, rest)?;
        Ok(Arc::new(Bundle {
            engine: self.0.clone(),
            encryption: encryption.transpose()?,
            evaluation,
        }))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let arrangement = Arrangement::new(&self.0, matrix.layout, matrix.seeded)?;
        let params = self.0.params();
        let count =
            arrangement.count(params.degree(), matrix.layout.packing().lines(matrix.shape))?;
        Ok((
            count,
            count * arrangement.format.bytes(params, arrangement.level)? as u64,
        ))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(&self.0, matrix.layout, matrix.seeded)?;
        let params = self.0.params();
        let (count, bytes) = self.blocks(matrix)?;
        let block = |_| {
            let block = next_block(bytes / count)?;
            arrangement
                .format
                .check(params, arrangement.level, &block)
                .map(|()| block)
        };
        let blocks = (0..count).map(block).collect::<Result<_>>()?;
        let lines = matrix.layout.packing().lines(matrix.shape);
        Ok(Arc::new(SlotMatrix {
            key,
            arrangement,
            lines,
            blocks,
        }))
    }
}
