//! Statements, loops and index maps.

use cipherblas::ndarray::{Array2, Axis, array, concatenate, s};
use cipherblas::{Expr, Job, Method, Operand};

use crate::harness::{Case, assert_refused, integers, reals, times};

fn job(formula: &str) -> cipherblas::Result<Job> {
    Ok(Job::new(formula)?.encrypted("x", Operand::real([4, 6], -1.0..=1.0)))
}

#[test]
fn a_program_has_names_loops_and_comments() {
    let x = integers(1, (3, 4), 3);
    let w = integers(2, (4, 4), 2);
    let text = "# Three steps.\r\nh = x\r\nfor step in range(1, 4):\r\n    h = h @ w + step  # and a bias\r\n\r\nsum = h; sum - x\r\n";
    let case = Case::new(text, &x).plain("w", &w);
    let want = (1..4).fold(x.clone(), |h, step| times(&h, &w) + step) - &x;
    let plan = case.job().plan().unwrap();
    assert_ne!(plan.method(), Method::Tensor);
    case.check_exact(&plan, &want);
}

#[test]
fn an_operand_shadows_a_word_and_a_library() {
    let x = integers(1, (2, 3), 5);
    let case = Case::of("np.sum(0) + max")
        .encrypted("np", &x)
        .plain("max", &x.row(0));
    case.check_exact(
        &case.job().plan().unwrap(),
        &(x.sum_axis(Axis(0)) + x.row(0)),
    );
}

#[test]
fn index_maps_leave_one_product() {
    let x = reals(1, (40, 12), 1.0);
    let w = reals(2, (6, 4), 1.0);
    let left = x.slice(s![.., ..6]);
    let joined = concatenate![Axis(1), x.slice(s![.., 9..]), x.slice(s![.., ..3])];
    let cases = [
        ("x[:, ::2] @ w", x.slice(s![.., ..;2]).dot(&w)),
        ("x.reshape(-1, 2, 6)[:, 0] @ w", left.dot(&w)),
        (
            "(x[:, :6] @ w)[:, ::-1]",
            left.dot(&w).slice(s![.., ..;-1]).to_owned(),
        ),
        (
            "(x[:, :6] @ w)[:, [3, 0]]",
            left.dot(&w).select(Axis(1), &[3, 0]),
        ),
        ("concatenate([x[:, 9:], x[:, :3]], 1) @ w", joined.dot(&w)),
        (
            "einsum('ij,jk->ki', roll(x, 3, 1)[:, :6], w).T",
            joined.dot(&w),
        ),
        (
            "(x[:, :6] @ w).reshape(-1, 8)",
            left.dot(&w).to_shape((20, 8)).unwrap().to_owned(),
        ),
    ];
    for (formula, want) in cases {
        let case = Case::new(formula, &x).plain("w", &w);
        let plan = case.job().tolerance(1e-4).plan().unwrap();
        assert_eq!(plan.method(), Method::Blas, "{plan}");
        case.check(&plan, &want);
    }
}

#[test]
fn a_filter_or_a_pooling_is_one_product_with_the_layer_after_it() {
    let x = reals(1, (300, 8), 1.0);
    let w = reals(2, (2, 2), 1.0);
    let sums = &x.slice(s![.., ..4]) + &x.slice(s![.., 4..]);
    let pooled = (&sums.slice(s![.., ..;2]) + &sums.slice(s![.., 1..;2])) / 4.0;
    let filtered = &x.slice(s![.., ..7]) * w[(0, 0)] + &x.slice(s![.., 1..]) * w[(0, 1)];
    for (formula, want) in [
        (
            "avg_pool2d(x.reshape(-1, 2, 4), 2).flatten(1) @ w",
            pooled.dot(&w),
        ),
        ("x.reshape(-1, 2, 2, 2).mean((1, 3)) @ w", pooled.dot(&w)),
        ("conv1d(x[:, None], w[None, :1])[:, 0]", filtered),
        (
            "concatenate([x[:, :2] @ w[:, :1], x[:, :2] @ w[:, 1:]], 1)",
            x.slice(s![.., ..2]).dot(&w),
        ),
    ] {
        let case = Case::new(formula, &x).plain("w", &w);
        case.check(
            &case
                .job()
                .method(Method::Blas)
                .tolerance(1e-4)
                .plan()
                .unwrap(),
            &want,
        );
    }
}

#[test]
fn rows_stay_free_through_maps_of_the_columns() {
    let w = reals(2, (3, 2), 1.0);
    let case = |rows| {
        Case::new(
            "x.reshape(x.shape[0], 2, 3)[:, 1] @ w",
            &reals(1, (rows, 6), 0.5),
        )
        .plain("w", &w)
    };
    let plan = job("x.reshape(x.shape[0], 2, 3)[:, 1] @ w")
        .unwrap()
        .plain("w", Operand::like(&w))
        .plan()
        .unwrap();
    assert!(plan.is_row_wise("x"));
    case(9).check(&plan, &reals(1, (9, 6), 0.5).slice(s![.., 3..]).dot(&w));
    assert!(!job("x[1:]").unwrap().plan().unwrap().is_row_wise("x"));
}

#[test]
fn limits_for_columns_follow_a_slice() {
    let x = reals(1, (32, 4), 1.0) * array![1e4, 1e-3, 1.0, 1e3];
    let case = Case::new("x[:, :2].T @ x[:, :2]", &x);
    let plan = case.job().plan().unwrap();
    let got: Array2<f64> = case.run(&plan).into_dimensionality().unwrap();
    let want = x.column(1).dot(&x.column(1));
    assert!((got[(1, 1)] - want).abs() < 1e-3 * want, "{plan}");
}

#[test]
fn rust_builds_a_deep_graph_with_shared_parts() {
    let [x, w] = ["x", "w"].map(Expr::new);
    let deep = (0..40).fold(x, |h, _| &h + h.dot(&w));
    let x = array![[1, -2]];
    let w = array![[0, 1], [0, 0]];
    let mut limits = cipherblas::Limits::default();
    limits.formula_bytes = 1 << 14;
    let job = Job::within(&deep, limits)
        .unwrap()
        .encrypted("x", Operand::real([1, 2], -2.0..=2.0));
    let plan = job
        .plain("w", Operand::real([2, 2], -0.02..=0.02))
        .tolerance(1e-3)
        .plan()
        .unwrap();
    let case =
        Case::new(deep.as_ref(), &x.mapv(f64::from)).plain("w", &(w.mapv(f64::from) / 100.0));
    case.check(&plan, &array![[1.0, -1.6]]);
}

#[test]
fn mistakes_are_refused_with_their_place() {
    for (formula, cause) in [
        ("sigmod(x)", "the nearest is `sigmoid`"),
        ("np.concat([x, x])", "the nearest is"),
        ("h = x\nh + g", "line 2: h + g"),
        ("x + 1; x", "this value is not used"),
        ("for _ in range(3):\nx = x + 1\nx", "needs indented lines"),
        ("x.reshape(5, -1)", "do not fill"),
        ("x[4]", "outside an axis of length 4"),
        ("x[2:2]", "is empty"),
        ("x[[0, 1], [1, 2]]", "one axis after the other"),
        ("0 < x < 1", "do not chain"),
        ("(x > 0) + (x > 0.5)", "multiply one of them by 1"),
        ("norm(x, 1)", "An axis goes by name"),
        ("solve(x, x)", "square matrix"),
        ("var(x, axis=0, ddof=4)", "`ddof` must be below"),
    ] {
        assert_refused!(job(formula).and_then(|job| job.plan()), Invalid, cause);
    }
}

#[test]
fn a_program_past_a_limit_is_refused_before_it_runs() {
    for formula in [
        "for _ in range(10 ** 12):\n x = x + 1\nx",
        "for _ in range(60000):\n for _ in range(60000):\n  y = 1\nx",
        "for _ in range(600):\n x = x * 0.5\nx",
        "for _ in range(60):\n x = concatenate([x, x])\nx",
    ] {
        assert_refused!(job(formula).and_then(|job| job.plan()), Limit, "limit");
    }
}
