//! The promised bound holds at the edges of what a plan admits.

use cipherblas::ndarray::{Array2, array};
use cipherblas::{Client, Error, Job, Method, Operand, Scheme, Security};

use crate::harness::{Case, RLWE_METHODS, assert_refused, integers, reals, times};

/// Covering the junk of a bicyclic product limits its precision, so its weights are public here.
fn named(job: Job, method: Method) -> Job {
    if method == Method::Bicyclic {
        job.public_plain()
    } else {
        job
    }
    .method(method)
}

#[test]
fn the_bound_holds_when_every_entry_is_at_the_same_corner() {
    // Equal signs make the largest result, and weights just under a half step round worst.
    for weight in [1.0, -1.0, 1.0 - 0.499 / 4096.0, 1.0 - 0.499 / 65536.0] {
        let x = Array2::from_elem((9, 1500), 2.0);
        let w = Array2::from_elem((1500, 3), weight);
        let case = Case::new("x @ w", &x).plain("w", &w);
        for (tolerance, method) in [1.0, 0.03, 1e-5, 1e-6]
            .into_iter()
            .flat_map(|t| RLWE_METHODS.map(|m| (t, m)))
        {
            let job = named(case.job(), method).tolerance(tolerance);
            // The finest tolerance leaves the slot methods no room for a blur.
            let plan = match method {
                _ if tolerance > 1e-6 => job.plan(),
                Method::Blas => job.plan(),
                Method::Bicyclic => job.private_result().plan(),
                _ => continue,
            };
            let plan = plan.unwrap();
            case.check(&plan, &Array2::from_elem((9, 3), 3000.0 * weight));
        }
    }
}

#[test]
fn a_declared_norm_admits_one_entry_that_takes_all_of_it() {
    let x = Array2::<f64>::eye(64) * 8.0;
    let w = Array2::<f64>::eye(64) * -16.0;
    let job = Job::new("x @ w").unwrap();
    let job = job.encrypted("x", Operand::real([64, 64], -8.0..=8.0).row_norm(8.0));
    let job = job.plain("w", Operand::real([64, 64], -16.0..=16.0).column_norm(16.0));
    for method in RLWE_METHODS {
        let plan = job.clone().method(method).plan().unwrap();
        Case::new("", &x)
            .plain("w", &w)
            .check(&plan, &(Array2::eye(64) * -128.0));
    }
}

#[test]
fn the_bound_is_within_a_hundred_times_the_error() {
    let x = reals(1, (200, 96), 1.0);
    let w = reals(2, (96, 40), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    for method in RLWE_METHODS {
        let plan = case.job().method(method).tolerance(1e-3).plan().unwrap();
        assert!(case.check(&plan, &times(&x, &w)) * 100.0 > plan.error_bound());
    }
}

#[test]
fn zero_weights_the_identity_and_zero_inputs_are_right() {
    let x = reals(1, (5, 4), 3.0);
    let mut gaps = reals(2, (4, 4), 1.0);
    gaps.column_mut(2).fill(0.0);
    for (x, w) in [
        (&x, Array2::zeros((4, 4))),
        (&x, Array2::eye(4)),
        (&x, gaps.clone()),
        (&(&x * 0.0), gaps),
    ] {
        let case = Case::new("x @ w", x).plain("w", &w);
        for method in RLWE_METHODS {
            case.check(&case.job().method(method).plan().unwrap(), &times(x, &w));
        }
    }
}

#[test]
fn tiny_and_huge_operands_keep_their_relative_precision() {
    for (x_size, w_size) in [(1.0, 1e-12), (1e-90, 1e-90), (1e90, 1e90), (1e90, 1e-90)] {
        let x = reals(1, (6, 9), x_size);
        let w = reals(2, (9, 4), w_size);
        let case = Case::new("x @ w", &x).plain("w", &w);
        for method in RLWE_METHODS {
            let plan = case.job().method(method).plan().unwrap();
            assert!(plan.error_bound() < 1e-4 * x_size * w_size, "{plan}");
            case.check(&plan, &times(&x, &w));
        }
    }
}

#[test]
fn mixed_magnitudes_get_an_honest_bound() {
    let x = array![[0.3, 150000.25, 4e-9, 2.0]];
    let w = reals(2, (4, 4), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    case.check(&case.job().plan().unwrap(), &times(&x, &w));
    case.check(&case.job().tolerance(1e-8).plan().unwrap(), &times(&x, &w));
}

#[test]
fn large_integers_are_exact_or_refused() {
    let product = |x: i64, w: i64| Case::new("x @ w", &array![[x]]).plain("w", &array![[w]]);
    for (x, w) in [
        (2_000_000_000, 2_000_000_000),
        (-1 << 40, 3),
        ((1 << 53) - 1, -1),
    ] {
        let case = product(x, w);
        case.check_exact(&case.job().plan().unwrap(), &array![[x * w]]);
    }
    assert_refused!(
        product(i64::MIN, 1).job().plan(),
        OutOfBounds,
        "row 0, column 0",
        "2^53"
    );
    assert_refused!(
        product(1 << 40, 1 << 40).job().plan(),
        Limit,
        "too large to compute exactly"
    );
}

#[test]
fn whole_floats_are_exact_on_request_and_fractions_are_refused() {
    let w = array![[2.0], [-3.0]];
    let case = Case::new("x @ w", &array![[4.0, 7.0]]).plain("w", &w);
    case.check_exact(&case.job().exact().plan().unwrap(), &array![[-13]]);
    let fractions = Case::new("x @ w", &array![[0.4, 1.7]]).plain("w", &w);
    assert_refused!(
        fractions.job().exact().plan(),
        OutOfBounds,
        "row 0, column 0",
        "fraction"
    );
}

#[test]
fn integers_with_a_tolerance_are_approximate() {
    let x = integers(1, (7, 30), 1 << 20);
    let w = integers(2, (30, 3), 1 << 20);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let plan = case.job().tolerance(1e7).plan().unwrap();
    assert_eq!(plan.scheme(), Scheme::Ckks);
    case.check(&plan, &times(&x, &w).mapv(|value| value as f64));
}

#[test]
fn the_best_tolerance_that_a_refusal_names_can_be_met() {
    let x = reals(1, (3, 20), 1.0);
    let w = reals(2, (20, 3), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    for job in [case.job(), case.job().method(Method::Diagonal)] {
        let within = |tolerance| job.clone().tolerance(tolerance).plan();
        let Err(Error::Tolerance {
            requested, best, ..
        }) = within(1e-30)
        else {
            panic!("f64 cannot hold this result to 1e-30");
        };
        assert_eq!(requested, 1e-30);
        case.check(&within(best).unwrap(), &times(&x, &w));
        assert_refused!(within(best * 0.85), Tolerance);
    }
}

#[test]
fn each_security_level_stays_inside_its_table() {
    let x = reals(1, (4, 8), 1.0);
    let w = reals(2, (8, 4), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    for (level, limits) in [
        (Security::Bits128, [26, 53, 106, 214, 430]),
        (Security::Bits192, [0, 36, 73, 147, 297]),
        (Security::Bits256, [0, 27, 56, 114, 230]),
    ] {
        let [blas, diagonal, bicyclic] = RLWE_METHODS;
        for (method, tolerance) in [
            (blas, 0.1),
            (blas, 1e-5),
            (blas, 1e-11),
            (diagonal, 0.1),
            (diagonal, 1e-7),
            (bicyclic, 1e-7),
        ] {
            let plan = named(case.job(), method)
                .security(level)
                .tolerance(tolerance)
                .plan()
                .unwrap();
            let row = plan.ring_degree().unwrap().ilog2() as usize - 10;
            assert!(
                plan.security() >= level && plan.log_q().unwrap() <= limits[row],
                "{plan}"
            );
            case.check(&plan, &times(&x, &w));
        }
    }
}

#[test]
fn a_result_goes_only_into_a_type_that_holds_it() {
    let reply = |case: Case<f64>, job: Job| {
        let plan = job.plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let input = client.encrypt("x", &array![[100.0, 3.0]]).unwrap();
        let reply = case
            .server(&plan)
            .unwrap()
            .eval(client.public_keys(), [&input])
            .unwrap();
        (client, reply)
    };
    let case =
        |weight| Case::new("x @ w", &array![[100.0, 3.0]]).plain("w", &array![[2.0], [weight]]);

    let (client, exact) = reply(case(1.0), case(1.0).job().exact());
    assert_eq!(client.decrypt::<u8, _>(&exact).unwrap(), array![[203]]);
    assert_eq!(client.decrypt::<f32, _>(&exact).unwrap(), array![[203.0]]);
    assert_refused!(
        client.decrypt::<i8, cipherblas::ndarray::Ix2>(&exact),
        Invalid,
        "i8"
    );
    assert_refused!(
        client.decrypt::<i64, cipherblas::ndarray::Ix1>(&exact),
        Invalid,
        "rank 2"
    );

    let (client, coarse) = reply(case(0.1), case(0.1).job());
    let got: Array2<f32> = client.decrypt(&coarse).unwrap();
    assert!((got[[0, 0]] - 200.3).abs() < 4e-3);
    assert_refused!(
        client.decrypt::<i64, cipherblas::ndarray::Ix2>(&coarse),
        Invalid,
        "f64"
    );

    let (client, fine) = reply(case(0.1), case(0.1).job().tolerance(1e-9));
    assert_refused!(
        client.decrypt::<f32, cipherblas::ndarray::Ix2>(&fine),
        Invalid,
        "f32"
    );
}

#[test]
fn a_gpt2_layer_takes_one_gemm_for_each_request_and_no_more_bytes_than_f64() {
    let job = Job::new("x @ w + b")
        .unwrap()
        .encrypted("x", Operand::real([2048, 768], -2.0..=2.0).row_norm(8.0))
        .plain(
            "w",
            Operand::real([768, 3072], -8.0..=8.0).column_norm(16.0),
        )
        .plain("b", Operand::real([3072], -1.0..=1.0));
    let job = crate::harness::unprotected(job);
    for plan in [job.plan().unwrap(), job.tolerance(1e-3).plan().unwrap()] {
        let summary = format!("{plan:#}");
        assert!(
            summary.contains("fixed masks") && summary.contains("+ 1 GEMMs"),
            "{summary}"
        );
        assert!(plan.sizes().input <= 2048 * 768 * 8 && plan.sizes().output <= 2048 * 3072 * 8);
    }
}
