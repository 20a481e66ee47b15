//! What the keys do: encrypting and decrypting matrices, tile by tile.

use std::any::Any;

use cipherblas_base::parallel;
use cipherblas_base::{Fingerprint, Progress, Result};
use cipherblas_formula::element::Numbers;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Plaintext, PublicKey, SecretKey};
use cipherblas_rlwe_matmul::blas::primes::Rgsw;
use ndarray::{Array2, ArrayView2, Axis};

use super::arrangement::Arrangement;
use super::grid::{Encoding, Grid};
use super::matrix::SlotMatrix;
use crate::family::traits::{Blurring, Encrypts, Public, Secret, Value, downcast, lines_as_rows};
use cipherblas_ir::Layout;

/// A key that encrypts, as a matrix's file needs to know it.
struct Sender<'a> {
    engine: &'a Engine,
    key: Fingerprint,
    seeded: bool,
}

/// `block` encrypts the entries of one block of one copy.
fn encrypt(
    sender: Sender,
    layout: &Layout,
    values: ArrayView2<f64>,
    progress: &Progress,
    block: impl Fn(&Grid, ArrayView2<f64>, &mut Entropy) -> Result<Vec<Ciphertext>> + Sync,
) -> Result<Value> {
    let lines = lines_as_rows(layout.packing(), values);
    let shape = lines.dim().into();
    let arrangement = Arrangement::new(sender.engine, layout, sender.seeded)?;
    arrangement.count(sender.engine.params().degree(), shape)?;
    SlotMatrix::from_blocks(arrangement, sender.key, shape, progress, |copy, at| {
        block(copy, copy.block(lines, at), &mut Entropy::from_os()?)
    })
}

/// On the current rayon pool.
fn encrypt_each(
    plain: Vec<Plaintext>,
    entropy: &mut Entropy,
    encrypt: impl Fn(&Plaintext, &mut Entropy) -> Result<Ciphertext> + Sync,
) -> Result<Vec<Ciphertext>> {
    let tasks = plain.into_iter().map(|plain| (plain, entropy.split()));
    parallel::try_map(tasks, |(plain, mut entropy)| encrypt(&plain, &mut entropy))
}

impl Encrypts for SecretKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let sender = Sender {
            engine: self.engine(),
            key: self.fingerprint(),
            seeded: true,
        };
        encrypt(sender, layout, values, progress, |copy, block, entropy| {
            let Encoding::Rgsw { level, transposed } = copy.encoding else {
                let plain = copy.encode(self.engine(), block, copy.scale)?;
                return encrypt_each(plain, entropy, |plain, entropy| {
                    self.encrypt(plain, entropy)
                });
            };
            let block = if transposed { block.t() } else { block.view() };
            Ok(Rgsw::encrypt(self, block, copy.scale, level, entropy)?.into_ciphertexts())
        })
    }
}

impl Secret for SecretKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes())
    }

    fn decrypt(
        &self,
        layout: &Layout,
        value: &Value,
        blur: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers> {
        let blur = blur.map(|blur| Blur::new(blur.width, blur.seed));
        let (matrix, packing): (&SlotMatrix, _) = (downcast(value), layout.packing());
        let copy = &matrix.arrangement.copies[0];
        let mut values = Array2::zeros(packing.lines(matrix.lines));
        let mut vectors = lines_as_rows(packing, values.view_mut());
        let groups = vectors.axis_chunks_iter_mut(Axis(0), copy.span[0]);
        progress.expect(groups.len());
        parallel::try_for_each(groups.enumerate(), |(index, mut group)| {
            let parts = group.axis_chunks_iter_mut(Axis(1), copy.span[1]);
            parallel::try_for_each(parts.enumerate(), |(at, mut part)| {
                let decrypt = |own| {
                    let ciphertext = matrix.block(self.engine(), [index, at, own])?;
                    let blur = blur
                        .as_ref()
                        .map(|blur| blur.part(index).part(at).part(own));
                    self.decrypt_blurred(&ciphertext, blur.as_ref())
                };
                let plain = parallel::try_map(0..copy.each, decrypt)?;
                plain
                    .iter()
                    .enumerate()
                    .try_for_each(|plain| copy.decode(plain, part.view_mut()))
            })?;
            progress.advance(1)
        })?;
        Ok(if layout.is_exact() {
            Numbers::Exact(values.mapv(|value| value.round() as i64).into_dyn())
        } else {
            Numbers::Approximate(values.into_dyn())
        })
    }
}

#[derive(Debug)]
pub struct Bundle {
    pub engine: Engine,
    pub encryption: Option<PublicKey>,
    pub evaluation: EvaluationKeys,
}

impl Bundle {
    /// The keys of a plan on slots.
    pub fn of(keys: &dyn Public) -> &Self {
        (keys as &dyn Any)
            .downcast_ref()
            .expect("a plan's keys have its family's type")
    }
}

impl Encrypts for Bundle {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let public = self.encryption.as_ref().expect("an encryptor has a key");
        let sender = Sender {
            engine: &self.engine,
            key: self.fingerprint(),
            seeded: false,
        };
        encrypt(sender, layout, values, progress, |copy, block, entropy| {
            let plain = copy.encode(&self.engine, block, copy.scale)?;
            encrypt_each(plain, entropy, |plain, entropy| {
                public.encrypt(plain, entropy)
            })
        })
    }
}

impl Public for Bundle {
    fn fingerprint(&self) -> Fingerprint {
        self.evaluation.fingerprint()
    }

    fn to_bytes(&self) -> Vec<u8> {
        [
            self.encryption
                .as_ref()
                .map(PublicKey::to_bytes)
                .unwrap_or_default(),
            self.evaluation.to_bytes(),
        ]
        .concat()
    }
}
