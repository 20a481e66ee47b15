//! Formulas beyond one product, with no scheme or method named unless a test is about one.

use cipherblas::ndarray::{Array1, Array2, Array4, Axis, Ix2, arr0, array, s};
use cipherblas::{Client, Encryptor, Expr, Job, Method, Operand, Scheme, Server};

use crate::harness::{Case, assert_refused, convolve, integers, largest_error, reals, times};

#[test]
fn numbers_do_not_overflow_silently() {
    let x = Array1::from_iter(0..50i64);
    let case = Case::new("x * 5000 * 5000", &x);
    case.check_exact(&case.job().plan().unwrap(), &(&x * 25_000_000));
}

#[test]
fn two_encrypted_integers_multiply() {
    let case = Case::new("x * y", &arr0(6i64)).encrypted("y", &arr0(9));
    case.check_exact(&case.job().plan().unwrap(), &arr0(54));
}

#[test]
fn sixty_plain_factors_use_up_no_scale() {
    let case = Case::new(&format!("x{}", " * 0.8".repeat(60)), &array![0.6]);
    let plan = case.job().plan().unwrap();
    let want = 0.6 * 0.8f64.powi(60);
    case.check(&plan, &array![want]);
    assert!(plan.error_bound() < want * 1e-5, "{plan}");
}

#[test]
fn mixed_magnitudes_get_an_honest_bound() {
    let x = array![0.3, 150000.25, 4e-9, 2.0];
    let w = reals(1, (4, 3), 1.0);
    let case = Case::new("(x + v) @ w", &x).plain("v", &x).plain("w", &w);
    case.check(&case.job().plan().unwrap(), &(&x + &x).dot(&w));
}

#[test]
fn terms_at_different_levels_add() {
    let x = reals(1, (9, 20), 1.0);
    let w = reals(2, (20, 7), 1.0);
    let b = reals(3, 7, 1.0);
    let case = Case::new("(x @ w + b) * (x @ w + b) + x @ w", &x)
        .plain("w", &w)
        .plain("b", &b);
    case.check(
        &case.job().plan().unwrap(),
        &((times(&x, &w) + &b).pow2() + times(&x, &w)),
    );
}

#[test]
fn a_sum_over_rows_takes_no_more_than_the_planned_rows() {
    let x = reals(1, (8, 3), 1.0);
    let b = reals(2, 3, 1.0);
    let mean = Case::new("mean(x, 0)", &x);
    let gram = Case::new("(x + b).T @ (x + b)", &x).plain("b", &b);
    for (case, want) in [
        (mean, x.mean_axis(Axis(0)).unwrap().into_dyn()),
        (gram, times(&(&x + &b).t(), &(&x + &b)).into_dyn()),
    ] {
        let plan = case.job().plan().unwrap();
        case.check(&plan, &want);
        let more = Client::generate(&plan)
            .unwrap()
            .encrypt("x", &reals(1, (9, 3), 1.0));
        assert_refused!(more, Invalid, "9x3", "8x3");
    }
}

#[test]
fn additive_schemes_take_elementwise_formulas() {
    for scheme in [Scheme::Paillier, Scheme::Ristretto] {
        let case = Case::new("x + v", &array![-70i64]).plain("v", &array![8]);
        case.check_exact(&case.job().scheme(scheme).plan().unwrap(), &array![-62]);
    }
    let x = integers(1, (5, 3), 99);
    let g = integers(2, 3, 99);
    let case = Case::new("sum((x - g) * g, 0) * 3", &x).plain("g", &g);
    let want = ((&x - &g) * &g).sum_axis(Axis(0)) * 3;
    let square = Case::new("x * x", &x).job().scheme(Scheme::Ristretto);
    assert_refused!(square.plan(), Unsupported, "ckks or bfv");
    case.check_exact(&case.job().scheme(Scheme::Ristretto).plan().unwrap(), &want);
}

#[test]
fn linear_formulas_fold_into_one_product() {
    let x = reals(1, (3000, 64), 1.0);
    let w = reals(2, (64, 64), 1.0);
    let g = reals(3, 64, 1.0);
    let case = Case::new("((x - g) * g @ w * 2 + 1) @ w / 4 - x @ w + g * x", &x)
        .plain("w", &w)
        .plain("g", &g);
    let plan = case.job().plan().unwrap();
    assert_eq!(plan.method(), Method::Blas, "{plan}");
    case.check(
        &plan,
        &((((&x - &g) * &g).dot(&w) * 2.0 + 1.0).dot(&w) / 4.0 - x.dot(&w) + &g * &x),
    );
}

#[test]
fn products_of_several_inputs_add_up_in_one_gemm() {
    // More rows than a ring holds, so that blocks share their masks.
    let x = reals(1, (5000, 40), 1.0);
    let y = reals(2, (5000, 9), 3.0);
    let z = reals(3, (5000, 40), 0.1);
    let w = reals(4, (40, 40), 1.0);
    let v = reals(5, (9, 40), 1.0);
    let case = Case::new("(x - z) @ w + y @ v + z + 2", &x)
        .encrypted("y", &y)
        .encrypted("z", &z);
    let case = case.plain("w", &w).plain("v", &v);
    let plan = case.job().plan().unwrap();
    assert_eq!(plan.method(), Method::Blas, "{plan}");
    case.check(&plan, &((&x - &z).dot(&w) + y.dot(&v) + &z + 2.0));

    let x = integers(1, (30, 5), 99);
    let y = integers(2, (30, 7), 99);
    let w = integers(3, (5, 7), 99);
    let case = Case::new("x @ w - y", &x).encrypted("y", &y).plain("w", &w);
    let plan = case
        .job()
        .method(Method::Blas)
        .public_encryption()
        .plan()
        .unwrap();
    case.check_exact(&plan, &(times(&x, &w) - &y));
}

#[test]
fn a_number_leaves_a_product_of_encrypted_matrices() {
    let x = reals(1, (40, 30), 1.0);
    let y = reals(2, (50, 30), 1.0);
    let case = Case::new("(x * 3) @ y.T / -8 + 1", &x).encrypted("y", &y);
    for method in [Method::Blas, Method::Bicyclic, Method::Tensor] {
        case.check(
            &case.job().method(method).plan().unwrap(),
            &(times(&x, &y.t()) * -0.375 + 1.0),
        );
    }
}

#[test]
fn a_chain_is_ordered_by_cost_and_a_repeated_part_is_computed_once() {
    let unit = |shape: &[usize]| Operand::real(shape, -1.0..=1.0);
    let summary = |formula: &str| {
        let job = Job::new(formula)
            .unwrap()
            .encrypted("x", unit(&[60, 60]))
            .encrypted("y", unit(&[60]));
        let summary = format!("{:#}", job.method(Method::Tensor).plan().unwrap());
        let ops = summary.lines().filter(|line| line.contains(" = "));
        Vec::from_iter(ops).join("\n")
    };
    assert_eq!(summary("x @ x @ y"), summary("x @ (x @ y)"));
    assert_eq!(summary("(x @ y) * (x @ y)"), summary("(x @ y) ** 2"));
    assert_ne!(summary("(x @ y) * (y @ x)"), summary("(x @ y) ** 2"));
}

#[test]
fn row_wise_formulas_take_any_number_of_rows() {
    let w = reals(1, (4, 2), 1.0);
    let unit = || Operand::real([100, 4], -1.0..=1.0);
    let job = Job::new("(x * y) @ w - sum(x, 1, keepdims=True)").unwrap();
    let plan = job
        .encrypted("x", unit())
        .encrypted("y", unit())
        .plain("w", Operand::like(&w))
        .plan()
        .unwrap();
    let case = |x: &Array2<f64>, y: &Array2<f64>| Case::new("", x).encrypted("y", y).plain("w", &w);
    for rows in [1, 100, 700] {
        let x = reals(2, (rows, 4), 1.0);
        let y = reals(3, (rows, 4), 1.0);
        case(&x, &y).check(
            &plan,
            &((&x * &y).dot(&w) - x.sum_axis(Axis(1)).insert_axis(Axis(1))),
        );
    }
    let client = Client::generate(&plan).unwrap();
    let x = reals(2, (3, 4), 1.0);
    let inputs = [
        client.encrypt("x", &x).unwrap(),
        client.encrypt("y", &x.slice(s![..1, ..])).unwrap(),
    ];
    let uneven = case(&x, &x)
        .server(&plan)
        .unwrap()
        .eval(client.public_keys(), &inputs);
    assert_refused!(uneven, Invalid, "`x` is 3x4", "`y` is 1x4");
}

#[test]
fn a_bias_that_differs_inside_a_stack_never_goes_missing() {
    let x = integers(1, (5, 4, 6), 9);
    let w = integers(2, (6, 2), 9);
    let b = integers(3, (4, 2), 99);
    let case = Case::new("", &x).plain("w", &w).plain("b", &b);
    let want = times(&x.to_shape((20, 6)).unwrap(), &w)
        .into_shape_clone((5, 4, 2))
        .unwrap()
        + &b;
    let job = Job::new("x @ w + b")
        .unwrap()
        .encrypted("x", Operand::integer([3, 4, 6], -9..=9));
    let job = job
        .plain("w", Operand::like(&w))
        .plain("b", Operand::like(&b));
    for method in [Method::Blas, Method::Diagonal, Method::Bicyclic] {
        let plan = job.clone().method(method).plan().unwrap();
        assert_refused!(
            Client::generate(&plan).unwrap().encrypt("x", &x),
            Invalid,
            "shape mismatch"
        );
    }
    case.check_exact(&job.clone().method(Method::Tensor).plan().unwrap(), &want);
}

#[test]
fn stacks_broadcast() {
    let x = integers(1, (2, 1, 3, 4), 9);
    let y = integers(2, (5, 4, 2), 9);
    let want = Array4::from_shape_fn((2, 5, 3, 2), |(a, b, row, column)| {
        (0..4)
            .map(|at| x[[a, 0, row, at]] * y[[b, at, column]])
            .sum::<i64>()
    });
    for case in [
        Case::new("x @ y", &x).encrypted("y", &y),
        Case::new("x @ y", &x).plain("y", &y),
    ] {
        case.check_exact(&case.job().plan().unwrap(), &want);
    }
}

#[test]
fn a_convolution_has_channels_strides_and_padding() {
    let x = reals(1, (2, 3, 9, 8), 1.0);
    let k = reals(2, (4, 3, 3, 2), 1.0);
    let mut want = Array4::zeros((2, 4, 5, 5));
    for (image, output, channel) in cipherblas::ndarray::indices((2, 4, 3)) {
        let part = convolve(
            &x.slice(s![image, channel, .., ..]),
            &k.slice(s![output, channel, .., ..]),
            2,
            1,
        );
        want.slice_mut(s![image, output, .., ..])
            .scaled_add(1.0, &part);
    }
    let formula = "conv2d(x, k, stride=2, padding=1)";
    let cases = [
        Case::new(formula, &x).plain("k", &k),
        Case::new(formula, &x).encrypted("k", &k),
        Case::of(formula).plain("x", &x).encrypted("k", &k),
    ];
    for (case, method) in cases
        .iter()
        .flat_map(|case| [(case, Method::Blas), (case, Method::Tensor)])
    {
        case.check(&case.job().method(method).plan().unwrap(), &want);
    }
}

/// The image gets its one row from a plain array, so no encrypted operand has that axis.
#[test]
fn an_image_of_one_row_is_padded_above_and_below() {
    let x = array![1, 2, 3];
    let y = array![[10, 20, 30]];
    let k = array![[1, 2, 3], [4, 5, 6], [7, 8, 9]];
    let case = |formula| {
        Case::new(formula, &x)
            .plain("g", &array![[1]])
            .plain("k", &k)
    };
    let alone = case("conv2d(x + g, k, padding=1)");
    alone.check_exact(&alone.job().plan().unwrap(), &array![[28, 47, 32]]);
    let beside_rows = case("y + conv2d(x + g, k, padding=1)").encrypted("y", &y);
    beside_rows.check_exact(&beside_rows.job().plan().unwrap(), &array![[38, 67, 62]]);
}

#[test]
fn senders_share_one_public_key() {
    let parts = [1, 2, 3].map(|seed| integers(seed, (6, 4), 1000));
    let job = ["a", "b", "c"]
        .iter()
        .fold(Job::new("a + b - 2 * c").unwrap(), |job, name| {
            job.encrypted(name, Operand::integer([6, 4], -1000..=1000))
        });
    for job in [
        job.clone().public_encryption(),
        job.clone().scheme(Scheme::Ristretto),
        job.scheme(Scheme::Paillier),
    ] {
        let plan = job.plan().unwrap();
        let owner = Client::generate(&plan).unwrap();
        let send = |(name, part)| {
            Encryptor::new(&plan, owner.public_keys())
                .unwrap()
                .encrypt(name, part)
                .unwrap()
        };
        let inputs = [("a", &*parts[0]), ("b", &*parts[1]), ("c", &*parts[2])].map(send);
        let total = Server::builder(&plan)
            .prepare()
            .unwrap()
            .eval(owner.public_keys(), &inputs)
            .unwrap();
        assert_eq!(
            owner.decrypt::<i64, Ix2>(&total).unwrap(),
            &parts[0] + &parts[1] - &parts[2] * 2
        );
    }
}

#[test]
fn operators_build_the_formula_that_they_spell() {
    let [x, w] = ["x", "w"].map(Expr::new);
    let formula = (2.0 - (&x - (&x * &x).dot(&w.t()))).sum(-1) * (-&x).pow(3).mean(1) / -4.0;
    let x = reals(1, (5, 3), 1.0);
    let w = reals(2, (3, 3), 1.0);
    let want = (2.0 - (&x - x.pow2().dot(&w.t()))).sum_axis(Axis(1))
        * (-&x).powi(3).mean_axis(Axis(1)).unwrap()
        / -4.0;
    let case = Case::new(formula.as_ref(), &x).plain("w", &w);
    case.check(&case.job().plan().unwrap(), &want);

    let endless = (0..100).fold(Expr::new("x"), |part, _| &part * &part);
    assert_refused!(Job::new(endless), Limit);
}

#[test]
fn high_powers_run_or_are_refused() {
    let x = reals(1, 10, 1.0);
    let case = Case::new("x ** 37 - x ** 2", &x);
    case.check(&case.job().plan().unwrap(), &(x.powi(37) - x.pow2()));
    let deep = Case::new("((((x ** 64) ** 64) ** 64) ** 64) ** 64", &x)
        .job()
        .plan();
    assert_refused!(deep, Limit, "products in a row");
}

/// Columns from 1e-3 to 1e3 in size.
fn uneven_table(seed: u64) -> (Array2<f64>, Array1<f64>) {
    let sizes = Array1::logspace(10.0, -3.0, 3.0, 7);
    (reals(seed, (40, 7), 1.0) * &sizes, sizes)
}

#[test]
fn small_columns_keep_their_precision() {
    let (x, sizes) = uneven_table(1);
    let (y, _) = uneven_table(2);
    let mean = x.mean_axis(Axis(0)).unwrap();
    let outer = &sizes * &sizes.view().insert_axis(Axis(1)) * 40.0;
    for (case, want) in [
        (Case::new("x.T @ x", &x), x.t().dot(&x)),
        (
            Case::new("x.T @ x + y.T @ y", &x).encrypted("y", &y),
            x.t().dot(&x) + y.t().dot(&y),
        ),
        (
            Case::new("(x - m).T @ (x - m)", &x).plain("m", &mean),
            (&x - &mean).t().dot(&(&x - &mean)),
        ),
    ] {
        let plan = case.job().plan().unwrap();
        let errors = (case.run::<f64>(&plan) - &want).abs();
        let bounds = plan.error_bounds();
        assert!(
            errors
                .iter()
                .zip(&bounds)
                .all(|(error, bound)| error <= bound),
            "{plan}"
        );
        assert!(
            bounds
                .iter()
                .zip(&outer)
                .all(|(bound, size)| *bound < 1e-4 * size),
            "{plan}"
        );
        assert_eq!(
            bounds.fold(0.0, |most, bound| bound.max(most)),
            plan.error_bound()
        );
    }
}

#[test]
fn weights_make_up_for_the_sizes_of_columns() {
    let (x, sizes) = uneven_table(1);
    let w = reals(2, (7, 3), 1.0) / sizes.view().insert_axis(Axis(1));
    let case = Case::new("x @ w + 1", &x).plain("w", &w);
    let declared = Job::new("x @ w + 1")
        .unwrap()
        .encrypted(
            "x",
            Operand::real([40, 7], -1e3..=1e3).column_limits(sizes.clone()),
        )
        .plain(
            "w",
            Operand::real([7, 3], -1e3..=1e3).row_limits(sizes.recip()),
        );
    for job in [case.job(), declared] {
        let plan = job.plan().unwrap();
        assert!(plan.error_bound() < 1e-3, "{plan}");
        largest_error(&plan, &case.run(&plan), &(x.dot(&w) + 1.0));
        let mut spoilt = x.clone();
        spoilt[[3, 1]] = 1.0;
        let refusal = Client::generate(&plan).unwrap().encrypt("x", &spoilt);
        assert_refused!(refusal, OutOfBounds, "row 3, column 1", "0.015625");
    }
    let wrong = |limits: &[f64]| {
        Job::new("x * 2")
            .unwrap()
            .encrypted(
                "x",
                Operand::real([2, 2], -1.0..=1.0).column_limits(limits.to_vec()),
            )
            .plan()
    };
    for limits in [&[1.0][..], &[1.0, f64::NAN], &[1.0, -1.0], &[1.0; 3]] {
        assert_refused!(wrong(limits), Invalid, "one for each");
    }
}
