//! The maps between slots and coefficients.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe_matmul::diagonal::{FactoredMap, LinearMap, Options, Packing};
use proptest::prelude::*;

use super::plain::{Fixture, KINDS, POWERS};
use super::{any_options, run};

proptest! {
    #[test]
    fn property_thin_and_full_maps_move_the_right_numbers(options in any_options(), seed: u64) {
        let kinds = KINDS.into_iter().chain([POWERS[seed as usize % POWERS.len()]]);
        for (kind, packing) in kinds.flat_map(|kind| [(kind, Packing::Thin), (kind, Packing::Full)]) {
            let mut f = Fixture::small(kind, &[50], seed);
            let engine = f.engine.clone();
            let numbers = f.random(kind.0);
            let stride = if packing == Packing::Thin { engine.hypercube().coordinates() } else { 1 };
            let kept: Vec<f64> = (0..kind.0).map(|at| if at % stride == 0 { numbers[at] } else { 0.0 }).collect();

            let map = LinearMap::slots_to_coefficients(&engine, packing, &options).unwrap();
            let input = f.encrypt(&kept);
            let output = run(&mut f, &map, &input);
            f.assert_close(&f.key.decrypt_unchecked(&output).unwrap().coefficients(), &kept);

            let map = LinearMap::coefficients_to_slots(&engine, packing, &options).unwrap();
            let plain = engine.encode_coefficients(&numbers, engine.scale()).unwrap();
            let input = f.key.encrypt(&plain, &mut f.entropy).unwrap();
            let output = run(&mut f, &map, &input);
            f.assert_holds(&output, &kept);
        }
    }

    #[test]
    fn property_factored_maps_do_too(options in any_options(), seed: u64, levels in 1..=3usize) {
        check_factored(&mut Fixture::small((64, None), &[50], seed), levels, &options);
    }
}

#[test]
fn a_bad_dimension_costs_thin_maps_nothing() {
    let engine = Fixture::small((128, Some(97)), &[50], 1).engine;
    let cube = engine.hypercube();
    assert!(!cube.is_good());
    for map in [
        LinearMap::slots_to_coefficients,
        LinearMap::coefficients_to_slots,
    ] {
        let map = map(&engine, Packing::Thin, &Options::default()).unwrap();
        assert_eq!(map.products(), cube.slots());
    }
}

fn check_factored(f: &mut Fixture, levels: usize, options: &Options) -> Vec<usize> {
    let engine = f.engine.clone();
    let slots = f.engine.hypercube().slots();
    let (values, secret) = f.sample();
    let reversed = |k: usize| k.reverse_bits() >> (usize::BITS - slots.ilog2());
    let coefficients: Vec<f64> = (0..2 * slots)
        .map(|k| values[2 * reversed(k % slots) + k / slots])
        .collect();

    let forward = FactoredMap::slots_to_coefficients(&engine, levels, options).unwrap();
    let output = forward.apply(&secret, &f.keys(&forward.keys())).unwrap();
    assert_eq!(
        (output.level(), output.scale()),
        (secret.level() - levels, secret.scale())
    );
    f.assert_close(
        &f.key.decrypt_unchecked(&output).unwrap().coefficients(),
        &coefficients,
    );

    let back = FactoredMap::coefficients_to_slots(&engine, levels, options).unwrap();
    let plain = engine
        .encode_coefficients(&coefficients, engine.scale())
        .unwrap();
    let input = f.key.encrypt(&plain, &mut f.entropy).unwrap();
    let keys = f.keys(&back.keys());
    f.assert_holds(&back.apply(&input, &keys).unwrap(), &values);
    forward.factors().iter().map(LinearMap::products).collect()
}

#[test]
fn factors_are_sparse_and_each_takes_a_level() {
    let mut f = Fixture::new(Params::insecure(64, &[50; 6], &[50]).unwrap(), None, 1);
    assert_eq!(
        check_factored(&mut f, 5, &Options::default()),
        [3, 3, 3, 3, 2]
    );

    let params = Params::new(8192, &[46, 40, 40, 40], &[48], Security::Bits128).unwrap();
    let mut f = Fixture::new(params, None, 1);
    assert_eq!(check_factored(&mut f, 3, &Options::default()), [31, 31, 16]);
    let error = FactoredMap::slots_to_coefficients(&f.engine, 4, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("spends 4, but its input has 3"));
}
