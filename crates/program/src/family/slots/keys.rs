//! What the keys do: encrypting and decrypting matrices, tile by tile.

use std::any::Any;

use cipherblas_base::parallel;
use cipherblas_base::{Fingerprint, Progress, Result};
use cipherblas_formula::element::Numbers;
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Plaintext, PublicKey, SecretKey};
use cipherblas_rlwe_matmul::blas::primes::{Estimate, Rgsw};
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
        let matrix: &SlotMatrix = downcast(value);
        let decrypt = |[group, at, own]: [usize; 3], ciphertext: &Ciphertext| {
            let blur = blur
                .as_ref()
                .map(|blur| blur.part(group).part(at).part(own));
            self.decrypt_blurred(ciphertext, blur.as_ref())
        };
        let values = decode(self.engine(), layout, matrix, progress, decrypt)?;
        if !layout.is_exact() {
            return Ok(Numbers::Approximate(values.into_dyn()));
        }
        let copy = &matrix.arrangement.copies[0];
        let mut integers = values.mapv(|value| value.round() as i64);
        if has_wide_integers(self.engine(), copy) {
            // Floats have the leading bits of each integer. With those taken away, they have the rest too.
            let leading = integers.mapv(|integer| -(integer as f64));
            let rest = decode(
                self.engine(),
                layout,
                matrix,
                progress,
                |[group, at, _], ciphertext| {
                    let negated = copy.encode(
                        self.engine(),
                        copy.block(leading.view(), (group, at)),
                        copy.scale,
                    )?;
                    self.decrypt_unchecked(&ciphertext.add_plain(&negated[0])?)
                },
            )?;
            integers.zip_mut_with(&rest, |integer, rest| {
                *integer = integer.wrapping_add(rest.round() as i64)
            });
        }
        Ok(Numbers::Exact(integers.into_dyn()))
    }
}

/// Whether the coefficients of an exact result may hold integers that one `f64` does not decode. Their scale is
/// then a power of two.
fn has_wide_integers(engine: &Engine, copy: &Grid) -> bool {
    let modulus: f64 = engine
        .params()
        .chain()
        .into_iter()
        .map(|prime| prime as f64)
        .product();
    matches!(copy.encoding, Encoding::Powers(_))
        && copy.scale == power_of_two(exponent_of(copy.scale))
        && modulus / copy.scale >= Estimate::WIDE_INTEGER
}

/// The entries of a result. `decrypt` gets each ciphertext with its group, its block there and its number in that.
fn decode(
    engine: &Engine,
    layout: &Layout,
    matrix: &SlotMatrix,
    progress: &Progress,
    decrypt: impl Fn([usize; 3], &Ciphertext) -> Result<Plaintext> + Sync,
) -> Result<Array2<f64>> {
    let copy = &matrix.arrangement.copies[0];
    let mut values = Array2::zeros(layout.packing().lines(matrix.lines));
    let mut rest = lines_as_rows(layout.packing(), values.view_mut());
    let mut groups = Vec::new();
    for group in 0..copy.counts(matrix.lines)[0] {
        let (own, later) = rest.split_at(Axis(0), copy.ranges(matrix.lines, [group, 0])[0].len());
        groups.push((group, own));
        rest = later;
    }
    progress.expect(groups.len());
    parallel::try_for_each(groups, |(group, mut lines)| {
        let parts = lines.axis_chunks_iter_mut(Axis(1), copy.span[1]);
        parallel::try_for_each(parts.enumerate(), |(at, mut part)| {
            let places = (0..copy.each).map(|own| [group, at, own]);
            let plain = parallel::try_map(places, |place| {
                decrypt(place, &matrix.block(engine, place)?)
            })?;
            plain
                .iter()
                .enumerate()
                .try_for_each(|plain| copy.decode(plain, part.view_mut()))
        })?;
        progress.advance(1)
    })?;
    Ok(values)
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
