//! BFV under two plaintext moduli, for integers that no one prime holds.
//!
//! Every matrix is encrypted and computed modulo each, under the same keys, which do not depend on the plaintext
//! modulus. The client joins the two residues by the Chinese remainder theorem.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Fingerprint, Progress, Result, Security};
use cipherblas_formula::element::Numbers;
use cipherblas_ir::{Key, Layout};
use cipherblas_kernels::Modulus;
use ndarray::{ArrayView2, Zip};

use super::traits::{
    Blurring, Encrypted, Encrypts, Family, Placed, Public, Secret, Value, downcast, foreign,
    own_secret,
};
use crate::scheme::Scheme;

pub struct Paired {
    pub(super) families: [Box<dyn Family>; 2],
    pub(super) moduli: [Modulus; 2],
}

#[derive(Debug)]
struct PairedValue([Value; 2]);

#[derive(Debug)]
struct PairedPublic([Arc<dyn Public>; 2]);

#[derive(Debug)]
struct PairedSecret {
    keys: [Box<dyn Secret>; 2],
    moduli: [Modulus; 2],
}

fn both<T>(mut each: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([each(0)?, each(1)?])
}

pub(crate) fn half(value: &Value, at: usize) -> &Value {
    &downcast::<PairedValue>(value).0[at]
}

pub(crate) fn joined(halves: [Value; 2]) -> Value {
    Arc::new(PairedValue(halves))
}

pub(crate) fn keys(keys: &dyn Public, at: usize) -> &dyn Public {
    let keys = (keys as &dyn Any).downcast_ref::<PairedPublic>();
    &*keys.expect("a plan's keys have its family's type").0[at]
}

impl Paired {
    pub(crate) fn of(family: &dyn Family) -> Option<&Self> {
        (family as &dyn Any).downcast_ref()
    }

    pub(crate) fn families(&self) -> [&dyn Family; 2] {
        self.families.each_ref().map(|family| &**family)
    }
}

impl fmt::Display for Paired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} and {}", self.families[0], self.moduli[1].value())
    }
}

impl Family for Paired {
    fn scheme(&self, exact: bool) -> Scheme {
        self.families[0].scheme(exact)
    }

    fn security(&self, reserved_bits: u32) -> Result<Security> {
        self.families[0].security(reserved_bits)
    }

    fn ring(&self) -> Option<(usize, u32)> {
        self.families[0].ring()
    }

    fn flooded_replies(&self, result: Placed) -> Option<u64> {
        Some(self.families[0].flooded_replies(result)? / 2)
    }

    fn has_seeds(&self) -> bool {
        self.families[0].has_seeds()
    }

    fn secret_bytes(&self) -> usize {
        self.families[0].secret_bytes()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        self.families[0].public_bytes(keys)
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let (secret, name) = self.families[0].generate()?;
        Ok((self.secret_from(&*secret, name)?, name))
    }

    fn public_keys(
        &self,
        secret: &dyn Secret,
        keys: &[Key],
        progress: &Progress,
    ) -> Result<Arc<dyn Public>> {
        let first = self.families[0].public_keys(
            &*own_secret::<PairedSecret>(secret).keys[0],
            keys,
            progress,
        )?;
        let second = self.families[1].load_public(keys, first.fingerprint(), &first.to_bytes())?;
        Ok(Arc::new(PairedPublic([first, second])))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        let keys = both(|at| self.families[at].load_secret(name, bytes))?;
        Ok(Box::new(PairedSecret {
            keys,
            moduli: self.moduli,
        }))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(PairedPublic(both(|at| {
            self.families[at].load_public(keys, name, bytes)
        })?)))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let (blocks, bytes) = self.families[0].blocks(matrix)?;
        Ok((2 * blocks, 2 * bytes))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        both(|at| self.families[at].load_matrix(matrix, key, next_block)).map(joined)
    }
}

impl Encrypted for PairedValue {
    fn key(&self) -> Fingerprint {
        self.0[0].key()
    }

    fn is_seeded(&self) -> bool {
        self.0[0].is_seeded()
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.0.iter().flat_map(|half| half.blocks()).collect()
    }
}

impl Encrypts for PairedPublic {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        both(|at| self.0[at].encrypt(layout, values, progress)).map(joined)
    }
}

impl Public for PairedPublic {
    fn fingerprint(&self) -> Fingerprint {
        self.0[0].fingerprint()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0[0].to_bytes()
    }
}

impl Encrypts for PairedSecret {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        both(|at| self.keys[at].encrypt(layout, values, progress)).map(joined)
    }
}

impl Secret for PairedSecret {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.keys[0].write(sink)
    }

    /// Integers that `i64` cannot hold, which only fixed point has, come as the nearest floats.
    fn decrypt(
        &self,
        layout: &Layout,
        value: &Value,
        _: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers> {
        let residues = both(|at| self.keys[at].decrypt(layout, half(value, at), None, progress))?;
        let [Numbers::Exact(first), Numbers::Exact(second)] = residues else {
            return Err(foreign());
        };
        let [larger, smaller] = self.moduli;
        let inverse = smaller.invert(larger.value());
        let integers = Zip::from(&first)
            .and(&second)
            .map_collect(|&first, &second| {
                let difference = (second - first).rem_euclid(smaller.value() as i64) as u64;
                let multiple = smaller.centre(smaller.mul(difference, inverse));
                i128::from(first) + multiple as i128 * i128::from(larger.value())
            });
        Ok(
            if integers
                .iter()
                .all(|&integer| i64::try_from(integer).is_ok())
            {
                Numbers::Exact(integers.mapv(|integer| integer as i64))
            } else {
                Numbers::Approximate(integers.mapv(|integer| integer as f64))
            },
        )
    }
}
