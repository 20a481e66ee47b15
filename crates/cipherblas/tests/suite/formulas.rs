//! Every form of formula gives numpy's answer.

use std::ops::{Add, Mul, Neg, Sub};

use cipherblas::ndarray::{Array1, Array2, ArrayD, Axis, ScalarOperand, arr0, array, s};
use cipherblas::{Client, Element, Job, Method, Operand, Reference};
use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::{Case, RLWE_METHODS, integers, largest_error, reals, times};

/// One way to write a product of an encrypted `x` and a plain `w`, with a bias `b`.
#[derive(Clone, Copy, Debug)]
struct Form {
    shape: [usize; 3],
    x_on_left: bool,
    transposed: [bool; 3],
    negated: bool,
    bias: Option<([bool; 2], bool)>,
}

fn forms() -> impl Strategy<Value = Form> {
    let side = || prop_oneof![3 => 1..6usize, 2 => 6..40usize];
    (
        [side(), side(), side()],
        any::<(bool, [bool; 3], bool, Option<([bool; 2], bool)>)>(),
    )
        .prop_map(|(shape, (x_on_left, transposed, negated, bias))| Form {
            shape,
            x_on_left,
            transposed,
            negated,
            bias,
        })
}

impl Form {
    /// The job, and its answer.
    fn build<T>(self, data: impl Fn(u64, [usize; 2]) -> Array2<T>) -> (Case<T>, Array2<T>)
    where
        T: Element + ScalarOperand + std::iter::Sum,
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Neg<Output = T>,
    {
        let [rows, inner, columns] = self.shape;
        let factors = [data(1, [rows, inner]), data(2, [inner, columns])];
        let mut want = times(&factors[0], &factors[1]);
        let [left, right] = if self.x_on_left {
            ["x", "w"]
        } else {
            ["w", "x"]
        };
        let [left_t, right_t, result_t] = self.transposed.map(|t| if t { ".T" } else { "" });
        let sign = if self.negated { "-" } else { "" };
        let mut formula = format!("({sign}{left}{left_t} @ {right}{right_t}){result_t}");
        if self.negated {
            want = -want;
        }
        if self.transposed[2] {
            want = want.reversed_axes();
        }
        let bias = self.bias.map(|(varies, subtracted)| {
            let bias = data(
                3,
                [0, 1].map(|axis| if varies[axis] { want.shape()[axis] } else { 1 }),
            );
            formula += if subtracted { " - b" } else { " + b" };
            want = if subtracted {
                &want - &bias
            } else {
                &want + &bias
            };
            bias
        });

        let given = |side: usize| {
            if self.transposed[side] {
                factors[side].t()
            } else {
                factors[side].view()
            }
        };
        let x_side = usize::from(!self.x_on_left);
        let case = Case::new(&formula, &given(x_side)).plain("w", &given(1 - x_side));
        (
            bias.iter().fold(case, |case, bias| case.plain("b", bias)),
            want,
        )
    }
}

proptest! {
    #[test]
    fn property_reals_stay_within_the_bound(
        form in forms(), seed: u32, digits in -3..4, precision in 2..10i32, public: bool,
        method in select(&RLWE_METHODS),
    ) {
        let limit = 10f64.powi(digits);
        let (case, want) = form.build(|index, shape| reals(u64::from(seed) + index, shape, limit));
        let tolerance = (limit * limit).max(limit) * 10f64.powi(-precision.min(if method == Method::Blas { 9 } else { 8 }));
        let job = case.job().tolerance(tolerance).method(method);
        // Covering the junk of a bicyclic product limits its precision.
        let job = if method == Method::Bicyclic && precision > 2 { job.public_plain() } else { job };
        let plan = if public { job.public_encryption() } else { job }.plan().unwrap();
        prop_assert!(plan.error_bound() <= tolerance);
        case.check(&plan, &want);
    }

    #[test]
    fn property_gemm_takes_every_form_with_many_vectors(form in forms(), seed: u32, exact: bool) {
        let mut form = Form { shape: form.shape.map(|side| side.max(9)), ..form };
        form.shape[if form.x_on_left { 0 } else { 2 }] = 6000;
        let plan = |job: Job| Some(job.plan().unwrap()).filter(|plan| plan.to_string().contains("CP-MM")).unwrap();
        if exact {
            let (case, want) = form.build(|index, shape| integers(u64::from(seed) + index, shape, 127));
            case.check_exact(&plan(case.job()), &want);
        } else {
            let (case, want) = form.build(|index, shape| reals(u64::from(seed) + index, shape, 2.0));
            case.check(&plan(case.job().tolerance(1e-3)), &want);
        }
    }

    #[test]
    fn property_additive_schemes_take_every_form(form in forms(), seed: u32, method in 0..5usize) {
        let form = Form { shape: form.shape.map(|side| side.min(9)), ..form };
        let method = [Method::FewestAdditions, Method::Schoolbook, Method::Strassen, Method::Cussen, Method::Table][method];
        let (case, want) = form.build(|index, shape| integers(u64::from(seed) + index, shape, 200));
        case.check_exact(&case.job().method(method).plan().unwrap(), &want);
        let (case, want) = form.build(|index, shape| reals(u64::from(seed) + index, shape, 2.0));
        case.check(&case.job().method(method).tolerance(0.05).plan().unwrap(), &want);
    }

    #[test]
    fn property_sparse_weights_keep_their_diagonals_in_every_form(form in forms(), seed: u32, offsets in [-9..9i64, -2..3i64]) {
        let (case, want) = form.build(|index, shape| {
            let mut matrix = integers(u64::from(seed) + index, shape, 500);
            if index == 1 + u64::from(form.x_on_left) {
                let empty = |(row, column): (usize, usize)| !offsets.contains(&(column as i64 - row as i64));
                matrix.indexed_iter_mut().filter(|(at, _)| empty(*at)).for_each(|(_, entry)| *entry = 0);
            }
            matrix
        });
        case.check_exact(&case.job().method(Method::Diagonal).plan().unwrap(), &want);
    }

    #[test]
    fn property_integers_are_exact(form in forms(), seed: u32, bits in 0..28u32, public: bool, method in select(&RLWE_METHODS)) {
        let bits = if method == Method::Blas { bits } else { bits.min(20) };
        let (case, want) = form.build(|index, shape| integers(u64::from(seed) + index, shape, 1 << bits));
        let job = if public { case.job().public_encryption() } else { case.job() }.method(method);
        case.check_exact(&job.plan().unwrap(), &want);
    }
}

#[test]
fn vectors_follow_numpy() {
    let vector = array![1, -2, 3];
    let matrix = array![[1, 2], [3, 4], [5, 6]];
    let check =
        |case: Case<i64>, want: ArrayD<i64>| case.check_exact(&case.job().plan().unwrap(), &want);
    check(
        Case::new("x @ w", &vector).plain("w", &matrix),
        array![10, 12].into_dyn(),
    );
    check(
        Case::new("w.T @ x", &vector).plain("w", &matrix),
        array![10, 12].into_dyn(),
    );
    check(
        Case::new("w @ x", &matrix).plain("w", &vector),
        array![10, 12].into_dyn(),
    );
    check(
        Case::new("x.T @ w - 2", &matrix).plain("w", &vector),
        array![8, 10].into_dyn(),
    );
    check(
        Case::new("100 - x @ w", &vector).plain("w", &vector),
        arr0(86).into_dyn(),
    );
}

#[test]
fn a_vector_bias_is_added_to_every_row() {
    let x = reals(1, (50, 27), 1.0);
    let w = reals(2, (27, 5), 1.0);
    let b = reals(3, 5, 9.0);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    case.check(&case.job().plan().unwrap(), &(times(&x, &w) + &b));
}

#[test]
fn an_outer_product_keeps_its_shape() {
    let x = reals(1, (300, 1), 1.0);
    let w = reals(2, (1, 3), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    case.check(&case.job().plan().unwrap(), &times(&x, &w));
}

#[test]
fn a_stack_of_matrices_is_multiplied_one_by_one() {
    let x = integers(1, (3, 4, 5), 99);
    let w = integers(2, (5, 2), 99);
    let b = integers(3, (4, 2), 99);
    let each: Vec<_> = x
        .outer_iter()
        .map(|matrix| times(&matrix, &w) + &b)
        .collect();
    let views: Vec<_> = each.iter().map(|product| product.view()).collect();
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    let want = cipherblas::ndarray::stack(Axis(0), &views).unwrap();
    case.check_exact(&case.job().plan().unwrap(), &want);
}

#[test]
fn any_row_count_works_on_both_sides_of_the_ring_degree() {
    let w = reals(2, (3, 2), 1.0);
    let job = Job::new("x @ w + 0.5")
        .unwrap()
        .encrypted("x", Operand::real([8192, 3], -1.0..=1.0));
    let plan = job
        .plain("w", Operand::like(&w))
        .method(Method::Blas)
        .plan()
        .unwrap();
    assert!(format!("{plan:#}").contains("CP-MM on shared-a"), "{plan}");
    let degree = plan.ring_degree().unwrap();
    for rows in [
        1,
        5,
        degree - 1,
        degree,
        degree + 1,
        2 * degree + 7,
        17 * degree + 1,
    ] {
        let x = reals(1, (rows, 3), 1.0);
        Case::new("", &x)
            .plain("w", &w)
            .check(&plan, &(times(&x, &w) + 0.5));
    }
}

#[test]
fn a_bias_with_a_value_for_each_row_reaches_later_blocks() {
    let x = integers(1, (9000, 2), 9);
    let w = integers(2, (2, 3), 9);
    let b = integers(3, (9000, 1), 999);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    for method in RLWE_METHODS {
        let plan = case.job().method(method).plan().unwrap();
        assert!(plan.ring_degree() < Some(9000));
        case.check_exact(&plan, &(times(&x, &w) + &b));
    }
}

#[test]
fn memory_order_and_element_type_do_not_matter() {
    let wide = reals(1, (12, 14), 1.0).mapv(|value| value as f32);
    let x = wide.slice(s![..;-2, 1..;3]);
    let w = integers(2, (4, 5), 100).mapv(|value| value as i8);
    let w = w.t();
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds();
    let plan = job.plain("w", Operand::like(&w)).plan().unwrap();
    let server = cipherblas::Server::builder(&plan)
        .plain("w", &w)
        .unwrap()
        .prepare()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let reply = server
        .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
        .unwrap();

    let want = times(&x.mapv(f64::from), &w.mapv(f64::from));
    let got: Array2<f64> = client.decrypt(&reply).unwrap();
    largest_error(&plan, &got, &want);
}

#[test]
fn the_reference_is_exact_past_2_to_the_53() {
    let x = array![[2_000_000_001i64, 3]];
    let w = array![2_000_000_003i64, -1];
    let plan = Case::new("x @ w", &x).plain("w", &w).job().plan().unwrap();
    let reference = Reference::new(&plan)
        .operand("x", &x)
        .unwrap()
        .operand("w", &w)
        .unwrap();
    let got: Array1<i64> = reference.evaluate().unwrap();
    assert_eq!(got, array![4_000_000_008_000_000_000]);
}
