//! One scheme with a key, beside a schoolbook model of its slots. Vectors are coordinates.

use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, KeyList, Params, SecretKey};

/// Degrees and plaintext primes with every kind of hypercube. `None` is CKKS.
pub const KINDS: [(usize, Option<u64>); 10] = [
    (32, None),
    (16, Some(97)), // d = 1, 8×2
    (16, Some(17)), // d = 2, 4×2, bad
    (32, Some(97)), // d = 2, 8×2, bad
    (32, Some(17)), // d = 4, 4×2, bad
    (16, Some(31)), // d = 2, 8
    (16, Some(7)),  // d = 4, 4, bad
    (32, Some(7)),  // d = 8, 4, bad
    (16, Some(5)),  // d = 8, 1×2
    (16, Some((1 << 31) - 1)),
];

/// Powers of primes, in good and bad dimensions of one row and of two.
pub const POWERS: [(usize, Option<u64>); 5] = [
    (16, Some(97 * 97)),
    (32, Some(17 * 17 * 17)),
    (16, Some(31 * 31)),
    (32, Some(7u64.pow(5))),
    (32, Some(3u64.pow(19))),
];

pub struct Fixture {
    pub engine: Engine,
    pub key: SecretKey,
    pub entropy: Entropy,
    rng: fastrand::Rng,
    /// The coordinates of the d-th power of the field's generator.
    relation: Vec<f64>,
}

impl Fixture {
    pub fn small((degree, plain): (usize, Option<u64>), special: &[u32], seed: u64) -> Self {
        let params = Params::insecure(degree, &[50, 40, 40, 40], special).unwrap();
        Self::new(params, plain, seed)
    }

    pub fn new(params: Params, plain: Option<u64>, seed: u64) -> Self {
        let engine = match plain {
            None => Engine::ckks_unchecked(params, 2f64.powi(40)).unwrap(),
            Some(prime) => Engine::bfv_unchecked(params, prime).unwrap(),
        };
        let cube = engine.hypercube();
        let mut relation = vec![-1.0, 0.0];
        if plain.is_some() {
            // Slot 0 of X^d holds ζ^d.
            let mut monomial = vec![0.0; cube.degree()];
            monomial[cube.coordinates()] = 1.0;
            relation = engine
                .encode_coefficients(&monomial, 1.0)
                .unwrap()
                .coordinates();
            relation.truncate(cube.coordinates());
        }
        let mut entropy = Entropy::insecure_from_seed(seed);
        let key = SecretKey::generate(&engine, &mut entropy);
        Self {
            engine,
            key,
            entropy,
            rng: fastrand::Rng::with_seed(seed),
            relation,
        }
    }

    pub fn random(&mut self, len: usize) -> Vec<f64> {
        let number = |_| match self.engine.plain_modulus() {
            None => 2.0 * self.rng.f64() - 1.0,
            Some(prime) => self.rng.u64(..prime) as f64 - (prime / 2) as f64,
        };
        (0..len).map(number).collect()
    }

    pub fn encrypt(&mut self, coordinates: &[f64]) -> Ciphertext {
        let plain = self
            .engine
            .encode_coordinates(coordinates, self.engine.scale())
            .unwrap();
        self.key.encrypt(&plain, &mut self.entropy).unwrap()
    }

    /// Random coordinates, and their encryption.
    pub fn sample(&mut self) -> (Vec<f64>, Ciphertext) {
        let coordinates = self.random(self.engine.params().degree());
        (coordinates.clone(), self.encrypt(&coordinates))
    }

    /// The keys, after a trip through their bytes.
    pub fn keys(&mut self, list: &KeyList) -> EvaluationKeys {
        let bytes = self
            .key
            .evaluation_keys(list, &mut self.entropy)
            .unwrap()
            .to_bytes();
        assert_eq!(bytes.len(), list.bytes(self.engine.params()));
        EvaluationKeys::from_bytes_unchecked(&self.engine, self.key.fingerprint(), list, &bytes)
            .unwrap()
    }

    /// `sum + a·b` on single numbers.
    pub fn add_product(&self, sum: f64, a: f64, b: f64) -> f64 {
        match self.engine.plain_modulus().map(i128::from) {
            None => sum + a * b,
            Some(p) => ((sum as i128 + a as i128 * b as i128 + p / 2).rem_euclid(p) - p / 2) as f64,
        }
    }

    /// The product, slot by slot.
    pub fn times(&self, left: &[f64], right: &[f64]) -> Vec<f64> {
        let width = self.relation.len();
        let slot = |(a, b): (&[f64], &[f64])| {
            let mut product = vec![0.0; 2 * width];
            for (i, j) in (0..width).flat_map(|i| (0..width).map(move |j| (i, j))) {
                product[i + j] = self.add_product(product[i + j], a[i], b[j]);
            }
            for top in (width..2 * width).rev() {
                for (at, &factor) in (top - width..).zip(&self.relation) {
                    product[at] = self.add_product(product[at], product[top], factor);
                }
            }
            product[..width].to_vec()
        };
        left.chunks(width)
            .zip(right.chunks(width))
            .flat_map(slot)
            .collect()
    }

    pub fn plus(&self, left: &[f64], sign: f64, right: &[f64]) -> Vec<f64> {
        left.iter()
            .zip(right)
            .map(|(&a, &b)| self.add_product(a, sign, b))
            .collect()
    }

    #[track_caller]
    pub fn assert_close(&self, got: &[f64], want: &[f64]) {
        let tolerance = if self.engine.plain_modulus().is_some() {
            0.0
        } else {
            1e-5
        };
        assert_eq!(got.len(), want.len());
        for (at, (got, want)) in got.iter().zip(want).enumerate() {
            assert!(
                (got - want).abs() <= tolerance,
                "{at} is {got}, not {want}: {:?}",
                self.engine
            );
        }
    }

    #[track_caller]
    pub fn assert_holds(&self, ciphertext: &Ciphertext, want: &[f64]) {
        self.assert_close(
            &self
                .key
                .decrypt_unchecked(ciphertext)
                .unwrap()
                .coordinates(),
            want,
        );
    }
}
