//! The `blas` method beyond CP-MM on one block: thin shapes, tall ones, two secrets and stacks.

use cipherblas::ndarray::{Array2, Array3, ArrayRef3, Axis, stack};
use cipherblas::{Job, Method, Operand, Plan, Reference};
use proptest::prelude::*;

use crate::harness::{Case, assert_refused, integers, reals, times};

fn declared(formula: &str, [n, k, p]: [usize; 3], both: bool) -> Job {
    let job = Job::new(formula)
        .unwrap()
        .encrypted("x", Operand::real([n, k], -1.0..=1.0));
    let add = if both { Job::encrypted } else { Job::plain };
    add(job, "y", Operand::real([k, p], -1.0..=1.0))
        .method(Method::Blas)
        .tolerance(0.03)
}

#[track_caller]
fn assert_names(plan: &Plan, variant: &str) {
    assert!(format!("{plan:#}").contains(variant), "{plan:#}");
}

fn each_times<T>(left: &ArrayRef3<T>, right: &ArrayRef3<T>) -> Array3<T>
where
    T: Copy + std::ops::Mul<Output = T> + std::iter::Sum,
{
    let each: Vec<_> = left
        .outer_iter()
        .zip(right.outer_iter())
        .map(|(a, b)| times(&a, &b))
        .collect();
    stack(
        Axis(0),
        &each
            .iter()
            .map(|product| product.view())
            .collect::<Vec<_>>(),
    )
    .unwrap()
}

proptest! {
    #[test]
    fn property_two_secrets_of_any_small_shape(
        (n, k, p) in (1..30usize, prop_oneof![1..30usize, 2040..2060usize], 1..30usize),
        [exact, public] in any::<[bool; 2]>(),
    ) {
        let plan = |job: Job| if public { job.public_encryption() } else { job }.method(Method::Blas).plan().unwrap();
        if exact {
            let x = integers(1, (k, n), 127);
            let y = integers(2, (k, p), 127);
            let case = Case::new("5 - x.T @ y", &x).encrypted("y", &y);
            case.check_exact(&plan(case.job()), &(5 - times(&x.t(), &y)));
        } else {
            let x = reals(1, (n, k), 3.0);
            let y = reals(2, (p, k), 0.1);
            let case = Case::new("x @ y.T", &x).encrypted("y", &y);
            case.check(&plan(case.job()), &times(&x, &y.t()));
        }
    }

    #[test]
    fn property_stacks_on_both_sides(
        count in prop_oneof![1..6usize, 60..300usize],
        [n, k, p] in [1..10usize, 1..7usize, 1..7usize],
        plain in 0..3usize,
        exact: bool,
    ) {
        fn case<T: cipherblas::Element>(plain: usize, [left, right, b]: [&ArrayRef3<T>; 3]) -> Case<T> {
            match plain {
                0 => Case::new("w @ x + b", right).plain("w", left),
                1 => Case::new("x @ w + b", left).plain("w", right),
                _ => Case::new("x @ w + b", left).encrypted("w", right),
            }
            .plain("b", b)
        }
        let shapes = [(count, n, k), (count, k, p), (count, 1, p)];
        if exact {
            let [x, w, b] = shapes.map(|shape| integers(shape.1 as u64, shape, 127));
            let case = case(plain, [&x, &w, &b]);
            case.check_exact(&case.job().plan().unwrap(), &(each_times(&x, &w) + &b));
        } else {
            let [x, w, b] = shapes.map(|shape| reals(shape.1 as u64, shape, 2.0));
            let case = case(plain, [&x, &w, &b]);
            case.check(&case.job().plan().unwrap(), &(each_times(&x, &w) + &b));
        }
    }
}

#[test]
fn stacks_at_the_corner_of_their_range_and_in_the_clear() {
    let x = Array3::from_elem((70, 16, 64), -128i64);
    let w = Array3::from_elem((70, 64, 2), 128i64);
    let case = Case::new("x @ w", &x).encrypted("w", &w);
    let plan = crate::harness::plan_by(&case.job(), "blas, batch");
    let want = each_times(&x, &w);
    case.check_exact(&plan, &want);
    let reference = Reference::new(&plan)
        .operand("x", &x)
        .unwrap()
        .operand("w", &w)
        .unwrap();
    assert_eq!(reference.evaluate::<i64, _>().ok(), Some(want));
}

#[test]
fn stacks_that_do_not_pair_up_are_refused() {
    let plan = |formula, left: &[usize], right: &[usize]| {
        let job = Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::real(left, -1.0..=1.0));
        job.plain("w", Operand::real(right, -1.0..=1.0))
            .method(Method::Blas)
            .plan()
    };
    assert_refused!(
        plan("x @ w", &[2, 3, 4], &[5, 4, 4]),
        Invalid,
        "do not broadcast"
    );
    assert_refused!(
        plan("x @ w", &[5, 3, 3], &[5, 4, 4]),
        Invalid,
        "inner dimensions 3 and 4"
    );
}

#[test]
fn the_planner_takes_the_variant_that_suits_the_shape() {
    let plan = |shape, both| {
        crate::harness::unprotected(declared("x @ y", shape, both))
            .plan()
            .unwrap()
    };
    let thin = plan([1, 768, 3072], false);
    assert_names(&thin, "polynomial products");
    assert!(thin.sizes().output < plan([2048, 768, 3072], false).sizes().output / 20);
    assert_names(&plan([16384, 1024, 1024], false), "fixed masks");
    let square = plan([4096; 3], true);
    assert_names(&square, "CC-MM with 2-step keys");
    assert!(square.sizes().keys < 25_000_000);
    let weighed = declared("x @ y", [4096, 4096, 64], true).explain().unwrap();
    assert!(
        ["polynomial products", "CC-MM with", "an RGSW matrix"]
            .iter()
            .all(|name| weighed.contains(name)),
        "{weighed}"
    );
}

#[test]
fn thin_products_are_right_for_any_number_of_rows_and_their_bound_is_close() {
    let w = reals(2, (300, 1200), 1.0);
    let job = declared("x @ y", [2, 300, 1200], false);
    let plan = job.plan().unwrap();
    assert_names(&plan, "polynomial products");
    for rows in [1, 2, 7] {
        let x = reals(1, (rows, 300), 1.0);
        assert!(
            plan.error_bound()
                < 100.0
                    * Case::new("", &x)
                        .plain("y", &w)
                        .check(&plan, &times(&x, &w))
        );
    }
}

#[test]
fn a_plan_for_one_vector_takes_thousands_in_bands() {
    let x = integers(1, (1600, 200), 99);
    let w = integers(2, (200, 150), 99);
    let b = integers(3, 150, 99);
    let want = times(&x, &w) + &b;
    for (formula, want) in [
        ("x @ w + b", want.view()),
        ("((w.T @ x.T).T + b).T", want.t()),
    ] {
        let job = Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::integer([1, 200], -99..=99));
        let plan = job
            .plain("w", Operand::like(&w))
            .plain("b", Operand::like(&b))
            .method(Method::Blas)
            .plan()
            .unwrap();
        assert_names(&plan, "tiles of (");
        Case::new("", &x)
            .plain("w", &w)
            .plain("b", &b)
            .check_exact(&plan, &want);
    }
}

#[test]
fn a_few_dozen_vectors_take_compact_weights_on_either_side() {
    let x = integers(1, (40, 500), 999);
    let w = integers(2, (500, 700), 999);
    let want = times(&x, &w);
    for (formula, want) in [("x @ w", want.view()), ("w.T @ x.T", want.t())] {
        let case = Case::new(formula, &x).plain("w", &w);
        let plan = case
            .job()
            .method(Method::Blas)
            .max_memory_bytes(50_000_000)
            .plan()
            .unwrap();
        let sizes = ["16", "32", "64"].map(|size| format!("of ({size}, "));
        assert!(
            sizes.iter().any(|size| format!("{plan:#}").contains(size)),
            "{plan:#}"
        );
        case.check_exact(&plan, &want);
    }
}

#[test]
fn shared_masks_shrink_a_tall_result_and_byte_weights_stay_exact() {
    let x = Array2::from_elem((9000, 600), -128i64);
    let w = integers(2, (600, 13), 127);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let [shared, separate] = [case.job(), case.job().public_encryption()]
        .map(|job| crate::harness::plan_by(&job, "blas, N"));
    assert_names(&shared, "8-bit dot products");
    assert!(
        shared.sizes().output * 4 < separate.sizes().output * 3,
        "{shared}\n{separate}"
    );
    case.check_exact(&shared, &times(&x, &w));
}

#[test]
fn a_product_past_the_memory_limit_is_refused_with_the_estimate() {
    assert_refused!(
        declared("x @ y", [20_000; 3], true).plan(),
        Limit,
        "estimated",
        "8.6 GB",
        "in parts"
    );
    assert_refused!(
        declared("x @ y", [8, 60_000, 60_000], false).plan(),
        Limit,
        "28.8 GB"
    );
}
