use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas_ahe::{Batch, Bounds, Entropy, Progress, Scheme, SecretKey};
use cipherblas_ahe_matmul::{Algorithm, Weights};

use crate::data;
use crate::timing::{Run, timed};

/// The additive paper's job: a square plain matrix times an encrypted one, with unsigned entries.
#[derive(Debug)]
pub struct SquareProduct {
    /// The plain factor, and the one that is encrypted.
    pub factors: [Array2<f64>; 2],
    key: SecretKey,
    input: Batch,
}

impl SquareProduct {
    /// Encrypts a random matrix of this size. The widths are the plain and the encrypted entries'.
    pub fn new(scheme: Scheme, size: usize, bits: [u32; 2]) -> Result<Self> {
        let factors = [0, 1].map(|at| data::unsigned(1 + at as u64, [size, size], bits[at]));
        let (mut entropy, [weight, largest]) =
            (Entropy::from_os()?, bits.map(|bits| (1 << bits) - 1));
        let key = SecretKey::generate(scheme, &mut entropy)?;
        let bounds = Bounds::new(largest, weight * largest * size as u64)?;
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
        let (result, seconds) = timed(|| match rerandomise {
            true => weights.multiply(&self.input, &mut Entropy::from_os()?, &progress),
            false => weights.multiply_without_rerandomising(&self.input, &progress),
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
