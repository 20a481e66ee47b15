//! An engine with its keys, and plain arithmetic to compare with.

use cipherblas_circuits::exact::{BootstrapKeys, Bootstrapper, Settings};
use cipherblas_rlwe::slots::{Ciphertext, Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Result};

pub struct Fixture {
    pub engine: Engine,
    pub bootstrapper: Bootstrapper,
    pub key: SecretKey,
    pub keys: BootstrapKeys,
    pub entropy: Entropy,
    rng: fastrand::Rng,
}

/// An insecure engine with this many primes in its chain.
pub fn small_engine(degree: usize, primes: usize, plain_modulus: u64) -> Engine {
    let params = Params::insecure(degree, &vec![50; primes], &[50; 3]).unwrap();
    let engine = Engine::bfv_unchecked(params, plain_modulus).unwrap();
    engine.wrapping().unwrap()
}

pub fn centred(value: i128, modulus: u64) -> i64 {
    let modulus = i128::from(modulus);
    ((value + modulus / 2).rem_euclid(modulus) - modulus / 2) as i64
}

/// Holds the worst coefficient of the noise against the bound that the ciphertext's facts give.
#[track_caller]
pub fn assert_noise_is_bounded(key: &SecretKey, ciphertext: &Ciphertext) {
    let engine = ciphertext.engine();
    let primes = &engine.params().chain()[..=ciphertext.level()];
    let modulus: f64 = primes.iter().map(|&prime| prime as f64).product();
    let half_step = modulus / 2.0 / engine.plain_modulus().unwrap() as f64;
    let bound = half_step / ciphertext.bits_left().exp2();
    let measured = key.measure_noise(ciphertext).unwrap();
    assert!(measured <= bound, "{measured:e} is over {bound:e}");
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, part: &str) {
    let error = result.map(drop).expect_err("this must be refused");
    assert!(error.to_string().contains(part), "{error}");
}

impl Fixture {
    pub fn new(engine: Engine, settings: &Settings, seed: u64) -> Self {
        let bootstrapper = Bootstrapper::new(&engine, settings).unwrap();
        let mut entropy = Entropy::insecure_from_seed(seed);
        let key = SecretKey::generate(&engine, &mut entropy);
        Self {
            keys: bootstrapper.keys(&key, &mut entropy).unwrap(),
            engine,
            bootstrapper,
            key,
            entropy,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn modulus(&self) -> u64 {
        self.engine.plain_modulus().unwrap()
    }

    /// Residues that start with the two extremes.
    fn random(&mut self, len: usize) -> Vec<i64> {
        let largest = self.modulus() as i64 / 2;
        let others = std::iter::repeat_with(|| self.rng.i64(-largest..=largest));
        [largest, -largest]
            .into_iter()
            .chain(others)
            .take(len)
            .collect()
    }

    /// One integer for each slot, and their encryption.
    pub fn thin_sample(&mut self) -> (Vec<i64>, Ciphertext) {
        let values = self.random(self.engine.hypercube().slots());
        let plain = self.engine.encode_thin(&values).unwrap();
        (values, self.key.encrypt(&plain, &mut self.entropy).unwrap())
    }

    /// The coefficients of a plaintext with full slots, and its encryption.
    pub fn packed_sample(&mut self) -> (Vec<i64>, Ciphertext) {
        let coordinates = self.random(self.engine.params().degree());
        let plain = self.engine.encode(&coordinates).unwrap();
        let coefficients = plain.coefficients().into_iter().map(|x| x as i64);
        let secret = self.key.encrypt(&plain, &mut self.entropy).unwrap();
        (coefficients.collect(), secret)
    }

    pub fn multiply(&self, left: &Ciphertext, right: &Ciphertext) -> Ciphertext {
        let product = left.multiply(right).unwrap();
        product.relinearise(self.keys.evaluation()).unwrap()
    }

    /// Bootstraps, and checks the estimate of the result's noise.
    pub fn bootstrap(&self, input: &Ciphertext) -> Ciphertext {
        let output = self.bootstrapper.bootstrap(input, &self.keys).unwrap();
        assert_noise_is_bounded(&self.key, &output);
        assert_eq!(output.layout(), input.layout());
        output
    }

    /// Takes thin slots through `rounds` bootstraps. Before each, x becomes x² + c as often as is promised, with a
    /// constant c for each slot.
    pub fn check_thin(&mut self, rounds: usize) {
        let (mut want, mut secret) = self.thin_sample();
        let offsets = self.random(want.len());
        let plain_offsets = self.engine.encode_thin(&offsets).unwrap();
        for round in 0..rounds {
            for _ in 0..self.bootstrapper.products() {
                secret = self
                    .multiply(&secret, &secret)
                    .add_plain(&plain_offsets)
                    .unwrap();
                for (x, &offset) in want.iter_mut().zip(&offsets) {
                    *x = centred(i128::from(*x).pow(2) + i128::from(offset), self.modulus());
                }
            }
            secret = self.bootstrap(&secret);
            let plain = self.key.decrypt(&secret).unwrap();
            assert_eq!(
                plain.decode_thin().unwrap(),
                want,
                "round {round}: {:?}",
                self.engine
            );
            let coordinates = plain.decode::<i64>().unwrap();
            let mut slots = coordinates.chunks(self.engine.hypercube().coordinates());
            assert!(slots.all(|slot| slot[1..].iter().all(|&x| x == 0)));
        }
    }

    /// Takes full slots through `rounds` bootstraps, with as many squarings before each as are promised.
    pub fn check_packed(&mut self, rounds: usize) {
        let (mut want, mut secret) = self.packed_sample();
        for round in 0..rounds {
            for _ in 0..self.bootstrapper.products() {
                secret = self.multiply(&secret, &secret);
                want = negacyclic_square(&want, self.modulus());
            }
            secret = self.bootstrap(&secret);
            let got = self.key.decrypt(&secret).unwrap().coefficients();
            let got = Vec::from_iter(got.into_iter().map(|x| x as i64));
            assert!(got == want, "round {round}: {:?}", self.engine);
        }
    }
}

/// The schoolbook square modulo X^N + 1.
fn negacyclic_square(coefficients: &[i64], modulus: u64) -> Vec<i64> {
    let degree = coefficients.len();
    let mut square = vec![0; 2 * degree];
    for (shift, &a) in coefficients.iter().enumerate() {
        for (sum, &b) in square[shift..].iter_mut().zip(coefficients) {
            *sum += i128::from(a) * i128::from(b);
        }
    }
    let folded = |at: usize| centred(square[at] - square[at + degree], modulus);
    (0..degree).map(folded).collect()
}
