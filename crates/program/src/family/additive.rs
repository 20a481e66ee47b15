//! EC-ElGamal and Paillier. Each line of a matrix is one row of a batch.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_ahe::{self as ahe, Batch, Bounds, Entropy, Format, PublicKey, SecretKey};
use cipherblas_ahe_matmul::fixed_point::FixedPoint;
use cipherblas_base::{Error, Fingerprint, Progress, Result, Security, limits};
use cipherblas_formula::element::Numbers;
use ndarray::{Array2, ArrayView2};
use zeroize::Zeroize;

use super::traits::{
    Blurring, Encrypted, Encrypts, Family, Placed, Public, Secret, Value, downcast, foreign,
    lines_as_rows, own_secret,
};
use crate::scheme::Scheme;
use cipherblas_ir::Layout;
use cipherblas_ir::{AdditiveScheme, Key};

/// A block of a file has this many ciphertexts of each line. Files depend on it.
const BLOCK_CIPHERTEXTS: usize = 64;

pub struct Additive(pub AdditiveScheme);

/// The scheme as its own crate names it.
pub fn scheme_of(scheme: AdditiveScheme) -> ahe::Scheme {
    match scheme {
        AdditiveScheme::Ristretto => ahe::Scheme::Ristretto,
        AdditiveScheme::P256 => ahe::Scheme::P256,
        AdditiveScheme::Paillier => ahe::Scheme::Paillier,
    }
}

/// How a layout's values become integers, and the bounds on those.
pub fn parts(layout: &Layout) -> Result<(FixedPoint, Bounds)> {
    let &Layout::Entries {
        fraction_bits,
        bound,
        capacity,
        ..
    } = layout
    else {
        return Err(foreign());
    };
    Ok((
        FixedPoint::new(fraction_bits.unwrap_or(0))?,
        Bounds::new(bound, capacity)?,
    ))
}

impl Additive {
    fn inner(&self) -> ahe::Scheme {
        scheme_of(self.0)
    }

    pub fn format(&self, matrix: Placed) -> Result<Format> {
        let shape = matrix.layout.packing().lines(matrix.shape);
        let format = Format::new(self.inner(), shape, parts(matrix.layout)?.1)?;
        let block = shape[0] as u64 * block_width(&format).min(format.row_bytes()) as u64;
        limits::check(
            "the size in bytes of one block of ciphertexts",
            block,
            limits::BLOCK_BYTES,
        )?;
        Ok(format)
    }

    fn public_key(&self, name: Fingerprint, bytes: &[u8]) -> Result<PublicKey> {
        let key = PublicKey::from_bytes(self.inner(), bytes)?;
        check_name(&key, name)?;
        Ok(key)
    }
}

/// The key of a plan under an additive scheme.
pub(crate) fn public_key(keys: &dyn Public) -> &PublicKey {
    (keys as &dyn Any)
        .downcast_ref()
        .expect("a plan's keys have its family's type")
}

fn check_name(key: &PublicKey, name: Fingerprint) -> Result<()> {
    if key.fingerprint() == name {
        Ok(())
    } else {
        Err(Error::malformed("the key does not match its fingerprint"))
    }
}

/// The bytes of each line in a full block.
fn block_width(format: &Format) -> usize {
    BLOCK_CIPHERTEXTS * format.scheme().ciphertext_bytes()
}

impl fmt::Display for Additive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-byte ciphertexts, not post-quantum",
            self.inner().ciphertext_bytes()
        )
    }
}

impl Family for Additive {
    fn scheme(&self, _: bool) -> Scheme {
        match self.0 {
            AdditiveScheme::Ristretto => Scheme::Ristretto,
            AdditiveScheme::P256 => Scheme::P256,
            AdditiveScheme::Paillier => Scheme::Paillier,
        }
    }

    fn security(&self, _: u32) -> Result<Security> {
        Ok(Security::Bits128)
    }

    fn ring(&self) -> Option<(usize, u32)> {
        None
    }

    fn flooded_replies(&self, _: Placed) -> Option<u64> {
        None
    }

    fn has_seeds(&self) -> bool {
        false
    }

    fn secret_bytes(&self) -> usize {
        self.inner().secret_key_bytes()
    }

    fn public_bytes(&self, _: &[Key]) -> Result<u64> {
        Ok(self.inner().public_key_bytes() as u64)
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let secret = SecretKey::generate(self.inner(), &mut Entropy::from_os()?)?;
        let name = secret.public_key().fingerprint();
        Ok((Box::new(secret), name))
    }

    fn public_keys(&self, secret: &dyn Secret, _: &[Key], _: &Progress) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(
            own_secret::<SecretKey>(secret).public_key().clone(),
        ))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        let secret = SecretKey::from_bytes(self.inner(), bytes)?;
        check_name(secret.public_key(), name)?;
        Ok(Box::new(secret))
    }

    fn load_public(&self, _: &[Key], name: Fingerprint, bytes: &[u8]) -> Result<Arc<dyn Public>> {
        Ok(Arc::new(self.public_key(name, bytes)?))
    }

    /// The public key comes first, because a residue cannot be checked without it.
    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let format = self.format(matrix)?;
        let lines = format.shape()[0] as u64;
        let row_bytes = format.row_bytes();
        let count = 1 + row_bytes.div_ceil(block_width(&format)) as u64;
        Ok((count, self.public_bytes(&[])? + lines * row_bytes as u64))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let key = self.public_key(key, &next_block(self.public_bytes(&[])?)?)?;
        let format = self.format(matrix)?;
        let lines = format.shape()[0];
        let row_bytes = format.row_bytes();
        let mut blocks = Vec::new();
        for start in (0..row_bytes).step_by(block_width(&format)) {
            let width = block_width(&format).min(row_bytes - start);
            let block = Array2::from_shape_vec((lines, width), next_block((lines * width) as u64)?);
            blocks.push(block.map_err(|_| Error::malformed("a block is too short"))?);
        }
        let mut bytes = Vec::with_capacity(lines * row_bytes);
        for line in 0..lines {
            blocks
                .iter()
                .for_each(|block| bytes.extend(block.row(line)));
        }
        Ok(Arc::new(Batch::from_bytes_unchecked(&key, format, bytes)?))
    }
}

fn encrypt(
    layout: &Layout,
    values: ArrayView2<f64>,
    with: impl FnOnce(ArrayView2<i64>, Bounds, &mut Entropy) -> Result<Batch>,
) -> Result<Value> {
    let (fixed, bounds) = parts(layout)?;
    let mut entropy = Entropy::from_os()?;
    let mut integers = fixed.encode(lines_as_rows(layout.packing(), values))?;
    let batch = with(integers.view(), bounds, &mut entropy);
    integers.iter_mut().for_each(Zeroize::zeroize);
    Ok(Arc::new(batch?))
}

impl Encrypts for SecretKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        encrypt(layout, values, |values, bounds, entropy| {
            self.encrypt(values, bounds, entropy, progress)
        })
    }
}

impl Secret for SecretKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(self.as_bytes())
    }

    fn decrypt(
        &self,
        layout: &Layout,
        value: &Value,
        _: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers> {
        let integers = lines_as_rows(layout.packing(), self.decrypt(downcast(value), progress)?);
        let integers = integers.as_standard_layout().into_owned();
        Ok(if layout.is_exact() {
            Numbers::Exact(integers.into_dyn())
        } else {
            Numbers::Approximate(parts(layout)?.0.decode(integers.view()).into_dyn())
        })
    }
}

impl Encrypts for PublicKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        encrypt(layout, values, |values, bounds, entropy| {
            self.encrypt(values, bounds, entropy, progress)
        })
    }
}

impl Public for PublicKey {
    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.as_bytes().into()
    }
}

impl Encrypted for Batch {
    fn key(&self) -> Fingerprint {
        self.key().fingerprint()
    }

    fn is_seeded(&self) -> bool {
        false
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        let row_bytes = self.format().row_bytes();
        let width = block_width(self.format());
        let block = |start: usize| {
            self.as_bytes()
                .chunks(row_bytes)
                .map(|row| &row[start..row_bytes.min(start + width)])
                .collect()
        };
        [vec![self.key().as_bytes()]]
            .into_iter()
            .chain((0..row_bytes).step_by(width).map(block))
            .collect()
    }
}
