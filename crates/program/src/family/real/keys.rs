//! The public keys in the real ring.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, parallel};
use cipherblas_ir::{Key, Layout, Purpose};
use cipherblas_rlwe::levelled::{
    self, ConversionKey, Format, RaisingKey, Ring, Switch, SwitchingKey, ZeroKey,
};
use ndarray::ArrayView2;

use super::matrix::{Arrangement, Matrix};
use super::secret::RealSecret;
use crate::family::traits::{Encrypts, Placed, Public, Value, foreign};

#[derive(Debug)]
pub struct Keys {
    pub(crate) ring: Ring,
    name: Fingerprint,
    all: BTreeMap<Key, Own>,
}

#[derive(Debug)]
enum Own {
    Zero(ZeroKey),
    Switching(SwitchingKey),
    Raising(Box<RaisingKey>),
    Conversion(Box<ConversionKey>),
}

/// The purpose of a `key`, and its limbs. That for senders is one for refreshing, under all primes.
fn levelled(ring: &Ring, key: Key) -> Result<(Purpose, usize)> {
    match key {
        Key::Encryption => Ok((Purpose::Refreshing, ring.limbs())),
        Key::Levelled { purpose, limbs } => Ok((purpose, limbs)),
        Key::Automorphism(_) | Key::Relinearisation => Err(foreign()),
    }
}

pub(super) fn key_bytes(ring: &Ring, key: Key) -> Result<usize> {
    let (purpose, limbs) = levelled(ring, key)?;
    Ok(match purpose {
        Purpose::Refreshing => ring.ciphertext_bytes(limbs, Format::Seeded),
        Purpose::Relinearisation | Purpose::Rotation(_) => SwitchingKey::bytes(ring, limbs),
        Purpose::Raising => RaisingKey::bytes(ring, limbs),
        Purpose::Conversion => ConversionKey::bytes(ring, limbs),
    })
}

pub(super) fn wrong_length() -> Error {
    Error::malformed("the public keys have the wrong length")
}

impl Own {
    fn generate(secret: &RealSecret, key: Key) -> Result<Self> {
        let real = &secret.real;
        let (purpose, limbs) = levelled(real.ring(), key)?;
        let entropy = &mut Entropy::from_os()?;
        Ok(match purpose {
            Purpose::Refreshing => Self::Zero(ZeroKey::generate(real, limbs, entropy)),
            Purpose::Relinearisation => Self::Switching(SwitchingKey::generate(
                real,
                Switch::Relinearisation,
                limbs,
                entropy,
            )),
            Purpose::Rotation(steps) => Self::Switching(SwitchingKey::generate(
                real,
                Switch::Rotation(steps),
                limbs,
                entropy,
            )),
            Purpose::Raising => Self::Raising(Box::new(RaisingKey::generate(real, limbs, entropy))),
            Purpose::Conversion => {
                let origin = secret.origin.as_ref().ok_or_else(foreign)?;
                Self::Conversion(Box::new(ConversionKey::generate(
                    origin, real, limbs, entropy,
                )))
            }
        })
    }

    fn read(ring: &Ring, key: Key, bytes: &[u8]) -> Result<Self> {
        let (purpose, limbs) = levelled(ring, key)?;
        Ok(match purpose {
            Purpose::Refreshing => Self::Zero(ZeroKey::read(ring, limbs, bytes)?),
            Purpose::Relinearisation => Self::Switching(SwitchingKey::read(
                ring,
                Switch::Relinearisation,
                limbs,
                bytes,
            )?),
            Purpose::Rotation(steps) => Self::Switching(SwitchingKey::read(
                ring,
                Switch::Rotation(steps),
                limbs,
                bytes,
            )?),
            Purpose::Raising => Self::Raising(Box::new(RaisingKey::read(ring, limbs, bytes)?)),
            Purpose::Conversion => {
                Self::Conversion(Box::new(ConversionKey::read(ring, limbs, bytes)?))
            }
        })
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Zero(key) => bytes.extend(key.as_bytes()),
            Self::Switching(key) => key.write(bytes),
            Self::Raising(key) => key.write(bytes),
            Self::Conversion(key) => key.write(bytes),
        }
    }
}

const ASKED_FOR: &str = "the checker has asked for this key";

impl Keys {
    pub(super) fn generate(secret: &RealSecret, keys: &[Key], progress: &Progress) -> Result<Self> {
        progress.expect(keys.len());
        let all = parallel::try_map(keys, |&key| {
            let own = Own::generate(secret, key)?;
            progress.advance(1)?;
            Ok((key, own))
        })?;
        Ok(Self {
            ring: secret.real.ring().clone(),
            name: secret.real.name(),
            all: all.into_iter().collect(),
        })
    }

    /// Reads a block for each key, and holds only one block for each thread.
    pub(super) fn read(
        ring: &Ring,
        keys: &[Key],
        name: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        if keys.is_empty() {
            next_block(0)?;
        }
        let mut all = BTreeMap::new();
        for batch in keys.chunks(parallel::threads()) {
            let mut blocks = Vec::new();
            for &key in batch {
                let len = key_bytes(ring, key)?;
                let block = next_block(len as u64)?;
                if block.len() != len {
                    return Err(wrong_length());
                }
                blocks.push((key, block));
            }
            all.extend(parallel::try_map(blocks, |(key, block)| {
                Ok((key, Own::read(ring, key, &block)?))
            })?);
        }
        Ok(Self {
            ring: ring.clone(),
            name,
            all,
        })
    }

    /// Those of a plan whose ops were checked to work in the real ring.
    pub(crate) fn of(keys: &dyn Public) -> &Self {
        (keys as &dyn Any)
            .downcast_ref()
            .expect("the ops were checked against the parameters")
    }

    fn get(&self, purpose: Purpose) -> &Own {
        let mut from = self.all.range(Key::Levelled { purpose, limbs: 0 }..);
        from.next().expect(ASKED_FOR).1
    }

    pub(crate) fn refreshing(&self) -> &ZeroKey {
        let Own::Zero(key) = self.get(Purpose::Refreshing) else {
            unreachable!("{ASKED_FOR}")
        };
        key
    }

    pub(crate) fn conversion(&self) -> &ConversionKey {
        let Own::Conversion(key) = self.get(Purpose::Conversion) else {
            unreachable!("{ASKED_FOR}")
        };
        key
    }
}

impl levelled::Keys for Keys {
    fn ring(&self) -> &Ring {
        &self.ring
    }

    fn switching(&self, switch: Switch) -> &SwitchingKey {
        let purpose = match switch {
            Switch::Rotation(steps) => Purpose::Rotation(steps),
            Switch::Relinearisation => Purpose::Relinearisation,
            Switch::Conjugation => unreachable!("real slots are their own conjugates"),
        };
        let Own::Switching(key) = self.get(purpose) else {
            unreachable!("{ASKED_FOR}")
        };
        key
    }

    fn raising(&self) -> &RaisingKey {
        let Own::Raising(key) = self.get(Purpose::Raising) else {
            unreachable!("{ASKED_FOR}")
        };
        key
    }
}

impl Public for Keys {
    fn fingerprint(&self) -> Fingerprint {
        self.name
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.all.values().for_each(|key| key.write(&mut bytes));
        bytes
    }

    fn write_blocks(&self, sink: &mut dyn FnMut(&[u8], bool) -> Result<()>) -> Result<()> {
        // A file ends with a block, even if it has no key.
        if self.all.is_empty() {
            return sink(&[], true);
        }
        let mut block = Vec::new();
        for (number, key) in (1..).zip(self.all.values()) {
            block.clear();
            key.write(&mut block);
            sink(&block, number == self.all.len())?;
        }
        Ok(())
    }
}

impl Encrypts for Keys {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let Some(Own::Zero(key)) = self.all.get(&Key::Encryption) else {
            return Err(foreign());
        };
        let arrangement = Arrangement::new(
            &self.ring,
            Placed {
                layout,
                shape: values.dim().into(),
                seeded: false,
            },
        )?;
        let encrypt = |limbs, slots: &[f64], sizes, entropy: &mut Entropy| {
            key.encrypt(limbs, slots, sizes, entropy)
        };
        Ok(Arc::new(Matrix::encrypt(
            self.name,
            arrangement,
            values,
            progress,
            encrypt,
        )?))
    }
}
