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
    Raising(RaisingKey),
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
            Purpose::Raising => Self::Raising(RaisingKey::generate(real, limbs, entropy)),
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
            Purpose::Raising => Self::Raising(RaisingKey::read(ring, limbs, bytes)?),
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
    pub(super) fn generate(secret: &RealSecret, keys: &[Key]) -> Result<Self> {
        let all = parallel::try_map(keys, |&key| Ok((key, Own::generate(secret, key)?)))?;
        Ok(Self {
            ring: secret.real.ring().clone(),
            name: secret.real.name(),
            all: all.into_iter().collect(),
        })
    }

    pub(super) fn read(
        ring: &Ring,
        keys: &[Key],
        name: Fingerprint,
        mut bytes: &[u8],
    ) -> Result<Self> {
        let wrong_length = || Error::malformed("the public keys have the wrong length");
        let mut stored = Vec::new();
        for &key in keys {
            stored.push((
                key,
                bytes
                    .split_off(..key_bytes(ring, key)?)
                    .ok_or_else(wrong_length)?,
            ));
        }
        if !bytes.is_empty() {
            return Err(wrong_length());
        }
        let all = parallel::try_map(stored, |(key, bytes)| {
            Ok((key, Own::read(ring, key, bytes)?))
        })?;
        Ok(Self {
            ring: ring.clone(),
            name,
            all: all.into_iter().collect(),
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
