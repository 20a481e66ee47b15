//! A bad request gets an error that names its cause.

use cipherblas::ndarray::{Array2, Ix2, array};
use cipherblas::{Client, Encryptor, Job, Operand, Plan, Security, Server};
use proptest::prelude::*;

use crate::harness::{Case, assert_refused, reals};

fn unit(shape: &[usize]) -> Operand {
    Operand::real(shape, -1.0..=1.0)
}

fn plan_for(formula: &str, x: Operand, w: Operand) -> cipherblas::Result<Plan> {
    Job::new(formula)?.encrypted("x", x).plain("w", w).plan()
}

fn small_plan() -> Plan {
    plan_for("x @ w", unit(&[2, 3]).row_norm(1.5), unit(&[3, 2])).unwrap()
}

fn small_server(plan: &Plan) -> Server {
    Case::new("", &array![0.0])
        .plain("w", &reals(1, (3, 2), 1.0))
        .server(plan)
        .unwrap()
}

#[test]
fn formulas_that_make_no_sense_are_refused() {
    let plan = |formula| plan_for(formula, unit(&[2, 3]), unit(&[3, 4]));
    assert_refused!(
        plan("x @ v + w"),
        Invalid,
        "unknown name `v`",
        "\n        ^"
    );
    assert_refused!(plan("w @ x"), Invalid, "shape mismatch: 3x4 @ 2x3");
    assert_refused!(plan("x @ w + w"), Invalid, "2x4 and 3x4 do not broadcast");
    assert_refused!(
        plan("x @ (w / w)"),
        Invalid,
        "do not exclude zero",
        "\n           ^"
    );
    assert_refused!(plan("x @ w / (2 - 2)"), Invalid, "division by zero");
    assert_refused!(plan("x @ w / 0"), Invalid, "division by zero");
    assert_refused!(plan("(x @ w) ^ 2"), Invalid, "`**`");
    assert_refused!(plan("median(x @ w)"), Invalid, "unknown function `median`");
    assert_refused!(
        plan("sum(x @ w, 2)"),
        Invalid,
        "no axis of the shape 2x4",
        "\n               ^"
    );
    assert_refused!(plan("sum(x @ w, (0, -2))"), Invalid, "twice");
    assert_refused!(
        plan("sum(x @ w, 0, axis=1)"),
        Invalid,
        "no place in sum(a, axis, keepdims)"
    );
    assert_refused!(
        plan("conv2d(x, w)"),
        Invalid,
        "larger than the padded image"
    );
    assert_refused!(plan("conv2d(w, x, stride=0)"), Invalid, "from 1 to");
    assert_refused!(plan("conv2d(w) + x"), Invalid, "an image and a kernel");
    for exponent in ["0", "-1", "0.5", "65", "w"] {
        let formula = format!("(x @ w) ** {exponent}");
        assert_refused!(
            plan_for(&formula, unit(&[2, 3]), unit(&[3, 4])),
            Invalid,
            "from 1 to 64"
        );
    }
    assert_refused!(
        Job::new("w * 2").unwrap().plain("w", unit(&[2])).plan(),
        Invalid,
        "no encrypted"
    );
    for formula in ["", "x @", "(x @ w", "x @ w)", "x w", "x.U @ w", "x ÷ w"] {
        assert_refused!(plan(formula), Invalid);
    }
}

#[test]
fn declarations_that_make_no_sense_are_refused() {
    let plan = |x| plan_for("x @ w", x, unit(&[3, 4]));
    assert_refused!(plan(unit(&[0, 3])), Invalid, "`x` is empty");
    assert_refused!(plan(Operand::real([2, 3], 1.0..=-1.0)), Invalid, "in order");
    assert_refused!(
        plan(Operand::real([2, 3], 0.0..=f64::NAN)),
        Invalid,
        "finite"
    );
    assert_refused!(plan(unit(&[2, 3]).norm(-1.0)), Invalid, "norm");
    assert_refused!(plan(unit(&[2, 3]).norm(f64::NAN)), Invalid, "norm");

    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", unit(&[2, 3]))
        .plain("w", unit(&[3]));
    assert_refused!(job.clone().plain("w", unit(&[3])).plan(), Invalid, "twice");
    assert_refused!(
        job.clone().plain("b", unit(&[3])).plan(),
        Invalid,
        "does not use"
    );
    assert_refused!(job.clone().exact().plan(), Invalid, "declared as reals");
    for tolerance in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused!(job.clone().tolerance(tolerance).plan(), Invalid, "positive");
    }
}

#[test]
fn requests_past_a_limit_are_refused() {
    assert_refused!(Job::new("x + ".repeat(2000)), Limit);
    assert_refused!(Job::new("x @ w + 1e999"), Limit);
    assert_refused!(Job::new(format!("{}x", "(".repeat(3000))), Limit);
    assert_refused!(Job::new(format!("{}x", "-".repeat(3000))), Limit);
    assert_refused!(Job::new(format!("x{}", ".T".repeat(2000))), Limit);
    assert_refused!(
        plan_for("x @ w", unit(&[usize::MAX, usize::MAX]), unit(&[3])),
        Limit
    );
    assert_refused!(
        plan_for("x @ w", unit(&[1 << 23]), unit(&[1 << 23])),
        Limit,
        "inner"
    );
    assert_refused!(
        plan_for("x @ w", unit(&[1 << 20, 1]), unit(&[1, 1 << 20])),
        Limit,
        "result"
    );
}

proptest! {
    #[test]
    fn property_no_formula_panics(formula in "([xw@+*/(),T. 12e-]|sum\\(|conv2d\\(|axis=){0,14}|\\PC{0,8}") {
        if let Ok(plan) = plan_for(&formula, unit(&[3, 3]), unit(&[3, 3])) {
            prop_assert!(formula.contains('x') && plan.error_bound().is_finite());
        }
    }
}

#[test]
fn data_outside_the_plan_is_refused_by_its_place_and_not_its_value() {
    let client = Client::generate(&small_plan()).unwrap();
    let with = |value: f64| client.encrypt("x", &array![[0.0, 0.0, 0.0], [0.0, 0.0, value]]);
    assert_refused!(with(1.2345), OutOfBounds, "row 1, column 2", "-1.0..1.0");
    assert!(!with(1.2345).unwrap_err().to_string().contains("2345"));
    for value in [f64::NAN, f64::NEG_INFINITY, 1e305] {
        assert_refused!(with(value), OutOfBounds, "row 1, column 2");
        let sample = Operand::like(&array![[0.0, 0.0, 0.0], [0.0, 0.0, value]]);
        assert_refused!(
            plan_for("x @ w", sample, unit(&[3])),
            OutOfBounds,
            "row 1, column 2"
        );
    }
    let long_row = array![[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]];
    assert_refused!(client.encrypt("x", &long_row), OutOfBounds, "row 1", "1.5");
    assert_refused!(
        client.encrypt("x", &Array2::<f64>::zeros((2, 4))),
        Invalid,
        "2x4",
        "2x3"
    );
    assert_refused!(
        client.encrypt("x", &Array2::<f64>::zeros((0, 3))),
        Invalid,
        "0x3"
    );
    assert_refused!(client.encrypt("y", &long_row), Invalid, "unknown name `y`");
    assert_refused!(client.encrypt("w", &long_row), Invalid, "plain");
}

#[test]
fn a_server_refuses_weights_outside_the_plan() {
    let plan = small_plan();
    let good = reals(1, (3, 2), 1.0);
    let large = &good + 2.0;
    let turned = good.t();
    let builder = || Server::builder(&plan);
    assert_refused!(builder().plain("w", &large), OutOfBounds, "row 0, column 0");
    assert_refused!(builder().plain("w", &turned), Invalid, "shape mismatch");
    assert_refused!(builder().plain("x", &turned), Invalid, "encrypted");
    assert_refused!(
        builder().plain("w", &good).unwrap().plain("w", &good),
        Invalid,
        "twice"
    );
    assert_refused!(builder().prepare(), Invalid, "needs `w`");
}

#[test]
fn a_bias_that_differs_by_row_fixes_the_row_count() {
    let job = Job::new("x @ w + b").unwrap().encrypted("x", unit(&[4, 3]));
    let plan = job
        .plain("w", unit(&[3, 2]))
        .plain("b", unit(&[4, 1]))
        .plan()
        .unwrap();
    let fewer = Client::generate(&plan)
        .unwrap()
        .encrypt("x", &reals(1, (3, 3), 1.0));
    assert_refused!(fewer, Invalid, "shape mismatch");
}

#[test]
fn keys_and_ciphertexts_must_belong_together() {
    let plan = small_plan();
    let x = reals(1, (2, 3), 0.5);
    let other_plan = plan_for("x @ w", unit(&[2, 3]), unit(&[3, 2])).unwrap();
    let [client, neighbour, stranger] =
        [&plan, &plan, &other_plan].map(|plan| Client::generate(plan).unwrap());
    let server = small_server(&plan);
    let keys = client.public_keys();
    let input = client.encrypt("x", &x).unwrap();
    let reply = server.eval(keys, [&input]).unwrap();

    assert_refused!(neighbour.decrypt::<f64, Ix2>(&reply), Mismatch, "wrong key");
    assert_refused!(stranger.decrypt::<f64, Ix2>(&reply), Mismatch, "wrong plan");
    assert_refused!(client.decrypt::<f64, Ix2>(&input), Mismatch, "not a result");
    assert_refused!(
        server.eval(neighbour.public_keys(), [&input]),
        Mismatch,
        "wrong key"
    );
    assert_refused!(
        server.eval(stranger.public_keys(), [&input]),
        Mismatch,
        "wrong plan"
    );
    assert_refused!(server.eval(keys, [&reply]), Mismatch, "not an operand");
    assert_refused!(server.eval(keys, [&input, &input]), Invalid, "twice");
    assert_refused!(server.eval(keys, []), Invalid, "`x`");
    assert_refused!(Encryptor::new(&plan, keys), Mismatch, "public encryption");
}

#[test]
fn a_client_can_refuse_a_weak_plan() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", unit(&[2048, 64]))
        .plain("w", unit(&[64]));
    let plan = job.tolerance(1e-4).plan().unwrap();
    assert_refused!(
        plan.clone().require_security(Security::Bits256),
        Mismatch,
        "256"
    );
    assert_refused!(plan.clone().require_tolerance(1e-6), Mismatch, "1e-6");
    assert_refused!(plan.clone().require_tolerance(f64::NAN), Mismatch);
    plan.require_security(Security::Bits128)
        .unwrap()
        .require_tolerance(1e-4)
        .unwrap();
}
