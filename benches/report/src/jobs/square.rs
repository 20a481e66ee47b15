use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas_ahe::{Batch, Bounds, Entropy, Progress, Scheme, SecretKey};
use cipherblas_ahe_matmul::{Algorithm, Weights};

use crate::data;
use crate::timing::{Run, timed};

/// The widths of the entries of the two factors.
#[derive(Clone, Copy, Debug)]
pub struct EntryBits {
    pub plain: u32,
    pub encrypted: u32,
}

impl EntryBits {
    pub const BYTES: Self = Self {
        plain: 8,
        encrypted: 8,
    };
}

/// The additive paper's job: a square plain matrix times an encrypted one, with unsigned entries.
#[derive(Debug)]
pub struct SquareProduct {
    /// The plain factor, and the one that is encrypted.
    pub factors: [Array2<f64>; 2],
    key: SecretKey,
    input: Batch,
}

impl SquareProduct {
    /// Encrypts a random matrix of this size.
    pub fn new(scheme: Scheme, size: usize, bits: EntryBits) -> Result<Self> {
        let factors = [
            data::unsigned(1, [size, size], bits.plain),
            data::unsigned(2, [size, size], bits.encrypted),
        ];
        let mut entropy = Entropy::from_os()?;
        let key = SecretKey::generate(scheme, &mut entropy)?;
        let largest_weight = (1 << bits.plain) - 1;
        let largest_input = (1 << bits.encrypted) - 1;
        let bounds = Bounds::new(largest_input, largest_weight * largest_input * size as u64)?;
        let values = factors[1].mapv(|value| value as i64);
        let input = key.encrypt(values.view(), bounds, &mut entropy, &Progress::new())?;
        Ok(Self {
            factors,
            key,
            input,
        })
    }

    /// Prepares the plain factor.
    pub fn weights(&self, algorithm: Algorithm) -> Result<Weights> {
        Ok(Weights::dense(
            self.factors[0].mapv(|value| value as i64).view(),
            algorithm,
        )?)
    }

    /// The seconds from the input's bytes to the result's, whose values are then checked.
    pub fn run(&self, weights: &Weights, rerandomise: bool) -> Result<Run> {
        let progress = Progress::new();
        let (result, seconds) = timed(|| {
            if rerandomise {
                weights.multiply(&self.input, &mut Entropy::from_os()?, &progress)
            } else {
                weights.multiply_without_rerandomising(&self.input, &progress)
            }
        })?;
        let got = self
            .key
            .decrypt(&result, &progress)?
            .mapv(|value| value as f64);
        ensure!(
            got == self.factors[0].dot(&self.factors[1]),
            "the answer is wrong"
        );
        Ok(Run {
            seconds,
            error: 0.0,
            keys: self.key.public_key().as_bytes().len() as u64,
            traffic: (self.input.as_bytes().len() + result.as_bytes().len()) as u64,
            security: Some(128),
        })
    }
}
