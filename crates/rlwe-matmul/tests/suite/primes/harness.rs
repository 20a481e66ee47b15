use std::sync::Mutex;

use cipherblas_rlwe::ndarray::{Array2, ArrayView2};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, KeyList, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Result};
use cipherblas_rlwe_matmul::blas::primes::Placement;

/// A fresh ciphertext's variance, with the most that rounding adds.
pub const FRESH: f64 = 10.75;

pub fn reals(seed: u64, shape: [usize; 2]) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || 2.0 * rng.f64() - 1.0)
}

/// A key in a toy ring.
pub struct Owner {
    pub engine: Engine,
    pub key: SecretKey,
    entropy: Mutex<Entropy>,
}

impl Owner {
    pub fn new(degree: usize, chain: &[u32], special: &[u32]) -> Self {
        let engine =
            Engine::ckks_unchecked(Params::insecure(degree, chain, special).unwrap(), 1.0).unwrap();
        let mut entropy = Entropy::insecure_from_seed(1);
        Self {
            key: SecretKey::generate(&engine, &mut entropy),
            engine,
            entropy: entropy.into(),
        }
    }

    pub fn entropy(&self) -> Entropy {
        self.entropy.lock().unwrap().split()
    }

    pub fn model(&self) -> Model {
        Model::new(self.engine.params(), usize::MAX)
    }

    pub fn keys(&self, list: KeyList) -> EvaluationKeys {
        self.key
            .evaluation_keys(&list, &mut self.entropy())
            .unwrap()
    }

    pub fn secrets(&self, count: usize) -> Vec<SecretKey> {
        (0..count)
            .map(|_| SecretKey::generate(&self.engine, &mut self.entropy()))
            .collect()
    }

    pub fn encrypt(
        &self,
        placement: Placement,
        values: &Array2<f64>,
        scale: f64,
    ) -> Array2<Ciphertext> {
        let encrypt = |plain| self.key.encrypt(&plain, &mut self.entropy());
        placement
            .encode(&self.engine, values.view(), scale, encrypt)
            .unwrap()
    }

    pub fn decrypt(
        &self,
        placement: Placement,
        shape: [usize; 2],
        blocks: ArrayView2<Ciphertext>,
    ) -> Array2<f64> {
        placement
            .decode(shape, blocks, |block| self.key.decrypt_unchecked(block))
            .unwrap()
    }

    /// Whole columns, side by side.
    pub fn columns(&self, columns: &[Ciphertext]) -> Array2<f64> {
        let degree = self.engine.params().degree();
        let blocks = ArrayView2::from_shape((1, columns.len()), columns).unwrap();
        self.decrypt(Placement::column(degree), [degree, columns.len()], blocks)
    }
}

/// Asserts that the mean square of `errors`, times the scale, is below the estimate and at least
/// this share of it, and that no entry is far out.
#[track_caller]
pub fn assert_variance(errors: Array2<f64>, scale: f64, estimate: f64, least_share: f64) {
    let squares = (errors * scale).pow2();
    let share = squares.mean().unwrap() / estimate;
    assert!(
        (least_share..=1.1).contains(&share),
        "the noise is {share} of the estimate"
    );
    assert!(squares.iter().all(|&square| square <= 104.0 * estimate));
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, cause: &str) {
    let message = result
        .map(drop)
        .expect_err("this must be refused")
        .to_string();
    assert!(message.contains(cause), "{message}");
}
