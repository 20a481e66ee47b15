//! What a bootstrap gives, against what it promises.

use cipherblas_circuits::ckks::{Bootstrapper, Options};
use cipherblas_rlwe::Progress;
use cipherblas_rlwe::slots::KeyList;

use super::fixture::{Fixture, entropy, reals, worst};

#[test]
fn every_slot_is_within_a_bound_that_is_not_far_too_wide() {
    for (degree, bits, limit) in [(256, 10, 1.0), (512, 16, 100.0), (256, 20, 0.25)] {
        let f = Fixture::small(degree, Options::new(1).precision(bits).limit(limit));
        let bound = f.bootstrapper.error_bound();
        assert!(bound <= limit * 0.5f64.powi(bits as i32));
        let error = f.check_hard_cases(limit);
        assert!(error > bound / 16.0, "{error} against {bound}");
    }
}

#[test]
fn two_real_ciphertexts_ride_in_one_bootstrap() {
    let f = Fixture::small(256, Options::new(1));
    let values = [reals(f.slots(), 1), vec![-1.0; f.slots()]];
    let inputs = values.each_ref().map(|own| f.encrypt(own));
    let results = f
        .bootstrapper
        .bootstrap_reals(inputs.each_ref(), &f.keys)
        .unwrap();
    for (result, input) in results.iter().zip(&inputs) {
        assert!(worst(&f.decrypt(result), &f.decrypt(input)) <= f.bootstrapper.error_bound());
    }
}

#[test]
fn few_slots_take_smaller_keys_and_come_back_repeated() {
    let options = Options::new(1);
    let of_all = Bootstrapper::insecure(1024, options).unwrap();
    for slots in [2, 16] {
        let f = Fixture::small(1024, options.slots(slots));
        assert!(f.bootstrapper.key_bytes() < of_all.key_bytes());
        // The other slots need not be zero.
        let values = reals(f.slots(), 3);
        let result = f
            .bootstrapper
            .bootstrap(&f.encrypt(&values), &f.keys)
            .unwrap();
        let want = values[..slots].repeat(f.slots() / slots);
        assert!(worst(&f.decrypt(&result), &want) <= result.private_error_bound());
        assert!(result.private_error_bound() < 1e-4);
    }
}

#[test]
fn the_facts_hold_through_products_and_bootstraps_in_turn() {
    let f = Fixture::small(256, Options::new(2).precision(20));
    let list = KeyList::default().with_relinearisation();
    let keys = f.key.evaluation_keys(&list, &mut entropy()).unwrap();
    let mut want = Vec::from_iter(
        reals(f.slots(), 4)
            .iter()
            .map(|own| 1.0 - own.abs() / 200.0),
    );
    let mut x = f.encrypt(&want);
    let mut bootstraps = 0;
    for _ in 0..8 {
        if f.bootstrapper.levels_left(&x) == 0 {
            x = f.bootstrapper.bootstrap(&x, &f.keys).unwrap();
            bootstraps += 1;
        }
        x = x
            .multiply(&x)
            .unwrap()
            .relinearise(&keys)
            .unwrap()
            .rescale()
            .unwrap();
        want.iter_mut().for_each(|own| *own *= *own);
        assert!(worst(&f.decrypt(&x), &want) <= x.private_error_bound());
    }
    assert_eq!(bootstraps, 3);
    assert!(x.private_error_bound() < 0.01);
}

#[test]
fn threads_change_no_value_and_the_work_can_be_cancelled() {
    let f = Fixture::small(256, Options::new(1));
    let input = f.encrypt(&reals(f.slots(), 5));
    let [alone, shared] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let progress = Progress::new();
        let result = pool.install(|| {
            f.bootstrapper
                .with_progress(&progress)
                .bootstrap(&input, &f.keys)
        });
        assert_eq!(progress.fraction(), 1.0);
        f.decrypt(&result.unwrap())
    });
    assert_eq!(alone, shared);

    let cancelled = Progress::new();
    cancelled.cancel();
    assert!(
        f.bootstrapper
            .with_progress(&cancelled)
            .bootstrap(&input, &f.keys)
            .is_err()
    );
    assert!(
        f.bootstrapper
            .keys(&f.key, &mut entropy(), &cancelled)
            .is_err()
    );
}
