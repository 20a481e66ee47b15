use anyhow::{Result, ensure};
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Ciphertext, EvaluationKeys, Plaintext, SecretKey};
use cipherblas_rlwe_matmul::diagonal::LinearMap;

use crate::timed;

/// One linear map with its keys and its input, ready to be run again and again.
#[derive(Debug)]
pub struct MapJob {
    /// The map.
    pub map: LinearMap,
    key: SecretKey,
    keys: EvaluationKeys,
    input: Ciphertext,
    want: Vec<f64>,
}

impl MapJob {
    /// `want` has the coordinates of the right answer.
    pub fn new(map: LinearMap, input: &Plaintext, want: Vec<f64>) -> Result<Self> {
        let mut entropy = Entropy::from_os()?;
        let key = SecretKey::generate(input.engine(), &mut entropy);
        let keys = key.evaluation_keys(&map.schedule().keys(), &mut entropy)?;
        Ok(Self { input: key.encrypt(input, &mut entropy)?, map, key, keys, want })
    }

    /// The size of the keys.
    pub fn key_bytes(&self) -> usize {
        self.map.schedule().keys().bytes(self.key.engine().params())
    }

    /// The seconds of one product, whose every coordinate is then checked to within 0.001.
    pub fn time(&self) -> Result<f64> {
        let (result, seconds) = timed(|| self.map.apply(&self.input, &self.keys))?;
        let got = self.key.decrypt(&result)?.coordinates();
        ensure!(
            got.iter().zip(&self.want).all(|(got, want)| (got - want).abs() <= 1e-3),
            "the answer is wrong"
        );
        Ok(seconds)
    }
}
