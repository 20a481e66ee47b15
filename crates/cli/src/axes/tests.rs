use cipherblas::{Error, Job, Operand};

use super::Meetings;

#[test]
fn columns_meet_where_the_formula_pairs_them() {
    let square: &[usize] = &[3, 3];
    for (formula, meet) in [
        ("x @ w.T", true),
        ("x @ w", false),
        ("x.T @ w", false),
        ("x - 1e-3 * w ** 2", true),
        ("x + w.T", false),
        ("(x @ w) @ x.T", true),
        ("sum(x, 0) * w.mean(axis=-2)", true),
        ("sum(x, axis=1) * w", false),
        ("sum(x, 0, True).T * w", false),
        ("sum(x, (0, 1), keepdims=True) + w", false),
        ("-x / .5 + +w", true),
    ] {
        let meetings = Meetings::trace(formula, &[("x", square), ("w", square)]).expect(formula);
        assert_eq!(meetings.columns_meet(0, 1), meet, "{formula}");
    }
}

#[test]
fn shapes_fit_exactly_where_the_library_says_so() {
    let shapes: [&[usize]; 5] = [&[2], &[2, 1], &[1, 3], &[2, 3], &[2, 3, 2]];
    for formula in [
        "x @ w",
        "x * w.T - 1",
        "sum(x, 1) + w",
        "x.mean(-1, keepdims=True) @ w",
    ] {
        for (x, w) in shapes.into_iter().flat_map(|x| shapes.map(|w| (x, w))) {
            let job = Job::new(formula)
                .unwrap()
                .encrypted("x", Operand::integer(x, 0..=1))
                .plain("w", Operand::integer(w, 0..=1));
            let fits = !matches!(job.plan(), Err(Error::Invalid(_)));
            let traced = Meetings::trace(formula, &[("x", x), ("w", w)]);
            assert_eq!(traced.is_some(), fits, "{formula} for {x:?} and {w:?}");
        }
    }
}

#[test]
fn a_convolution_keeps_the_axes_of_its_batch_and_its_outputs() {
    let formula = "sum(conv2d(x, k, stride=(2, 1)), (1, 2, 3)) - y";
    let trace = |y| {
        Meetings::trace(
            formula,
            &[("x", &[5, 2, 8, 8]), ("k", &[4, 2, 3, 3]), ("y", y)],
        )
    };
    assert!(
        trace(&[5])
            .unwrap()
            .pairs_more_than(&trace(&[5, 1]).unwrap())
    );
    assert!(trace(&[4]).is_none());
}
