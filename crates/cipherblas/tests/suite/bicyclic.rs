//! Two encrypted factors, and chains. The other modules run this method with one plain factor.

use std::iter::Sum;
use std::ops::Mul;

use cipherblas::ndarray::{Array2, ArrayD, Axis, arr0, array};
use cipherblas::{Client, Element, Job, Method, Operand, Plan, Reference, Scheme, Server};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::harness::{Case, assert_refused, integers, reals, times};

/// A chain in which `x` stands at one place, and each other factor is encrypted or plain.
#[derive(Clone, Debug)]
struct Chain {
    rows: usize,
    /// The columns of each factor, and whether it is encrypted and whether transposed.
    factors: Vec<(usize, bool, bool)>,
    x_at: usize,
    /// Whether the whole product is transposed.
    transposed: bool,
}

fn chains(most: usize) -> impl Strategy<Value = Chain> {
    let len = || prop_oneof![Just(1), Just(6), 2..12usize, 12..50usize];
    (
        len(),
        vec((len(), any::<bool>(), any::<bool>()), 2..=most),
        0..most,
        any::<bool>(),
    )
        .prop_map(|(rows, factors, x_at, transposed)| Chain {
            rows,
            x_at: x_at % factors.len(),
            factors,
            transposed,
        })
}

impl Chain {
    fn build<T>(&self, data: impl Fn(u64, [usize; 2]) -> Array2<T>) -> (Case<T>, Array2<T>)
    where
        T: Element + Mul<Output = T> + Sum,
    {
        let mut rows = self.rows;
        let mut words = Vec::new();
        let mut operands = Vec::new();
        let mut want: Option<Array2<T>> = None;
        for (at, &(columns, encrypted, transposed)) in self.factors.iter().enumerate() {
            let name = if at == self.x_at {
                "x"
            } else {
                ["a", "b", "c", "d"][at]
            };
            let matrix = data(at as u64, [rows, columns]);
            want = Some(want.map_or(matrix.clone(), |left| times(&left, &matrix)));
            words.push(format!("{name}{}", if transposed { ".T" } else { "" }));
            operands.push((
                name,
                encrypted,
                if transposed {
                    matrix.reversed_axes()
                } else {
                    matrix
                },
            ));
            rows = columns;
        }
        let formula = format!(
            "({}){}",
            words.join(" @ "),
            if self.transposed { ".T" } else { "" }
        );
        let first = Case::new(&formula, &operands.remove(self.x_at).2);
        let case = operands
            .iter()
            .fold(first, |case, (name, encrypted, matrix)| {
                if *encrypted {
                    case.encrypted(name, matrix)
                } else {
                    case.plain(name, matrix)
                }
            });
        (
            case,
            if self.transposed {
                want.unwrap().reversed_axes()
            } else {
                want.unwrap()
            },
        )
    }
}

fn plan<T: Element>(case: &Case<T>, public: bool) -> Plan {
    let job = case.job().method(Method::Bicyclic);
    if public { job.public_encryption() } else { job }
        .plan()
        .unwrap()
}

proptest! {
    #[test]
    fn property_real_chains_stay_within_the_bound(chain in chains(4), seed: u32, digits in -6..7, public: bool) {
        let (case, want) = chain.build(|at, shape| reals(u64::from(seed) + at, shape, 10f64.powi(digits)));
        let plan = plan(&case, public);
        let (client, reply) = case.evaluate(&plan);
        // A long chain with a cover may not reach a useful default tolerance.
        let client = client.with_tolerance(plan.error_bound()).unwrap();
        crate::harness::largest_error(&plan, &client.decrypt::<f64, cipherblas::ndarray::IxDyn>(&reply).unwrap(), &want);
    }

    #[test]
    fn property_integer_chains_are_exact(chain in chains(4), seed: u32, bits in 0..8u32, public: bool) {
        let (case, want) = chain.build(|at, shape| integers(u64::from(seed) + at, shape, 1 << bits));
        case.check_exact(&plan(&case, public), &want);
    }

    /// Equal signs line up every term, in the valid slots and in the junk.
    #[test]
    fn property_chains_at_the_corner_of_their_range_do_not_overflow(chain in chains(3), exact: bool) {
        if exact {
            let (case, want) = chain.build(|_, shape| Array2::from_elem(shape, -128));
            case.check_exact(&plan(&case, false), &want);
        } else {
            let (case, want) = chain.build(|_, shape| Array2::from_elem(shape, -2.0));
            case.check(&plan(&case, false), &want);
        }
    }
}

#[track_caller]
fn check(case: Case<i64>, want: ArrayD<i64>) {
    for job in [case.job(), case.job().method(Method::Bicyclic)] {
        let plan = job.plan().unwrap();
        assert_eq!(plan.scheme(), Scheme::Bfv);
        case.check_exact(&plan, &want);
    }
}

#[test]
fn plain_factors_at_both_ends_of_one_encrypted_number_stay_a_chain() {
    let case =
        Case::new("u @ x @ y @ v", &array![[1, 2, 3]]).encrypted("y", &array![[4], [5], [6]]);
    check(
        case.plain("u", &array![[2]]).plain("v", &array![[-3]]),
        array![[-192]].into_dyn(),
    );
}

#[test]
fn an_operand_may_be_several_factors() {
    let x = integers(1, (6, 6), 99);
    check(Case::new("x @ x", &x), times(&x, &x).into_dyn());
    let x = integers(2, (70, 9), 99);
    check(Case::new("x.T @ x", &x), times(&x.t(), &x).into_dyn());
    check(
        Case::new("1 - x @ x.T", &x),
        (1 - times(&x, &x.t())).into_dyn(),
    );
    check(
        Case::new("x @ x @ x", &array![[2, 1], [0, 3]]),
        array![[8, 19], [0, 27]].into_dyn(),
    );

    let x = Array2::from_elem((2, 2), 0.2);
    let w = array![[0.2, 0.2], [0.2, 0.0]];
    let case = Case::new("x @ w @ w", &x).plain("w", &w);
    case.check(
        &case.job().plan().unwrap(),
        &array![[0.024, 0.016], [0.024, 0.016]],
    );
}

#[test]
fn the_longest_chain_is_right() {
    let x = array![[0.6, -0.8], [0.8, 0.6]];
    let case = Case::new(&["x"; 16].join(" @ "), &x);
    let want = (1..16).fold(x.clone(), |power, _| times(&power, &x));
    case.check(
        &case
            .job()
            .method(Method::Bicyclic)
            .tolerance(0.01)
            .plan()
            .unwrap(),
        &want,
    );
}

#[test]
fn vectors_and_stacks_in_a_chain_follow_numpy() {
    let x = array![[1, 2, 3], [4, 5, 6]];
    let y = array![[1, -1], [2, 0]];
    let v = array![1, 0, -2];
    let with_all = |formula| Case::new(formula, &x).encrypted("y", &y).encrypted("v", &v);
    check(with_all("x @ v @ y"), array![-21, 5].into_dyn());
    check(with_all("y @ (x @ v)"), array![3, -10].into_dyn());
    check(with_all("-y @ (v @ x.T)"), array![-3, 10].into_dyn());
    check(with_all("(x @ v) @ (y @ x @ v) + 1"), arr0(66).into_dyn());

    let stack = integers(1, (4, 5, 2), 9);
    let b = integers(2, (5, 1), 9);
    let each: Vec<_> = stack
        .outer_iter()
        .map(|matrix| times(&times(&matrix, &y), &x) + &b)
        .collect();
    let want =
        cipherblas::ndarray::stack(Axis(0), &each.iter().map(|m| m.view()).collect::<Vec<_>>());
    let case = Case::new("x @ (y @ w) + b", &stack)
        .encrypted("y", &y)
        .plain("w", &x)
        .plain("b", &b);
    check(case, want.unwrap().into_dyn());
}

#[test]
fn long_and_thin_shapes_are_right() {
    for [n, m, p] in [
        [4, 1636, 5],
        [4, 5, 1636],
        [300, 1, 3],
        [1, 5000, 1],
        [2049, 3, 2],
        [130, 70, 150],
    ] {
        let x = reals(1, (n, m), 2.0);
        let y = reals(2, (m, p), 2.0);
        let b = reals(3, (n, p), 5.0);
        let case = Case::new("x @ y + b", &x).encrypted("y", &y).plain("b", &b);
        case.check(
            &case
                .job()
                .method(Method::Bicyclic)
                .tolerance(0.01)
                .plan()
                .unwrap(),
            &(times(&x, &y) + &b),
        );
    }
}

#[test]
fn the_bound_of_one_product_is_close_to_its_error() {
    let x = reals(1, (43, 45), 2.0);
    let y = reals(2, (45, 44), 2.0);
    let case = Case::new("x @ y", &x).encrypted("y", &y);
    let plan = case
        .job()
        .method(Method::Bicyclic)
        .tolerance(0.01)
        .plan()
        .unwrap();
    assert!(
        plan.error_bound() <= 100.0 * case.check(&plan, &times(&x, &y)),
        "{plan}"
    );
}

#[test]
fn rows_and_columns_may_vary_unless_they_are_tied() {
    [Method::Bicyclic, Method::Blas]
        .into_iter()
        .for_each(vary_rows_and_columns);
}

fn vary_rows_and_columns(method: Method) {
    let declared = |formula| {
        Job::new(formula)
            .unwrap()
            .method(method)
            .encrypted("x", Operand::integer([8, 5], -9..=9))
    };
    let plan = declared("x @ y.T - 3")
        .encrypted("y", Operand::integer([6, 5], -9..=9))
        .plan()
        .unwrap();
    for [rows, columns] in [[1, 1], [5, 31], [40, 6]] {
        let x = integers(1, (rows, 5), 9);
        let y = integers(2, (columns, 5), 9);
        let want = times(&x, &y.t()) - 3;
        Case::new("", &x)
            .encrypted("y", &y)
            .check_exact(&plan, &want);
        let reference = Reference::new(&plan)
            .operand("x", &x)
            .unwrap()
            .operand("y", &y)
            .unwrap();
        assert_eq!(reference.evaluate::<i64, _>().ok(), Some(want));
    }
    for formula in ["x.T @ x", "x @ x.T"] {
        let client = Client::generate(&declared(formula).plan().unwrap()).unwrap();
        assert_refused!(
            client.encrypt("x", &integers(1, (9, 5), 9)),
            Invalid,
            "the plan is for 8x5"
        );
    }
}

#[test]
fn both_norms_of_a_squared_matrix_are_enforced() {
    let job = Job::new("x @ x")
        .unwrap()
        .encrypted("x", Operand::real([2, 2], -1.0..=1.0).norm(1.0));
    let client = Client::generate(&job.plan().unwrap()).unwrap();
    assert_refused!(
        client.encrypt("x", &array![[1.0, 1.0], [0.0, 0.0]]),
        OutOfBounds,
        "row 0"
    );
    assert_refused!(
        client.encrypt("x", &array![[1.0, 0.0], [1.0, 0.0]]),
        OutOfBounds,
        "column 0"
    );
}

#[test]
fn each_encrypted_operand_must_be_given_under_one_key() {
    let x = integers(1, (2, 2), 9);
    let plan = Case::new("x @ y", &x)
        .encrypted("y", &x)
        .job()
        .plan()
        .unwrap();
    let server = Server::builder(&plan).prepare().unwrap();
    let [one, other] = [(); 2].map(|()| Client::generate(&plan).unwrap());
    let ours = one.encrypt("x", &x).unwrap();
    let theirs = other.encrypt("y", &x).unwrap();
    assert_refused!(server.eval(one.public_keys(), [&ours]), Invalid, "`y`");
    assert_refused!(
        server.eval(one.public_keys(), [&ours, &theirs]),
        Mismatch,
        "wrong key"
    );
}

#[test]
fn what_the_method_cannot_do_is_refused_with_a_remedy() {
    let power = |count: usize, x| {
        Job::new(vec!["x"; count].join(" @ "))
            .unwrap()
            .encrypted("x", x)
    };
    let real = |len: usize, limit: f64| Operand::real([len, len], -limit..=limit);
    assert_refused!(
        power(2, Operand::integer([2, 2], 0..=1 << 25))
            .method(Method::Bicyclic)
            .plan(),
        Limit,
        "2^49",
        "tolerance"
    );
    assert_refused!(
        power(17, real(2, 1.0)).method(Method::Bicyclic).plan(),
        Limit,
        "17 factors"
    );
    assert_refused!(power(3, real(2, 1e100)).plan(), Limit, "scale the data");
    assert_refused!(power(3, real(2, 1e-100)).plan(), Limit, "scale the data");
    assert_refused!(
        power(2, real(30_000, 1.0)).plan(),
        Limit,
        "memory",
        "in parts"
    );
    assert_refused!(power(2, real(2, 1.0)).tolerance(1e-15).plan(), Tolerance);
    assert_refused!(
        power(2, real(2, 1.0)).method(Method::Diagonal).plan(),
        Unsupported,
        "bicyclic"
    );
    assert_refused!(
        power(2, real(2, 1.0)).scheme(Scheme::Paillier).plan(),
        Unsupported,
        "bicyclic"
    );
}

#[test]
fn the_best_tolerance_that_a_refusal_names_can_be_met() {
    let x = reals(1, (9, 9), 1.0);
    for (formula, want) in [
        ("x @ x", times(&x, &x)),
        ("x @ x @ x", times(&times(&x, &x), &x)),
    ] {
        let case = Case::new(formula, &x);
        let Err(cipherblas::Error::Tolerance { best, .. }) =
            case.job().method(Method::Bicyclic).tolerance(1e-18).plan()
        else {
            panic!("no plan is that exact");
        };
        case.check(
            &case
                .job()
                .method(Method::Bicyclic)
                .tolerance(best)
                .plan()
                .unwrap(),
            &want,
        );
    }
}
