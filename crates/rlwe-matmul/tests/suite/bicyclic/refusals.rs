//! Each refusal names the condition that failed.

use cipherblas_rlwe::slots::{Engine, KeyList, Params};
use cipherblas_rlwe::{Progress, Result};
use cipherblas_rlwe_matmul::bicyclic::{
    Algorithm, Blocks, Chain, Cycle, Homomorphic, Jkls, Lanes, Lu, Matrix, Model, Operand,
    Schedule, Segmented, Side, Tile, Tiled, long_rotate,
};

use super::harness::{Owner, check_plain, cycle, encode, integers};

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let message = result
        .map(drop)
        .expect_err("this must be refused")
        .to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn shapes_that_do_not_fit_an_algorithm() {
    let slots = cycle(64, false);
    let tiled = |sizes, schedule| Tiled::new(slots, [9; 3], sizes, schedule, Blocks::SHARED);
    // The left tile takes n(m + p - 1) slots: 64 here, and 72 below.
    check_plain(&tiled([8, 5, 3], Schedule::BMM_I).unwrap());
    check_plain(&tiled([1, 64, 1], Schedule::BMM_I).unwrap());
    check_plain(&tiled([1, 64, 1], Schedule::bmm_ii(64)).unwrap());
    check_plain(&tiled([8, 1, 7], Schedule::BMM_I).unwrap());
    assert_refused(
        tiled([1, 65, 1], Schedule::BMM_I),
        "65 slots of the left tile, and there are 64",
    );
    assert_refused(tiled([8, 7, 3], Schedule::BMM_I), "72 slots of the left");
    assert_refused(tiled([3, 7, 8], Schedule::BMM_I), "72 slots of the right");
    assert_refused(tiled([2, 5, 7], Schedule::bmm_ii(5)), "70 slots");
    assert_refused(tiled([6, 5, 4], Schedule::BMM_I), "coprime, but 6 and 4");
    assert_refused(
        tiled([2, 5, 3], Schedule::new(2, [1, 1])),
        "must divide the inner dimension 5",
    );
    assert_refused(
        tiled([2, 5, 3], Schedule::new(0, [usize::MAX; 2])),
        "must divide",
    );
    assert_refused(tiled([0, 1, usize::MAX], Schedule::BMM_I), "sizes are 1 to");
    for side in [0, 3, 16, usize::MAX] {
        assert_refused(
            Jkls::new(slots, [9; 3], side, Blocks::SHARED),
            "d² must divide",
        );
    }
    for group in [0, 3, 128] {
        assert_refused(Lu::new(slots, [9; 3], group), "κ must divide");
    }
    assert_refused(Segmented::new(slots, [3, 0, 2]), "is zero");
    assert_refused(Segmented::new(slots, [usize::MAX; 3]), "limit");
    assert_refused(
        Chain::new(slots, &[2, 3, 5], Some(3), &[Schedule::BMM_I]),
        "k + 2 axes",
    );
    assert_refused(
        Chain::new(slots, &[2, 3, 5, 4], None, &[Schedule::BMM_I; 2]),
        "2 and 4",
    );
    assert_refused(
        Chain::new(slots, &[5, 4, 7, 6], None, &[Schedule::BMM_I; 2]),
        "slots of the",
    );
    assert_refused(Cycle::ckks(48), "power of two");
}

#[test]
fn operands_that_do_not_belong_together() {
    let slots = cycle(64, false);
    let values = integers(1, [3, 3]);
    let model = Model::new(slots);
    let padded = |sizes, lanes| Matrix::encode(slots, Tile::new(sizes, lanes)?, values.view());
    let product =
        |left: &Matrix<_>, right| left.multiply(&model, &right, Schedule::BMM_I, Blocks::SHARED);
    let left = padded([3, 4], Lanes::Same).unwrap();
    assert_refused(
        product(&left, padded([5, 7], Lanes::Same).unwrap()),
        "padded to 4 on the left and to 5",
    );
    assert_refused(product(&left, left.t()), "coprime, but 3 and 3");
    assert_refused(
        product(&left, padded([4, 5], Lanes::Rows).unwrap()),
        "lanes",
    );
    assert_refused(
        product(&left, encode(slots, &integers(2, [4, 5]))),
        "shape mismatch",
    );
    assert_refused(
        product(
            &left.truncated(12).unwrap(),
            padded([4, 5], Lanes::Same).unwrap(),
        ),
        "repeat it first",
    );
    let foreign = Matrix::encode(
        cycle(64, true),
        Tile::new([4, 5], Lanes::Same).unwrap(),
        values.view(),
    );
    assert_refused(product(&left, foreign.unwrap()), "is in use");
    assert_refused(padded([9, 8], Lanes::Same), "72 slots");
    assert_refused(left.repeat(&model, 65), "there are 64");
    assert_refused(left.truncated(11), "12 slots must be valid");
    assert_refused(
        padded([2, 3], Lanes::Same).unwrap().to_row_order(&model),
        "one tile",
    );
    assert_refused(long_rotate(&model, &[], 10, 0, 5), "take 1 segments, not 0");

    let algorithm = Lu::new(slots, [3, 3, 2], 1).unwrap();
    assert_refused(
        algorithm.encode(Side::Right, values.view()),
        "shape mismatch",
    );
    assert_refused(algorithm.multiply(&model, &[], &[]), "vectors, not 0");
    assert_refused(algorithm.decode(&[]), "vectors, not 0");
}

#[test]
fn missing_keys_levels_and_ciphertexts() {
    let owner = Owner::new(64, false);
    let slots = cycle(64, false);
    let algorithm =
        Tiled::new(slots, [2, 3, 5], [2, 3, 5], Schedule::BMM_I, Blocks::SHARED).unwrap();
    let [left, right] =
        [[2, 3], [3, 5]].map(|shape| encode(slots, &integers(1, shape)).vectors()[(0, 0)].clone());
    let run =
        |owner: &Owner, list: &KeyList, progress, as_operand: &dyn Fn(_) -> Result<Operand>| {
            let keys = owner.key.evaluation_keys(list, &mut owner.entropy())?;
            let server = Homomorphic::new(&owner.engine, &keys)?.with_progress(progress);
            algorithm.multiply(&server, &[as_operand(&left)?], &[as_operand(&right)?])
        };
    let all = algorithm.counts().unwrap().keys(owner.engine.hypercube());
    let going = Progress::new();
    let cancelled = Progress::new();
    cancelled.cancel();
    run(&owner, &all, &going, &|slots| owner.encrypt(slots)).unwrap();
    assert_eq!(going.fraction(), 1.0);
    assert_refused(
        run(&owner, &all, &cancelled, &|slots| owner.encrypt(slots)),
        "cancel",
    );
    assert_refused(
        run(&owner, &KeyList::default(), &going, &|slots| {
            owner.encrypt(slots)
        }),
        "no key for rotation",
    );
    assert_refused(
        run(&owner, &all, &going, &|slots| {
            slots.encode(&owner.engine, 1.0).map(Operand::from)
        }),
        "neither factor",
    );

    let shallow = || Params::insecure(128, &[50], &[50]).unwrap();
    let owner = Owner::with(Engine::ckks_unchecked(shallow(), 1e3));
    assert_refused(
        run(&owner, &all, &going, &|slots| owner.encrypt(slots)),
        "no level is left",
    );
    assert_refused(
        Cycle::of(&Engine::bfv_unchecked(shallow(), 127).unwrap()),
        "1 modulo 256",
    );
}
