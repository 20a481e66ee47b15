//! The bootstrap that plans use, against the noise estimate and the probability of failure that their checker goes by.

use std::collections::BTreeMap;

use cipherblas_circuits::ckks::bootstrap::{
    Ascent, Descent, Design, FAILURE, Overflow, Schedule, Target,
};
use cipherblas_circuits::ckks::widths::long_chain;
use cipherblas_rlwe::Progress;
use cipherblas_rlwe::levelled::{
    Ciphertext, Format, Keys, RaisingKey, Ring, SPARSE_WEIGHT, Secret, Slots, Switch, SwitchingKey,
};
use cipherblas_rlwe::slots::Params;

use super::fixture::{entropy, reals, worst};

struct Circuit {
    schedule: Schedule,
    secret: Secret,
    switching: BTreeMap<Switch, SwitchingKey>,
    raising: RaisingKey,
    descent: Descent,
    ascent: Ascent,
}

impl Keys for Circuit {
    fn ring(&self) -> &Ring {
        self.secret.ring()
    }

    fn switching(&self, switch: Switch) -> &SwitchingKey {
        &self.switching[&switch]
    }

    fn raising(&self) -> &RaisingKey {
        &self.raising
    }
}

impl Circuit {
    fn new(degree: usize, period: usize, baby_keys: usize) -> Self {
        let mut target = Target {
            degree,
            slots: Slots::Real,
            period,
            angle: 0.01,
            noise: 1e-7,
            drift: 1e-6,
            size: 0.0,
            baby_keys,
            has_wide_bottom: false,
        };
        target.size = target.least_size();
        let design = Design::new(target);
        let widths = [design.bottom.clone(), vec![40], design.top()].concat();
        let chain = long_chain(degree, Slots::Real, &[], &widths, u32::MAX).unwrap();
        let schedule = design.schedule(&chain, target.size).unwrap();
        let [primes, special] = chain.integers();
        let params = Params::insecure_with_primes(degree, &primes, &special).unwrap();
        let ring = Ring::new(params, Slots::Real).unwrap();
        let secret = Secret::generate(&ring, &mut entropy());
        let key = |(&switch, &limbs)| {
            (
                switch,
                SwitchingKey::generate(&secret, switch, limbs, &mut entropy()),
            )
        };
        Self {
            switching: schedule.keys.iter().map(key).collect(),
            raising: RaisingKey::generate(&secret, ring.limbs(), &mut entropy()),
            descent: Descent::new(&ring, &schedule, 0),
            ascent: Ascent::new(&ring, &schedule),
            schedule,
            secret,
        }
    }

    /// These `values` in all slots, and then in the coefficients.
    fn descended(&self, values: &[f64]) -> Ciphertext {
        let promise = self.schedule.promise;
        let limbs = promise.input_limbs;
        let slots = values.repeat(self.ring().degree() / values.len());
        let bytes = self
            .secret
            .encrypt(limbs, &slots, [promise.input_size; 2], &mut entropy());
        let input = self
            .ring()
            .read([limbs; 2], Format::Seeded, &bytes)
            .unwrap();
        self.descent
            .apply(&input, 1.0, self, &Progress::new())
            .unwrap()
    }

    fn decrypted(&self, ciphertext: &Ciphertext, scale: f64) -> Vec<f64> {
        Vec::from_iter(
            self.secret
                .decrypt(ciphertext, None)
                .iter()
                .map(|own| own / scale),
        )
    }

    fn bootstrapped(&self, values: &[f64]) -> Vec<f64> {
        let result = self
            .ascent
            .apply(self.descended(values), self, &Progress::new())
            .unwrap();
        self.decrypted(&result[0], self.schedule.promise.output_size)
    }
}

#[test]
fn every_slot_is_within_the_promise_for_any_period_and_any_keys() {
    for (degree, period, baby_keys) in [(1024, 1024, 4), (256, 256, 1), (256, 64, 2), (256, 2, 4)] {
        let circuit = Circuit::new(degree, period, baby_keys);
        let at_the_ends = Vec::from_iter(reals(period, 1).iter().map(|own| own.signum()));
        for values in [reals(period, 2), at_the_ends, vec![1.0; period]] {
            let error = worst(
                &circuit.bootstrapped(&values),
                &values.repeat(degree / period),
            );
            assert!(
                error <= circuit.schedule.promise.error(),
                "{error} for {period}"
            );
        }
    }
}

#[test]
fn the_noise_has_at_most_the_promised_deviation_in_every_slot() {
    const RUNS: usize = 24;
    let circuit = Circuit::new(256, 256, 4);
    // Zero has no drift and no bend, so all its error is noise.
    let mut squares = vec![0.0; 256];
    for _ in 0..RUNS {
        let errors = circuit.bootstrapped(&[0.0; 256]);
        squares
            .iter_mut()
            .zip(errors)
            .for_each(|(sum, error)| *sum += error * error / RUNS as f64);
    }
    let promised = circuit.schedule.promise.noise;
    let overall = (squares.iter().sum::<f64>() / 256.0).sqrt();
    assert!(
        overall <= promised && overall > promised / 32.0,
        "{overall} against {promised}"
    );
    // Under one secret, a slot's noise grows with the secret's own value there, which may be four deviations.
    let largest = squares.into_iter().fold(0.0, f64::max).sqrt();
    assert!(largest <= 4.0 * promised, "{largest} against {promised}");
}

#[test]
fn real_overflows_are_no_more_frequent_than_their_bound() {
    const RUNS: usize = 40;
    let circuit = Circuit::new(256, 256, 4);
    let settings = &circuit.schedule.settings;
    let overflow = Overflow::new(256, Slots::Real, &settings.groups);
    let of_run = |_| {
        let arguments =
            circuit
                .ascent
                .arguments(circuit.descended(&[1.0]), &circuit, &Progress::new());
        circuit.decrypted(&arguments.unwrap()[0], settings.sine.argument_scale)
    };
    let all = Vec::from_iter((0..RUNS).flat_map(of_run));
    assert!(all.iter().all(|own| (own - own.round()).abs() < 0.002));
    let above = |limit: u32| {
        all.iter()
            .filter(|own| own.round().abs() > f64::from(limit))
            .count()
    };
    assert!(above(4) > 0 && above(overflow.limit()) == 0);
    for limit in 2..10 {
        assert!(
            above(limit) as f64 <= RUNS as f64 * overflow.tail(limit),
            "{limit}"
        );
    }
}

/// The probability that a sum of this many uniform `terms` in ±1/2 passes a `limit`, by Irwin and Hall.
fn exact_tail(terms: usize, limit: f64) -> f64 {
    let below = terms as f64 / 2.0 - limit;
    let mut sum = 0.0;
    let mut weight = 1.0 / (1..=terms).map(|own| own as f64).product::<f64>();
    for taken in 0..=below as usize {
        sum += weight * (below - taken as f64).powi(terms as i32);
        weight *= -((terms - taken) as f64) / (taken + 1) as f64;
    }
    sum
}

#[test]
fn the_probability_of_failure_is_above_the_exact_one() {
    const DEGREE: usize = 1 << 16;
    let overflow = Overflow::new(DEGREE, Slots::Complex, &[5; 3]);
    let exact =
        |limit: u32| 2.0 * DEGREE as f64 * exact_tail(SPARSE_WEIGHT + 1, f64::from(limit) + 0.5);
    (8..=overflow.limit())
        .for_each(|limit| assert!(exact(limit) <= overflow.tail(limit), "{limit}"));
    assert!(overflow.tail(overflow.limit()) <= FAILURE);
    assert!(exact(overflow.limit() - 2) > FAILURE);
}
