//! Steps that the client takes before it encrypts, or after it decrypts.

use cipherblas::ndarray::{Array1, Array2, ArrayD, Axis, IxDyn, array};
use cipherblas::{BadRows, Client, Job, Operand, Plan, Scheme, Server, Warning};

use crate::harness::{Case, assert_refused, assert_within_bounds, integers, reals, stored};

type Curve = fn(f64) -> f64;

fn layer(formula: &str) -> (Case<f64>, Array2<f64>) {
    let x = reals(1, (20, 5), 2.0);
    let w = reals(2, (5, 3), 1.0);
    (Case::new(formula, &x).plain("w", &w), x.dot(&w))
}

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

#[test]
fn the_tolerance_holds_after_a_step_with_a_slope() {
    let steps: [(_, Curve); 3] = [
        ("sigmoid(x @ w)", sigmoid),
        ("500 * tanh(x @ w)", |z| 500.0 * z.tanh()),
        ("exp(x @ w / 4)", |z| (z / 4.0).exp()),
    ];
    for (formula, step) in steps {
        let (case, scores) = layer(formula);
        let plan = case.job().tolerance(1e-3).plan().unwrap();
        assert!(
            plan.error_bound() <= 1e-3 && !plan.shows_more_than_results(),
            "{plan}"
        );
        assert!(plan.source().finish.outcomes[0].slope.is_some(), "{plan}");
        case.check(&plan, &scores.mapv(step));
    }
}

#[test]
fn a_step_that_loses_information_needs_both_sides_to_agree() {
    for formula in [
        "argmax(x @ w, 1)",
        "relu(x @ w)",
        "x @ w > 0",
        "sigmoid(x @ w)[:, 0]",
        "mean(sigmoid(x @ w))",
        "max(x @ w, 1)",
        "tanh(x @ w) ** 2",
    ] {
        let (case, _) = layer(formula);
        assert_refused!(case.job().plan(), Unsupported, "--client-steps", "^");
        let plan = case.job().client_steps().plan().unwrap();
        assert!(
            plan.shows_more_than_results() && plan.to_string().contains("more than the results")
        );

        let loaded = Plan::read_from(&stored(|bytes| plan.write_to(bytes))[..]).unwrap();
        assert_refused!(case.server(&loaded), Mismatch, "--client-steps");
        case.server(&loaded.accept_client_steps()).unwrap();
        case.job().public_plain().plan().unwrap();
    }
}

#[test]
fn a_forged_plan_cannot_agree_for_the_server() {
    let (case, _) = layer("argmax(x @ w, 1)");
    let mut program = crate::harness::program_of(&case.job().client_steps().plan().unwrap());
    program.source.client_steps = false;
    assert!(Plan::new(&program, Default::default(), Vec::new()).is_err());

    // An additive scheme protects its replies in any case, so only the steps on the client are in question.
    let forged = case
        .job()
        .public_plain()
        .scheme(Scheme::Ristretto)
        .tolerance(0.1)
        .plan()
        .unwrap();
    let loaded = Plan::read_from(&stored(|bytes| forged.write_to(bytes))[..]).unwrap();
    assert_refused!(case.server(&loaded), Mismatch, "--client-steps");
}

#[test]
fn a_function_of_the_other_results_is_free() {
    let (case, scores) = layer("z = x @ w; best = argmin(-z, 1); z, best");
    let plan = case.job().tolerance(1e-6).plan().unwrap();
    assert_eq!(
        (
            plan.results(),
            plan.replies(),
            plan.shows_more_than_results()
        ),
        (2, 1, false)
    );
    let answers = case.answers(&plan).unwrap();
    assert_eq!(
        [answers[0].name(), answers[1].name()],
        [Some("z"), Some("best")]
    );
    let best = scores.map_axis(Axis(1), |row| {
        (0..3)
            .max_by(|&one, &other| row[one].total_cmp(&row[other]))
            .unwrap() as i64
    });
    assert_eq!(answers[1].clone().into_array::<i64, _>().unwrap(), best);
    assert!(answers[1].uncertain_rows().is_empty());
}

#[test]
fn a_last_softmax_shows_no_mean() {
    let (case, scores) = layer("softmax(x @ w)");
    let plan = case.job().tolerance(1e-4).plan().unwrap();
    let powers = scores.exp();
    case.check(
        &plan,
        &(&powers / &powers.sum_axis(Axis(1)).insert_axis(Axis(1))),
    );

    let source = plan.source();
    let operands = [
        reals(1, (20, 5), 2.0).into_dyn(),
        reals(2, (5, 3), 1.0).into_dyn(),
    ];
    let sent = source
        .graph
        .evaluate::<f64>(&source.targets[0].written, 0..2, &|operand| {
            operands[operand].view()
        });
    assert!(sent.sum_axis(Axis(1)).iter().all(|sum| sum.abs() < 1e-12));
}

#[test]
fn a_step_between_two_layers_is_refused_at_its_place() {
    let (case, _) = layer("max(x @ w, axis=1, keepdims=True) * w[0]");
    assert_refused!(
        case.job().client_steps().plan(),
        Unsupported,
        "max",
        "polynomial",
        "\n    ^"
    );
}

#[test]
fn each_party_takes_the_functions_of_its_own_operands() {
    let x = reals(1, (9, 4), 1.0) + 2.0;
    let w = reals(2, (4, 2), 1.0);
    let unit = |table: &Array2<f64>, axis| {
        table
            / &table
                .pow2()
                .sum_axis(Axis(axis))
                .sqrt()
                .insert_axis(Axis(axis))
    };
    let centred = &x - &x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    for (formula, want) in [
        ("log(x) @ w", x.ln().dot(&w)),
        ("(w[:, 0] / x) @ w", (&w.column(0) / &x).dot(&w)),
        ("(1 / x) @ tanh(w)", x.recip().dot(&w.mapv(f64::tanh))),
        (
            "(x + sqrt(x)) @ w + (x > 2) @ w",
            (&x + x.sqrt() + x.mapv(|x| f64::from(x > 2.0))).dot(&w),
        ),
        (
            "x @ w + sqrt(x) @ abs(w)",
            x.dot(&w) + x.sqrt().dot(&w.abs()),
        ),
        (
            "(x / norm(x, axis=1)[:, None]) @ (w / norm(w, axis=0))",
            unit(&x, 1).dot(&unit(&w, 0)),
        ),
        (
            "((x - mean(x, 1, keepdims=True)) / std(x, 1, keepdims=True)) @ w",
            (unit(&centred, 1) * 2.0).dot(&w),
        ),
    ] {
        let case = Case::new(formula, &x).plain("w", &w);
        let plan = case
            .job()
            .tolerance(1e-5)
            .plan()
            .unwrap_or_else(|error| panic!("{formula}: {error}"));
        assert!(
            plan.is_row_wise("x") && plan.to_string().contains("before it encrypts x"),
            "{plan}"
        );
        case.check(&plan, &want);
    }
}

#[test]
fn a_row_with_no_value_is_refused_or_skipped() {
    let x = array![[3.0, 4.0], [0.0, 0.0], [1.0, 0.0]];
    let w = array![1.0, -1.0];
    let case = Case::new("sigmoid((x / norm(x, axis=1, keepdims=True)) @ w)", &x).plain("w", &w);
    let plan = case.job().plan().unwrap();
    let client = Client::generate(&plan).unwrap();
    assert_refused!(client.encrypt("x", &x), OutOfBounds, "row 1");

    let input = client
        .with_bad_rows(BadRows::Skip)
        .encrypt("x", &x)
        .unwrap();
    let got: Array1<f64> = client
        .decrypt(
            &case
                .server(&plan)
                .unwrap()
                .eval(client.public_keys(), [&input])
                .unwrap(),
        )
        .unwrap();
    assert!(got[1].is_nan() && (got[0] - sigmoid(-0.2)).abs() <= plan.error_bound());
    assert_eq!(input.bad_rows(), [1]);

    let (mean, _) = layer("mean(sigmoid(x @ w), 0)");
    let client = Client::generate(&mean.job().client_steps().plan().unwrap()).unwrap();
    assert_refused!(
        client
            .with_bad_rows(BadRows::Skip)
            .encrypt("x", &Array2::<f64>::zeros((20, 5))),
        Unsupported,
        "cannot be skipped"
    );
}

#[test]
fn a_margin_inside_the_error_is_marked() {
    let x = array![[1.0, 0.0], [0.5, 0.5], [0.0, 1.0], [0.25, 0.25 + 1e-12]];
    for (formula, certain) in [
        ("argmax(x * g, 1)", [0.0, 1.0]),
        ("(x * g)[:, 0] > (x * g)[:, 1]", [1.0, 0.0]),
        ("argsort(x * g)[:, 0]", [1.0, 0.0]),
    ] {
        let case = Case::new(formula, &x).plain("g", &array![0.7, 0.7]);
        let plan = case.job().client_steps().tolerance(1e-3).plan().unwrap();
        let (client, reply) = case.evaluate(&plan);
        assert_refused!(
            client.decrypt::<i64, IxDyn>(&reply),
            Invalid,
            "rows 1, 3",
            "decrypt_all"
        );
        let answer = client.decrypt_all([&reply]).unwrap().remove(0);
        assert_eq!(answer.uncertain_rows(), [1, 3]);
        let got: Array1<f64> = answer.into_array().unwrap();
        assert_eq!([got[0], got[2]], certain);
    }
}

#[test]
fn exact_scores_leave_no_tie_uncertain() {
    let x = array![[2, 2, 1], [0, 5, 5]];
    let case = Case::new("argmax(x * g, 1)", &x).plain("g", &array![1, 1, 1]);
    case.check_exact(&case.job().client_steps().plan().unwrap(), &array![0, 1]);

    let case = Case::new("sigmoid(x * g)", &x).plain("g", &array![1, -1, 1]);
    assert_refused!(case.job().exact().plan(), Invalid, "give a tolerance");
    let plan = case.job().plan().unwrap();
    assert!(!plan.is_exact() && plan.error_bound() < 1e-12);
    case.check(
        &plan,
        &array![[2.0, -2.0, 1.0], [0.0, -5.0, 5.0]].mapv(sigmoid),
    );
}

#[test]
fn a_quotient_has_its_own_bound_or_is_refused() {
    let quotient = |x: Array2<f64>| {
        let case = Case::new("(x @ u) / (x @ v)", &x)
            .plain("u", &array![1.0, 1.0])
            .plain("v", &array![1.0, -1.0]);
        let plan = case.job().client_steps().tolerance(1e-5).plan().unwrap();
        (case.answers(&plan), plan)
    };
    let (answers, plan) = quotient(array![[0.9, 0.1], [0.501, 0.5]]);
    let answer = &answers.unwrap()[0];
    assert_within_bounds(answer, &array![1.25, 1001.0], &plan);
    assert!(
        answer.error_bounds()[0] < 1e-4 && matches!(answer.warnings(), [Warning::WideBound { .. }])
    );

    assert_refused!(
        quotient(array![[0.9, 0.1], [0.5, 0.5]]).0,
        Invalid,
        "may be zero",
        "[1]"
    );
    assert_refused!(
        layer("(1 / x) @ w").0.job().plan(),
        Invalid,
        "do not exclude zero"
    );
}

#[test]
fn a_small_column_keeps_its_precision_in_every_result() {
    let x = reals(1, (32, 3), 1.0) * array![1e4, 1e-3, 1.0];
    let case = Case::new("x.mean(0), x.std(0)", &x);
    let plan = case.job().plan().unwrap();
    let answers = case.answers(&plan).unwrap();
    for (answer, want) in answers
        .iter()
        .zip([x.mean_axis(Axis(0)).unwrap(), x.std_axis(Axis(0), 0.0)])
    {
        assert_within_bounds(answer, &want, &plan);
        assert!(answer.error_bounds()[1] < 1e-7, "{plan}");
    }
}

#[test]
fn a_regression_takes_columns_of_any_units() {
    let features = reals(1, (64, 3), 1.0) * array![1e4, 1e-3, 1.0];
    let beta = array![2e-4, -500.0, 0.75];
    let table = cipherblas::ndarray::concatenate![
        Axis(1),
        features,
        features.dot(&beta).insert_axis(Axis(1))
    ];
    let case = Case::new("s = x.T @ x; solve(s[:-1, :-1], s[:-1, -1])", &table);
    let plan = case.job().plan().unwrap();
    let answer = case.answers(&plan).unwrap().remove(0);
    assert_within_bounds(&answer, &beta, &plan);
    assert!(
        plan.replies() == 1
            && (answer.error_bounds() / beta.abs())
                .iter()
                .all(|&share| share < 1e-4),
        "{plan}"
    );
}

#[test]
fn a_singular_system_is_refused() {
    let x = integers(1, (30, 1), 9).mapv(|entry| entry as f64) * array![0.1, 0.2];
    let case = Case::new("inv(x.T @ x)", &x);
    assert_refused!(
        case.answers(&case.job().tolerance(1e-4).plan().unwrap()),
        Invalid,
        "may be singular"
    );
}

#[test]
fn replies_of_two_evaluations_do_not_mix() {
    let job = Job::new("sum(x, 0) / sum(x * x, 0)")
        .unwrap()
        .encrypted("x", Operand::integer([2, 2], 1..=9));
    let plan = job.plan().unwrap();
    let client = Client::generate(&plan).unwrap();
    let server = Server::builder(&plan).prepare().unwrap();
    let [one, other] = [1, 2].map(|entry| {
        server
            .eval_all(
                client.public_keys(),
                [&client
                    .encrypt("x", &Array2::from_elem((2, 2), entry))
                    .unwrap()],
            )
            .unwrap()
    });
    let got: ArrayD<f64> = client
        .decrypt_all(&other)
        .unwrap()
        .remove(0)
        .into_array()
        .unwrap();
    assert_eq!(got, array![0.5, 0.5].into_dyn());
    for replies in [
        vec![&one[0], &other[1]],
        vec![&one[0]],
        vec![&one[0], &one[0]],
        vec![],
    ] {
        assert_refused!(client.decrypt_all(replies), Mismatch, "one evaluation");
    }
}
