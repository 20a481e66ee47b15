//! What every family of schemes provides.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use cipherblas_base::{Error, Fingerprint, Progress, Result, Security, Seed};
use cipherblas_formula::element::Numbers;
use ndarray::{ArrayBase, ArrayView2, Ix2, RawData};
use zeroize::Zeroizing;

use crate::scheme::Scheme;
use crate::verdict::{Confinement, Test, Verdict};
use cipherblas_ir::Key;
use cipherblas_ir::{Layout, Packing};

/// A matrix as it lies in a ciphertext's file.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub layout: &'a Layout,
    pub shape: [usize; 2],
    /// Whether seeds stand for its masks.
    pub seeded: bool,
}

/// One parameter set. It prints as the parameters in a plan's summary, after the scheme's name.
pub trait Family: Any + Display + Send + Sync {
    fn scheme(&self, exact: bool) -> Scheme;
    /// The level that holds if the modulus counts as this many [bits](crate::reserve::reserved_bits) wider.
    fn security(&self, reserved_bits: u32) -> Result<Security>;
    /// The ring degree and log2 q.
    fn ring(&self) -> Option<(usize, u32)>;
    /// How many replies like this a flood covers, for a scheme that needs one to hide anything.
    fn flooded_replies(&self, result: Placed) -> Option<u64>;
    /// Whether the secret key makes seeded ciphertexts.
    fn has_seeds(&self) -> bool;

    fn secret_bytes(&self) -> usize;
    fn public_bytes(&self, keys: &[Key]) -> Result<u64>;
    /// Whether its public keys are too large to be held twice. Their file then has a block for each key, and a secret key's
    /// file has none of them.
    fn streams_keys(&self) -> bool {
        false
    }
    /// The size of each block in the file of these public `keys`. There is at least one.
    fn key_blocks(&self, keys: &[Key]) -> Result<Vec<u64>> {
        Ok(vec![self.public_bytes(keys)?])
    }
    /// A new secret, with its name.
    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)>;
    /// Makes these `keys` for a secret of this family, with new masks and errors. A family that
    /// [streams](Self::streams_keys) them reports each to `progress`.
    fn public_keys(
        &self,
        secret: &dyn Secret,
        keys: &[Key],
        progress: &Progress,
    ) -> Result<Arc<dyn Public>>;
    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>>;
    /// A `secret` of another family whose secrets have the same bytes, as one of this family.
    fn secret_from(&self, secret: &dyn Secret, name: Fingerprint) -> Result<Box<dyn Secret>> {
        let mut loaded = Err(foreign());
        secret.write(&mut |bytes| {
            loaded = self.load_secret(name, bytes);
            Ok(())
        })?;
        loaded
    }
    /// Loads public keys from what [`Public::to_bytes`] gave.
    fn load_public(&self, keys: &[Key], name: Fingerprint, bytes: &[u8])
    -> Result<Arc<dyn Public>>;
    /// Loads public keys from their file. `next_block` reads a block of at most the given size.
    fn read_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Arc<dyn Public>> {
        self.load_public(keys, name, &next_block(self.public_bytes(keys)?)?)
    }

    /// The number of a matrix's blocks, and their bytes in all. It fails past a limit.
    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)>;
    /// `next_block` reads a block of at most the given size.
    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value>;
}

pub trait Encrypts: Debug + Send + Sync {
    /// The values have been checked against the plan.
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value>;
}

pub trait Secret: Encrypts + Any {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
    /// Gives a row-major matrix.
    fn decrypt(
        &self,
        layout: &Layout,
        value: &Value,
        blur: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers>;

    /// The verdict on each row of a reply whose witnesses have these `tests`. Other families have none.
    fn judge(
        &self,
        _: &Value,
        _tests: &[Test],
        _: Option<&dyn Confinement>,
        _blur_seed: &Zeroizing<Seed>,
    ) -> Result<Vec<Verdict>> {
        Ok(Vec::new())
    }
}

/// The noise that decrypting adds under CKKS, so that the result may be shown.
pub struct Blurring {
    /// Its deviation in each coefficient.
    pub width: f64,
    /// A secret hash of the whole reply.
    pub seed: Zeroizing<Seed>,
}

pub trait Public: Encrypts + Any {
    fn fingerprint(&self) -> Fingerprint;
    /// All blocks of their file, joined.
    fn to_bytes(&self) -> Vec<u8>;
    /// Gives `sink` each block of their file, and whether it is the last.
    fn write_blocks(&self, sink: &mut dyn FnMut(&[u8], bool) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes(), true)
    }
}

/// An encrypted matrix.
pub type Value = Arc<dyn Encrypted>;

pub trait Encrypted: Any + Debug + Send + Sync {
    fn key(&self) -> Fingerprint;
    fn is_seeded(&self) -> bool;
    /// The parts of each block of its file.
    fn blocks(&self) -> Vec<Vec<&[u8]>>;
}

/// A value as the type that its plan's ops were checked to give it.
pub fn downcast<T: Encrypted>(value: &Value) -> &T {
    (&**value as &dyn Any)
        .downcast_ref()
        .expect("a plan's values have its family's type")
}

/// A secret as the type that its family makes and loads.
pub(super) fn own_secret<T: Secret>(secret: &dyn Secret) -> &T {
    (secret as &dyn Any)
        .downcast_ref()
        .expect("a plan's secret has its family's type")
}

/// The error for a layout, key or op of another family, which only a forged plan has.
pub fn foreign() -> Error {
    Error::Invalid("the plan mixes schemes".into())
}

/// Transposes `matrix` if its lines are columns. Doing it again undoes it.
pub(crate) fn lines_as_rows<S: RawData>(
    packing: Packing,
    matrix: ArrayBase<S, Ix2>,
) -> ArrayBase<S, Ix2> {
    if packing == Packing::Rows {
        matrix
    } else {
        matrix.reversed_axes()
    }
}
