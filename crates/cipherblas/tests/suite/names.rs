//! Columns are matched by name.

use cipherblas::ndarray::{Array2, Axis, array};
use cipherblas::{Client, Error, Job, Operand, Plan, Reference, Server};

use crate::harness::{assert_refused, integers, stored};

fn named(rows: usize, names: &[&str]) -> Operand {
    Operand::integer([rows, names.len()], -9..=9).column_names(names)
}

fn result(plan: &Plan, x: &Array2<i64>, w: &Array2<i64>) -> Array2<i64> {
    let plan = Plan::read_from(&stored(|to| plan.write_to(to))[..]).unwrap();
    let client = Client::generate(&plan).unwrap();
    let server = Server::builder(&plan)
        .plain_owned("w", w.mapv(|value| value as f64))
        .unwrap()
        .prepare()
        .unwrap();
    let reply = server
        .eval(client.public_keys(), [&client.encrypt("x", x).unwrap()])
        .unwrap();
    let got = client.decrypt(&reply).unwrap();
    let reference = Reference::new(&plan)
        .operand("x", x)
        .unwrap()
        .operand("w", w)
        .unwrap();
    assert_eq!(
        reference
            .evaluate::<i64, cipherblas::ndarray::Ix2>()
            .unwrap(),
        got
    );
    got
}

#[test]
fn each_operand_is_given_in_the_order_of_its_own_names() {
    let names = ["a", "b", "c", "d", "e"];
    let x = integers(1, (3, 5), 9);
    let w = integers(2, (3, 5), 9);
    let mut rng = fastrand::Rng::with_seed(1);
    for (formula, want) in [("x @ w.T", x.dot(&w.t())), ("x - w", &x - &w)] {
        for _ in 0..3 {
            let mut order = [0, 1, 2, 3, 4];
            rng.shuffle(&mut order);
            let shouted = order.map(|column| format!(" {} ", names[column].to_uppercase()));
            let job = Job::new(formula).unwrap().encrypted("x", named(3, &names));
            let plan = job
                .plain("w", Operand::integer([3, 5], -9..=9).column_names(shouted))
                .plan()
                .unwrap();
            assert_eq!(result(&plan, &x, &w.select(Axis(1), &order)), want);
            assert_eq!(
                plan.result_names().is_some_and(|own| own == names),
                formula == "x - w"
            );
        }
    }
}

#[test]
fn limits_move_with_their_columns() {
    let reals = |names: [&str; 3], limits: [f64; 3]| {
        Operand::real([1, 3], -1e4..=1e4)
            .column_names(names)
            .column_limits(limits)
    };
    let job = Job::new("x * w")
        .unwrap()
        .encrypted("x", reals(["a", "b", "c"], [1.0, 64.0, 4096.0]));
    let plan = job
        .plain("w", reals(["c", "a", "b"], [0.25, 8.0, 2.0]))
        .tolerance(0.01)
        .plan()
        .unwrap();
    assert_eq!(
        plan.operand_bounds("w").unwrap().column_limits().unwrap(),
        [0.25, 8.0, 2.0]
    );

    let too_large = array![[8.0, 0.25, 2.0]];
    let Err(Error::OutOfBounds(entry)) = Server::builder(&plan).plain("w", &too_large) else {
        panic!("the first entry is past its limit");
    };
    assert_eq!((entry.row, entry.column), (Some(0), Some(0)));
    assert!(entry.to_string().contains("column `c`"), "{entry}");

    let client = Client::generate(&plan).unwrap();
    let server = Server::builder(&plan)
        .plain_owned("w", array![[0.25, 8.0, 2.0]])
        .unwrap()
        .prepare()
        .unwrap();
    let input = client.encrypt("x", &array![[1.0, 64.0, 4096.0]]).unwrap();
    let got: Array2<f64> = client
        .decrypt(&server.eval(client.public_keys(), [&input]).unwrap())
        .unwrap();
    assert!(
        (got - array![[8.0, 128.0, 1024.0]])
            .iter()
            .all(|error| error.abs() <= plan.error_bound())
    );
}

#[test]
fn a_plan_selects_columns_and_rows_by_their_names() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", named(1, &["age", "dose"]));
    let plan = job
        .plain("w", Operand::integer([2, 1], -9..=9))
        .plan()
        .unwrap();
    let columns = plan.select_columns("x", &["id", "Dose", "age"]).unwrap();
    assert_eq!(columns.left_out(), ["id"]);
    let x = columns.apply(&array![[77, 2, 3]]).unwrap();
    let w = plan
        .select_rows("w", &["dose", "age"])
        .unwrap()
        .apply(&array![[1], [5]])
        .unwrap();
    assert_eq!(result(&plan, &x, &w), array![[17]]);

    assert_eq!(plan.select_rows("w", &["p", "q"]).unwrap().places(), [0, 1]);
    assert_refused!(
        plan.select_columns("x", &["age", "does"]),
        Invalid,
        "`dose`",
        "nearest is `does`"
    );
    assert_refused!(plan.select_columns("x", &["p", "q"]), Invalid, "`age`");
    assert_refused!(columns.apply(&array![[1, 2]]), Invalid, "3 names");
}

#[test]
fn names_that_leave_a_doubt_are_refused() {
    let job = |formula, other: &[&str]| {
        Job::new(formula)
            .unwrap()
            .encrypted("x", named(1, &["a", "b"]))
            .plain("m", named(1, other))
    };
    assert!(job("x - m", &["p", "q"]).plan().is_ok());
    assert_refused!(job("x - m", &["a", "c"]).plan(), Invalid, "no column `b`");
    let unnamed = Operand::integer([2, 1], 0..=1);
    assert_refused!(
        job("(x - m) @ w", &["b", "a"])
            .plain("w", unnamed.clone())
            .plan(),
        Invalid,
        "`w` could be in either"
    );
    let job = Job::new("x * 2")
        .unwrap()
        .encrypted("x", unnamed.column_names(["a", "b"]));
    assert_refused!(job.plan(), Invalid, "2 names do not fit 1 columns");
}
