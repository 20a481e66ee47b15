//! The paper's four maps: their results in every kind of hypercube, and their costs.

use cipherblas_rlwe::slots::{Format, KeyList};
use cipherblas_rlwe_matmul::diagonal::{
    Dimension, Hoisting, KeyStrategy, LinearMap, Options, Split,
};
use proptest::prelude::*;

use super::plain::{Fixture, KINDS, POWERS};
use super::{any_options, run};

const ALONG: Option<Dimension> = Some(Dimension::Along);

/// Checks a random dense map against the plain product, and returns it.
fn check(
    f: &mut Fixture,
    dimension: Option<Dimension>,
    blocks: bool,
    options: &Options,
) -> LinearMap {
    let engine = f.engine.clone();
    let cube = f.engine.hypercube();
    let degree = cube.degree();
    let width = cube.coordinates();
    let len = cube.row_len();
    let matrix = f.random(degree * degree);
    let block = |to: usize, from: usize| matrix[to * degree + from];
    let element = |to: usize, from: usize, k: usize| block(to, from * width + k);
    let map = match (dimension, blocks) {
        (Some(dimension), false) => LinearMap::matmul_1d(&engine, dimension, element, options),
        (Some(dimension), true) => LinearMap::block_matmul_1d(&engine, dimension, block, options),
        (None, false) => LinearMap::matmul_full(&engine, element, options),
        (None, true) => LinearMap::block_matmul_full(&engine, block, options),
    };

    let (x, secret) = f.sample();
    let mut want = Vec::new();
    for to in 0..cube.slots() {
        let in_line = |from: &usize| match dimension {
            Some(Dimension::Along) => from / len == to / len,
            Some(Dimension::Across) => from % len == to % len,
            None => true,
        };
        let term = |from: usize| {
            let slot = &x[from * width..][..width];
            let dot = |at| {
                (0..width).fold(0.0, |sum, k| {
                    f.add_product(sum, block(to * width + at, from * width + k), slot[k])
                })
            };
            if blocks {
                (0..width).map(dot).collect()
            } else {
                f.times(&matrix[to * degree + from * width..][..width], slot)
            }
        };
        want.extend(
            (0..cube.slots())
                .filter(in_line)
                .map(term)
                .reduce(|a, b| f.plus(&a, 1.0, &b))
                .unwrap(),
        );
    }
    let map = map.unwrap();
    let output = run(f, &map, &secret).rescale().unwrap();
    f.assert_holds(
        &output.add(&secret.switch_modulus().unwrap()).unwrap(),
        &f.plus(&want, 1.0, &x),
    );
    map
}

proptest! {
    #[test]
    fn property_every_map_equals_the_plain_product(options in any_options(), seed: u64, blocks: bool) {
        for kind in KINDS {
            let mut f = Fixture::small(kind, &[50; 2][..=seed as usize % 2], seed);
            let across = (f.engine.hypercube().rows() == 2).then_some(Some(Dimension::Across));
            for dimension in [ALONG, None].into_iter().chain(across) {
                check(&mut f, dimension, blocks, &options);
            }
        }
    }
}

#[test]
fn every_map_takes_a_prime_power() {
    for kind in POWERS {
        let mut f = Fixture::small(kind, &[50], 1);
        let across = (f.engine.hypercube().rows() == 2).then_some(Some(Dimension::Across));
        for dimension in [ALONG, None].into_iter().chain(across) {
            for options in [Options::default(), Options::plain_diagonal()] {
                check(&mut f, dimension, false, &options);
                check(&mut f, dimension, true, &options);
            }
        }
    }
}

/// The key switches and the products of a dense map.
fn costs(
    kind: (usize, u64),
    dimension: Option<Dimension>,
    blocks: bool,
    options: Options,
) -> (usize, usize) {
    let map = check(
        &mut Fixture::small((kind.0, Some(kind.1)), &[50], 3),
        dimension,
        blocks,
        &options,
    );
    (map.schedule().steps().key_switches(), map.products())
}

#[test]
fn costs_follow_the_papers_formulas() {
    // A good and a bad dimension of 64 slots, and of 32, for which g = 6 does not divide D.
    for (good, bad, len, g, h) in [
        ((128, 257), (256, 257), 64, 8, 8),
        ((64, 257), (128, 641), 32, 6, 6),
    ] {
        for keys in [KeyStrategy::Full, KeyStrategy::Bsgs, KeyStrategy::Minimal] {
            let [flat, root] = [Split::Flat, Split::Root].map(|split| Options::paper(split, keys));
            assert_eq!(costs(good, ALONG, false, flat), (len - 1, len));
            assert_eq!(costs(bad, ALONG, false, flat), (len, 2 * len - 1));
            assert_eq!(costs(good, ALONG, false, root), (g + h - 2, len));
            assert_eq!(costs(bad, ALONG, false, root), (2 * g + h - 2, 2 * len - 1));
        }
    }
    let [flat, root] =
        [Split::Flat, Split::Root].map(|split| Options::paper(split, KeyStrategy::Bsgs));
    // Block maps take D + d - 2 switches, and D + 2d - 2 in a bad dimension.
    assert_eq!(costs((16, 31), ALONG, true, flat), (8, 16));
    assert_eq!(costs((16, 7), ALONG, true, flat), (10, 28));
    assert_eq!(costs((16, 97), None, false, root), (9, 16));
    assert_eq!(costs((16, 17), None, false, root), (9, 14));

    let merged = |mut options: Options| {
        options.merged = true;
        options
    };
    assert_eq!(costs((16, 7), ALONG, true, merged(flat)), (6, 16));
    assert_eq!(costs((16, 97), None, false, merged(root)), (7, 16));
}

#[test]
fn each_strategy_has_the_papers_keys() {
    for (kind, wrap) in [((128, Some(257)), None), ((256, Some(257)), Some(-64))] {
        let mut f = Fixture::small(kind, &[50], 1);
        let cube = f.engine.hypercube();
        for (split, keys, steps) in [
            (Split::Flat, KeyStrategy::Full, (1..64).collect::<Vec<_>>()),
            (
                Split::Flat,
                KeyStrategy::Bsgs,
                (1..8).flat_map(|step| [step, 8 * step]).collect(),
            ),
            (
                Split::Root,
                KeyStrategy::Bsgs,
                (1..8).flat_map(|step| [step, 8 * step]).collect(),
            ),
            (Split::Root, KeyStrategy::Minimal, vec![1, 8]),
        ] {
            let map = check(&mut f, ALONG, false, &Options::paper(split, keys));
            assert_eq!(
                map.schedule().keys(),
                KeyList::new(steps.into_iter().chain(wrap).map(|step| cube.shift(step)))
            );
        }
    }
}

#[test]
fn empty_diagonals_cost_nothing() {
    let mut f = Fixture::small((128, Some(257)), &[50], 1);
    for (offsets, switches) in [
        (&[][..], 0),
        (&[0], 0),
        (&[0, 1, 63], 2),
        (&[0, 8, 16, 24, 32, 40, 48, 56], 4),
    ] {
        let entry =
            |to: usize, from: usize, _| f64::from(offsets.contains(&((from + 64 - to % 64) % 64)));
        let mut options = Options::default();
        options.hoisting = Hoisting::None;
        let map = LinearMap::matmul_1d(&f.engine, Dimension::Along, entry, &options).unwrap();
        assert_eq!(
            (map.schedule().steps().key_switches(), map.products()),
            (switches, offsets.len())
        );
        let (x, secret) = f.sample();
        let sum = |to: usize| {
            offsets.iter().fold(0.0, |sum, offset| {
                f.add_product(sum, 1.0, x[to / 64 * 64 + (to + offset) % 64])
            })
        };
        let want: Vec<f64> = (0..128).map(sum).collect();
        let output = run(&mut f, &map, &secret);
        f.assert_holds(&output, &want);
    }
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let mut f = Fixture::small((256, None), &[50], 1);
    let map = check(&mut f, ALONG, false, &Options::default());
    let keys = f.keys(&map.schedule().keys());
    let (_, input) = f.sample();
    let [one, many] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            map.apply(&input, &keys)
                .unwrap()
                .to_bytes(Format::Whole)
                .unwrap()
        })
    });
    assert!(one == many);
}

#[test]
fn what_is_missing_is_named_before_any_work() {
    let mut f = Fixture::small(KINDS[0], &[50], 1);
    let map = check(
        &mut f,
        ALONG,
        false,
        &Options::paper(Split::Root, KeyStrategy::Bsgs),
    );
    let cube = f.engine.hypercube();
    let partial = f.keys(&KeyList::new([1, 2, 3, 4, 8].map(|step| cube.shift(step))));
    let (_, input) = f.sample();
    let message = |result: cipherblas_rlwe::Result<_>| {
        result
            .map(drop::<cipherblas_rlwe::slots::Ciphertext>)
            .unwrap_err()
            .to_string()
    };
    assert!(message(map.apply(&input, &partial)).contains("no key for rotation by 12"));
    assert_eq!(partial.switches(), 0);

    let keys = f.keys(&map.schedule().keys());
    let lowest = (0..3).fold(input, |x, _| x.switch_modulus().unwrap());
    assert!(message(map.apply(&lowest, &keys)).contains("out of levels"));
    let mut options = Options::paper(Split::Root, KeyStrategy::Bsgs);
    options.level = Some(0);
    let at_the_bottom = LinearMap::matmul_full(&f.engine, |_, _, _| 1.0, &options).unwrap();
    assert!(message(at_the_bottom.apply(&lowest, &keys)).contains("out of levels"));

    assert!(LinearMap::matmul_1d(&f.engine, Dimension::Across, |_, _, _| 1.0, &options).is_err());
    assert!(LinearMap::matmul_full(&f.engine, |_, _, _| f64::NAN, &options).is_err());
    let bfv = Fixture::small(KINDS[2], &[50], 1).engine;
    assert!(LinearMap::block_matmul_full(&bfv, |_, _| 0.5, &options).is_err());
}
