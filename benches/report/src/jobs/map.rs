use anyhow::Result;
use cipherblas_rlwe::slots::{Ciphertext, EvaluationKeys, Format, Plaintext, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::diagonal::LinearMap;

use crate::timing::{Run, largest_error, timed};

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
        Ok(Self {
            input: key.encrypt(input, &mut entropy)?,
            map,
            key,
            keys,
            want,
        })
    }

    /// One product. Its traffic counts whole ciphertexts, with no seed and no shrinking.
    pub fn run(&self) -> Result<Run> {
        let (result, seconds) = timed(|| self.map.apply(&self.input, &self.keys))?;
        let params = self.key.engine().params();
        Ok(Run {
            seconds,
            error: largest_error(
                &self.key.decrypt_unchecked(&result)?.coordinates(),
                &self.want,
            ),
            keys: self.map.schedule().keys().bytes(params) as u64,
            traffic: (self.input.to_bytes(Format::Whole)?.len()
                + result.to_bytes(Format::Whole)?.len()) as u64,
            security: params.security().map(Security::bits),
        })
    }
}
