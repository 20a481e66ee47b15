//! The secret key and the public keys in the real ring, with encryption and decryption.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Seed, parallel};
use cipherblas_formula::element::Numbers;
use cipherblas_ir::{Key, Layout, Purpose};
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::real::{self, Format, Ring, SwitchingKey, ZeroKey};
use ndarray::{Array2, ArrayView2};
use zeroize::Zeroizing;

use super::matrix::{Arrangement, Matrix};
use crate::family::traits::{Blurring, Encrypts, Placed, Public, Secret, Value, downcast, foreign};
use crate::verdict::{Confinement, Test, Verdict, verdicts};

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
}

/// The purpose of a `key`, and its limbs. That for senders is one for refreshing, under all primes.
fn levelled(ring: &Ring, key: Key) -> Result<(Purpose, usize)> {
    match key {
        Key::Encryption => Ok((Purpose::Refreshing, ring.limbs())),
        Key::Levelled { purpose, limbs } => Ok((purpose, limbs)),
        Key::Automorphism(_) | Key::Relinearisation => Err(foreign()),
    }
}

fn steps(purpose: Purpose) -> Option<usize> {
    if let Purpose::Rotation(steps) = purpose {
        Some(steps)
    } else {
        None
    }
}

pub(super) fn key_bytes(ring: &Ring, key: Key) -> Result<usize> {
    Ok(match levelled(ring, key)? {
        (Purpose::Refreshing, limbs) => ring.ciphertext_bytes(limbs, Format::Seeded),
        (_, limbs) => SwitchingKey::bytes(ring, limbs),
    })
}

impl Keys {
    pub(super) fn generate(secret: &real::Secret, keys: &[Key]) -> Result<Self> {
        let generate = |&key: &Key| {
            let entropy = &mut Entropy::from_os()?;
            Ok((
                key,
                match levelled(secret.ring(), key)? {
                    (Purpose::Refreshing, limbs) => {
                        Own::Zero(ZeroKey::generate(secret, limbs, entropy))
                    }
                    (purpose, limbs) => Own::Switching(SwitchingKey::generate(
                        secret,
                        steps(purpose),
                        limbs,
                        entropy,
                    )),
                },
            ))
        };
        Ok(Self {
            ring: secret.ring().clone(),
            name: secret.name(),
            all: parallel::try_map(keys, generate)?.into_iter().collect(),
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
        let read = |(key, bytes): (Key, &[u8])| {
            Ok((
                key,
                match levelled(ring, key)? {
                    (Purpose::Refreshing, limbs) => Own::Zero(ZeroKey::read(ring, limbs, bytes)?),
                    (purpose, limbs) => {
                        Own::Switching(SwitchingKey::read(ring, steps(purpose), limbs, bytes)?)
                    }
                },
            ))
        };
        Ok(Self {
            ring: ring.clone(),
            name,
            all: parallel::try_map(stored, read)?.into_iter().collect(),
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
        from.next().expect("the checker has asked for this key").1
    }

    pub(crate) fn switching(&self, purpose: Purpose) -> &SwitchingKey {
        match self.get(purpose) {
            Own::Switching(key) => key,
            Own::Zero(_) => unreachable!("only the key for refreshing switches nothing"),
        }
    }

    pub(crate) fn refreshing(&self) -> &ZeroKey {
        match self.get(Purpose::Refreshing) {
            Own::Zero(key) => key,
            Own::Switching(_) => unreachable!("the key for refreshing switches nothing"),
        }
    }
}

impl Public for Keys {
    fn fingerprint(&self) -> Fingerprint {
        self.name
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for key in self.all.values() {
            match key {
                Own::Zero(key) => bytes.extend(key.as_bytes()),
                Own::Switching(key) => key.write(&mut bytes),
            }
        }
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

impl Encrypts for real::Secret {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(
            self.ring(),
            Placed {
                layout,
                shape: values.dim().into(),
                seeded: true,
            },
        )?;
        let encrypt = |limbs, slots: &[f64], sizes, entropy: &mut Entropy| {
            self.encrypt(limbs, slots, sizes, entropy)
        };
        Ok(Arc::new(Matrix::encrypt(
            self.name(),
            arrangement,
            values,
            progress,
            encrypt,
        )?))
    }
}

/// The slots of ciphertext `number` of a `reply`. It gets its own part of any `blur`.
fn slots(
    secret: &real::Secret,
    reply: &Matrix,
    number: usize,
    blur: Option<Blur>,
) -> Result<Zeroizing<Vec<f64>>> {
    let (stored, format) = reply
        .arrangement
        .stored(number % reply.arrangement.group_len());
    let ciphertext = secret
        .ring()
        .read([stored.limbs; 2], format, &reply.blocks[number])?;
    let mut slots = secret.decrypt(&ciphertext, blur.map(|blur| blur.part(number)).as_ref());
    slots.iter_mut().for_each(|slot| *slot /= stored.scale);
    Ok(slots)
}

impl Secret for real::Secret {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes())
    }

    fn decrypt(
        &self,
        _: &Layout,
        value: &Value,
        blur: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers> {
        let reply = downcast::<Matrix>(value);
        let arrangement @ Arrangement {
            geometry, shape, ..
        } = &reply.arrangement;
        let blur = blur.map(|blur| Blur::new(blur.width, blur.seed));
        let mut values = Array2::zeros(*shape);
        progress.expect(arrangement.groups());
        for group in 0..arrangement.groups() {
            let numbers = (0..geometry.ciphertexts(shape[1]))
                .map(|place| group * arrangement.group_len() + place);
            let all =
                parallel::try_map(numbers, |number| slots(self, reply, number, blur.clone()))?;
            for row in 0..arrangement.rows_in(group) {
                for (entry, value) in values
                    .row_mut(group * geometry.rows() + row)
                    .iter_mut()
                    .enumerate()
                {
                    *value = all[entry / geometry.columns]
                        [row * geometry.columns + entry % geometry.columns];
                }
            }
            progress.advance(1)?;
        }
        Ok(Numbers::Approximate(values.into_dyn()))
    }

    fn judge(
        &self,
        value: &Value,
        tests: &[Test],
        confinement: Option<&dyn Confinement>,
        blur_seed: &Zeroizing<Seed>,
    ) -> Result<Vec<Verdict>> {
        let reply = downcast::<Matrix>(value);
        let arrangement = &reply.arrangement;
        let mut all = Vec::new();
        for group in 0..arrangement.groups() {
            let first = (group + 1) * arrangement.group_len() - tests.len();
            let witness = |(number, test): (usize, &Test)| {
                slots(
                    self,
                    reply,
                    number,
                    test.blur.map(|width| Blur::new(width, blur_seed.clone())),
                )
            };
            let witnesses = parallel::try_map((first..).zip(tests), witness)?;
            all.extend(verdicts(
                tests,
                confinement,
                &witnesses,
                arrangement.rows_in(group),
                arrangement.geometry.columns,
            ));
        }
        Ok(all)
    }
}
