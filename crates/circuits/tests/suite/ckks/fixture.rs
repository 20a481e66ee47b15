//! A bootstrapper with its keys.

use cipherblas_circuits::ckks::{BootstrapKeys, Bootstrapper, Options};
use cipherblas_rlwe::slots::{Ciphertext, SecretKey};
use cipherblas_rlwe::{Entropy, Progress};
use num_complex::Complex64;

pub struct Fixture {
    pub bootstrapper: Bootstrapper,
    pub key: SecretKey,
    pub keys: BootstrapKeys,
}

pub fn entropy() -> Entropy {
    Entropy::from_os().unwrap()
}

/// Numbers that are uniform in ±1.
pub fn reals(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Vec::from_iter((0..len).map(|_| 2.0 * rng.f64() - 1.0))
}

/// The largest difference, which is infinite if one is not a number.
pub fn worst(got: &[f64], want: &[f64]) -> f64 {
    assert_eq!(got.len(), want.len());
    let errors = got.iter().zip(want).map(|(got, want)| (got - want).abs());
    errors.fold(0.0, |most, own| {
        if own.is_nan() {
            f64::INFINITY
        } else {
            own.max(most)
        }
    })
}

/// The real and the imaginary part of each number in turn.
fn parts(numbers: &[Complex64]) -> Vec<f64> {
    Vec::from_iter(numbers.iter().flat_map(|own| [own.re, own.im]))
}

impl Fixture {
    pub fn new(bootstrapper: Bootstrapper) -> Self {
        let key = SecretKey::generate(bootstrapper.engine(), &mut entropy());
        let keys = bootstrapper
            .keys(&key, &mut entropy(), &Progress::new())
            .unwrap();
        Self {
            bootstrapper,
            key,
            keys,
        }
    }

    pub fn small(degree: usize, options: Options) -> Self {
        Self::new(Bootstrapper::insecure(degree, options).unwrap())
    }

    pub fn slots(&self) -> usize {
        self.bootstrapper.engine().params().degree() / 2
    }

    pub fn encrypt(&self, values: &[f64]) -> Ciphertext {
        let plain = self.bootstrapper.engine().encode(values).unwrap();
        self.key.encrypt(&plain, &mut entropy()).unwrap()
    }

    pub fn decrypt(&self, ciphertext: &Ciphertext) -> Vec<f64> {
        self.key
            .decrypt_private(ciphertext)
            .unwrap()
            .decode()
            .unwrap()
    }

    /// Bootstraps these `values` from the lowest level, and checks every part of every slot against both bounds.
    #[track_caller]
    pub fn check(&self, values: &[Complex64]) -> f64 {
        let plain = self.bootstrapper.engine().encode(values).unwrap();
        let fresh = self.key.encrypt(&plain, &mut entropy()).unwrap();
        // The engine knows only a limit on each part, which would allow √2 times the magnitude.
        let magnitude = values.iter().map(|own| own.norm()).fold(0.0, f64::max);
        let error = fresh.private_error_bound();
        let fresh = fresh.with_facts_unchecked(magnitude, error).unwrap();
        let lowest = fresh
            .at_level(fresh.level() - self.bootstrapper.levels_left(&fresh))
            .unwrap();
        assert_eq!(self.bootstrapper.levels_left(&lowest), 0);
        let result = self.bootstrapper.bootstrap(&lowest, &self.keys).unwrap();
        assert_eq!(result.level(), fresh.level());

        let slots =
            |own: &Ciphertext| parts(&self.key.decrypt_private(own).unwrap().decode().unwrap());
        let added = worst(&slots(&result), &slots(&lowest));
        assert!(added <= self.bootstrapper.error_bound(), "{added}");
        assert!(worst(&slots(&result), &parts(values)) <= result.private_error_bound());
        added
    }

    /// Checks random slots, slots that are all equal, and slots at the end of the range. It gives the largest error.
    pub fn check_hard_cases(&self, limit: f64) -> f64 {
        let angles = reals(self.slots(), 1)
            .into_iter()
            .map(|own| own * std::f64::consts::PI);
        let on_circle = Vec::from_iter(angles.map(|angle| Complex64::from_polar(limit, angle)));
        let inside = Vec::from_iter(
            on_circle
                .iter()
                .zip(reals(self.slots(), 2))
                .map(|(own, share)| own * share),
        );
        let equal = [Complex64::new(limit, 0.0), Complex64::new(0.0, -limit)]
            .map(|own| vec![own; self.slots()]);
        let cases = [inside, on_circle].into_iter().chain(equal);
        cases.map(|values| self.check(&values)).fold(0.0, f64::max)
    }
}
