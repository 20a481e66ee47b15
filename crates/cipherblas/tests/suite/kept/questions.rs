//! New questions about one table, against the same operations on ndarray.

use cipherblas::ndarray::{Array2, ArrayD, Axis, arr0, s};
use cipherblas::{Error, Goal, Job, Operand, Scheme};
use proptest::prelude::*;

use super::store::{Question, Store, storing};
use crate::harness::{convolve, integers, reals, times};
use crate::writer::{Lengths, Style, write};

pub fn mean(x: &Array2<f64>) -> cipherblas::ndarray::Array1<f64> {
    x.mean_axis(Axis(0)).unwrap()
}

pub fn covariance(x: &Array2<f64>) -> Array2<f64> {
    let centred = x - mean(x);
    times(&centred.t(), &centred) / (x.nrows() - 1) as f64
}

#[test]
fn one_multiplication_serves_the_usual_statistics_precisely() {
    // The columns lie off centre, so that a spare row which counted would show.
    let x = reals(1, (5000, 3), 0.5) + 0.4;
    let w = reals(2, (3, 2), 1.0);
    let b = reals(3, 2, 1.0);
    let weights = reals(4, 5000, 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let kept = store.keep(&x);
    assert_eq!(
        (kept.blocks(), kept.rows(), kept.multiplications_left()),
        (2, 5000, 1)
    );

    let ask = |formula| {
        store
            .ask(formula)
            .on("x", &kept)
            .with(|job| job.tolerance(1e-5))
    };
    ask("x").check(&x);
    ask("mean(x, 0)").check(&mean(&x));
    ask("mean(x + 1)").check(&arr0(x.mean().unwrap() + 1.0));
    ask("var(x, 0)").check(&x.var_axis(Axis(0), 0.0));
    ask("var(x)").check(&arr0(x.var(0.0)));
    ask("cov(x, rowvar=False)").check(&covariance(&x));
    ask("x - mean(x, 0)").check(&(&x - mean(&x)));
    ask("x[:, ::-1] * x").check(&(&x.slice(s![.., ..;-1]) * &x));
    ask("x @ w + b")
        .plain("w", &w)
        .plain("b", &b)
        .check(&(times(&x, &w) + &b));
    ask("x @ w + b")
        .fresh("w", &w)
        .fresh("b", &b)
        .check(&(times(&x, &w) + &b));
    ask("v @ x / 5000")
        .plain("v", &weights)
        .check(&(weights.dot(&x) / 5000.0));
    ask("y @ x / 5000")
        .fresh("y", &weights)
        .check(&(weights.dot(&x) / 5000.0));
}

/// With no blur and every bit sent, the bound is that of the ops' own noise.
#[test]
fn the_tightest_bound_holds_at_the_end_of_the_range_through_every_conversion() {
    let x = Array2::from_elem((9, 4), 1.0);
    let coarse = storing(x.shape(), 3)
        .private_result()
        .tolerance(1e-5)
        .least(Goal::Traffic);
    let store = Store::new(coarse);
    let kept = store.keep(&x);
    let cases: [(&str, ArrayD<f64>); 5] = [
        ("sum(x, 0)", x.sum_axis(Axis(0)).into_dyn()),
        ("x.T @ x", times(&x.t(), &x).into_dyn()),
        ("x * sum(x, 0)", (&x * 9.0).into_dyn()),
        ("x @ x.T", times(&x, &x.t()).into_dyn()),
        ("sum(x, 0) ** 2", x.sum_axis(Axis(0)).pow2().into_dyn()),
    ];
    for (formula, want) in cases {
        let question = store.ask(formula).on("x", &kept);
        let Err(Error::Tolerance { best, .. }) = question.job.clone().tolerance(1e-30).plan()
        else {
            panic!("{formula}")
        };
        assert!(best < 0.5, "{formula}: {best}");
        question.with(|job| job.tolerance(best)).check(&want);
    }
}

#[test]
fn kept_integers_are_exact_and_take_real_questions_too() {
    let whole = integers(1, (9000, 2), 1000);
    let x = whole.mapv(|value| value as f64);
    let job = Job::new("x")
        .unwrap()
        .encrypted("x", Operand::integer(x.shape(), -1000..=1000));
    let store = Store::new(job.keep(1));
    assert_eq!(store.plan.scheme(), Scheme::Bfv);
    let kept = store.keep(&whole);

    let ask = |formula| store.ask(formula).on("x", &kept);
    assert_eq!(ask("sum(x, 0)").check(&x.sum_axis(Axis(0))), 0.0);
    assert_eq!(ask("x.T @ x").check(&times(&x.t(), &x)), 0.0);
    assert_eq!(ask("x * x - 3").check(&(&x * &x - 3.0)), 0.0);
    assert!(ask("mean(x, 0)").check(&mean(&x)) < 1e-3);
    let w = reals(2, (2, 1), 1.0);
    assert!(ask("x @ w").plain("w", &w).check(&times(&x, &w)) < 1e-3);
}

#[test]
fn columns_keep_their_names_and_their_own_precision() {
    let x = reals(1, (50, 3), 1.0) * cipherblas::ndarray::array![1e-3, 1.0, 1e5];
    let operand = Operand::real(x.shape(), -1e5..=1e5)
        .column_limits([1e-3, 1.0, 1e5])
        .column_names(["dose", "ratio", "cost"]);
    let store = Store::new(Job::new("x").unwrap().encrypted("x", operand).keep(1));
    let kept = store.keep(&x);
    assert!(
        kept.to_string().contains("`dose`, `ratio`, `cost`"),
        "{kept}"
    );

    let session = store.ask("mean(x, 0)").on("x", &kept).start().unwrap();
    session.check(&session.operands(), &mean(&x));
    let answer = session.answers(&session.operands()).unwrap().remove(0);
    assert!(answer.error_bounds()[0] < 1e-8, "{}", session.plan);
    assert_eq!(
        session.plan.column_names("x").unwrap(),
        ["dose", "ratio", "cost"]
    );

    // A second table has the same columns in another order.
    let other = Operand::real(x.shape(), -1e5..=1e5)
        .column_limits([1e5, 1.0, 1e-3])
        .column_names(["cost", "ratio", "dose"]);
    let client = store
        .client
        .reuse(
            &Job::new("x")
                .unwrap()
                .encrypted("x", other)
                .keep(1)
                .plan()
                .unwrap(),
        )
        .unwrap();
    let y = client.keep("x", &x.slice(s![.., ..;-1])).unwrap();
    store
        .ask("x + y")
        .on("x", &kept)
        .on("y", &y)
        .check(&(&x * 2.0));
}

#[test]
fn results_can_be_kept_and_asked_about_in_turn() {
    let x = reals(1, (40, 3), 1.0);
    let w = reals(2, (3, 2), 1.0);
    let store = Store::new(storing(x.shape(), 2));
    let kept = store.keep(&x);
    let both = store
        .ask("scores = x @ w; means = mean(x, 0); scores, means")
        .on("x", &kept)
        .plain("w", &w)
        .with(|job| job.keep(1))
        .keep();
    let [scores, means] = ["scores", "means"].map(|name| both.result(name).unwrap());
    assert_eq!(
        [scores.multiplications_left(), means.multiplications_left()],
        [1, 2]
    );

    let want = times(&x, &w);
    let bounds = [
        store.ask("x").on("x", &scores).check(&want),
        store.ask("x").on("x", &means).check(&mean(&x)),
        store
            .ask("s.T @ s")
            .on("s", &scores)
            .check(&times(&want.t(), &want)),
        store
            .ask("(x - m) ** 2")
            .on("x", &kept)
            .on("m", &means)
            .check(&(&x - mean(&x)).pow2()),
    ];
    assert!(bounds.iter().all(|&bound| bound < 1e-3), "{bounds:?}");
}

#[test]
fn kept_weights_and_kept_images_are_converted_as_needed() {
    let x = reals(1, (20, 4), 1.0);
    let u = reals(2, 4, 1.0);
    let store = Store::new(storing(x.shape(), 2));
    let under_the_same_key = |data: &ArrayD<f64>| {
        store
            .client
            .reuse(&storing(data.shape(), 2).plan().unwrap())
            .unwrap()
            .keep("x", data)
            .unwrap()
    };
    let kept_x = store.keep(&x);
    let kept_u = under_the_same_key(&u.clone().into_dyn());
    let centred = &x - &u;
    let question = store
        .ask("(x - u).T @ (x - u)")
        .on("x", &kept_x)
        .on("u", &kept_u);
    assert!(question.check(&times(&centred.t(), &centred)) < 1e-2);

    let kernel = reals(3, (2, 2), 1.0);
    let question = store
        .ask("conv2d(x, k, padding=1)")
        .on("x", &kept_x)
        .plain("k", &kernel);
    assert!(question.check(&convolve(&x, &kernel, 1, 1)) < 1e-3);
}

#[test]
fn each_additive_scheme_keeps_a_table_for_later_products() {
    let x = integers(1, (2, 2), 50).mapv(|value| value as f64);
    let w = integers(2, (2, 1), 9).mapv(|value| value as f64);
    for scheme in [Scheme::Ristretto, Scheme::P256, Scheme::Paillier] {
        let job = Job::new("x")
            .unwrap()
            .encrypted("x", Operand::integer(x.shape(), -50..=50));
        let store = Store::new(job.keep(0).scheme(scheme));
        let kept = store.keep(&x);
        assert_eq!(
            store
                .ask("sum(x, 0)")
                .on("x", &kept)
                .check(&x.sum_axis(Axis(0))),
            0.0
        );
        let product = store
            .ask("x @ w + 1")
            .on("x", &kept)
            .plain("w", &w)
            .with(|job| job.keep(0).exact())
            .keep();
        assert_eq!(
            store
                .ask("x")
                .on("x", &product)
                .check(&(times(&x, &w) + 1.0)),
            0.0
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases.div_ceil(4), ..ProptestConfig::default() })]

    #[test]
    fn property_random_formulas_on_kept_data_stay_within_their_bounds(seed: u64, [exact, uneven] in any::<[bool; 2]>()) {
        let sample = write(seed, Style { exact, lengths: Lengths::Small, uneven, depth: 2 });
        let scheme = if exact { Scheme::Bfv } else { Scheme::Ckks };
        let storing = |data: &ArrayD<f64>| Job::new("x").unwrap().encrypted("x", Operand::like(data)).public_bounds().scheme(scheme).keep(3);
        let (.., first) = sample.operands.iter().find(|(_, encrypted, _)| *encrypted).unwrap();
        let store = Store::new(storing(first));
        let mut question: Question = store.ask(&sample.formula);
        for (name, encrypted, data) in &sample.operands {
            question = if *encrypted {
                question.on(name, &store.client.reuse(&storing(data).plan().unwrap()).unwrap().keep("x", data).unwrap())
            } else {
                question.plain(name, data)
            };
        }
        let session = match question.with(|job| if exact { job.exact() } else { job.relative_tolerance(1e-3) }).start() {
            Err(error @ (Error::Limit(_) | Error::Tolerance { .. })) => return Err(TestCaseError::reject(error.to_string())),
            session => session.unwrap_or_else(|error| panic!("{}: {error}", sample.formula)),
        };
        session.check(&session.operands(), &sample.value);
    }
}
