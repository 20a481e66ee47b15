//! The secret key in the real ring, with encryption and decryption.

use std::sync::Arc;

use cipherblas_base::{Entropy, Progress, Result, Seed, parallel};
use cipherblas_formula::element::Numbers;
use cipherblas_ir::Layout;
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::levelled;
use cipherblas_rlwe::slots::SecretKey;
use ndarray::{Array2, ArrayView2};
use zeroize::Zeroizing;

use super::matrix::{Arrangement, Matrix};
use crate::family::traits::{Blurring, Encrypts, Placed, Secret, Value, downcast};
use crate::verdict::{Confinement, Test, Verdict, verdicts};

#[derive(Debug)]
pub(super) struct RealSecret {
    pub(super) real: levelled::Secret,
    /// If the plan reads kept data, the secret of that. The other is derived from it, and only this one is stored.
    pub(super) origin: Option<SecretKey>,
}

impl Encrypts for RealSecret {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(
            self.real.ring(),
            Placed {
                layout,
                shape: values.dim().into(),
                seeded: true,
            },
        )?;
        let encrypt = |limbs, slots: &[f64], sizes, entropy: &mut Entropy| {
            self.real.encrypt(limbs, slots, sizes, entropy)
        };
        Ok(Arc::new(Matrix::encrypt(
            self.real.name(),
            arrangement,
            values,
            progress,
            encrypt,
        )?))
    }
}

/// The slots of ciphertext `number` of a `reply`. It gets its own part of any `blur`.
fn slots(
    secret: &levelled::Secret,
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

impl Secret for RealSecret {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(
            &self
                .origin
                .as_ref()
                .map_or_else(|| self.real.to_bytes(), SecretKey::to_bytes),
        )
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
            let numbers = (0..arrangement.value_ciphertexts())
                .map(|place| group * arrangement.group_len() + place);
            let all = parallel::try_map(numbers, |number| {
                slots(&self.real, reply, number, blur.clone())
            })?;
            for row in 0..arrangement.rows_in(group) {
                for (entry, value) in values
                    .row_mut(group * geometry.rows() + row)
                    .iter_mut()
                    .enumerate()
                {
                    let position = arrangement.placement.position(entry);
                    *value = all[position / geometry.columns]
                        [row * geometry.columns + position % geometry.columns];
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
                    &self.real,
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
