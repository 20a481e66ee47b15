//! Formulas that differ a little from one product, and so should get the same kind of plan.

use cipherblas::ndarray::{Array3, ArrayD, Axis, IxDyn, LinalgScalar, stack};
use cipherblas::{Job, Method, Operand, Plan};
use proptest::prelude::*;

use crate::harness::{Case, integers, plan_by, reals, times};

/// A plan for reals in (−1, 1). Names from `x` on are encrypted.
fn planned(formula: &str, shapes: &[(&str, &[usize])]) -> Plan {
    let job = shapes
        .iter()
        .fold(Job::new(formula).unwrap(), |job, &(name, shape)| {
            let declare = if name >= "x" {
                Job::encrypted
            } else {
                Job::plain
            };
            declare(job, name, Operand::real(shape, -1.0..=1.0))
        });
    job.tolerance(1e-3).plan().unwrap()
}

fn each_times<T: LinalgScalar + std::iter::Sum>(x: &Array3<T>, w: &Array3<T>) -> Array3<T> {
    let products = Vec::from_iter(
        x.outer_iter()
            .zip(w.outer_iter())
            .map(|(x, w)| times(&x, &w)),
    );
    stack(
        Axis(0),
        &Vec::from_iter(products.iter().map(|product| product.view())),
    )
    .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn property_stacks_by_polynomial_products(seed: u64, [count, n, k, p] in [2..5usize, 1..90usize, 2..40usize, 1..70usize], both: bool, varies: bool) {
        let x = integers(seed, (count, n, k), 99);
        let w = integers(seed ^ 1, (count, k, p), 99);
        let b = integers(seed ^ 2, IxDyn(&if varies { vec![count, n, 1] } else { vec![p] }), 99);
        let case = Case::new("x @ w + b", &x).plain("b", &b);
        let case = if both { case.encrypted("w", &w) } else { case.plain("w", &w) };
        case.check_exact(&plan_by(&case.job(), "blas, polynomial"), &(each_times(&x, &w).into_dyn() + &b));
    }

    #[test]
    fn property_plain_stacks_by_gemm(seed: u64, [count, n, k, p] in [2..5usize, 2..90usize, 2..40usize, 2..70usize], fixed: bool) {
        let x = integers(seed, (count, n, k), 99);
        let w = integers(seed ^ 1, (count, k, p), 99);
        let b = integers(seed ^ 2, (count, 1, p), 99);
        let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
        let plan = plan_by(&case.job(), if fixed { "blas on fixed masks" } else { "blas, N" });
        case.check_exact(&plan, &(each_times(&x, &w) + &b));
    }

    #[test]
    fn property_terms_with_diagonal_weights_take_no_gemm(seed: u64, rows in prop_oneof![2..40usize, Just(4100)], columns in 2..9usize, open: bool) {
        let w = reals(seed, (5, columns), 1.0);
        let g = reals(seed ^ 1, columns, 3.0);
        let z = reals(seed ^ 2, columns, 1.0);
        let operands = |rows| (reals(seed ^ 3, (rows, 5), 1.0), reals(seed ^ 4, (rows, columns), 1.0));
        let case = |rows| {
            let (x, y) = operands(rows);
            let case = Case::new("y * g + x @ w - z", &x).encrypted("y", &y).encrypted("z", &z);
            (case.plain("w", &w).plain("g", &g), &y * &g + times(&x, &w) - &z)
        };
        let job = case(9000).0.job().tolerance(1e-4);
        let plan = plan_by(&if open { crate::harness::unprotected(job) } else { job }, "blas, N");
        let (case, want) = case(rows);
        case.check(&plan, &want);
    }

    #[test]
    fn property_factors_with_offsets(seed: u64, [n, k] in [2..60usize, 2..30usize], by_row: bool, formula in 0..3usize) {
        let x = integers(seed, (n, k), 1000);
        let y = integers(seed ^ 1, (n, k), 1000);
        let m = integers(seed ^ 2, if by_row { (n, 1) } else { (1, k) }, 1000);
        let centred = &x - &m;
        let case = |formula| Case::new(formula, &x).plain("m", &m);
        let (case, want) = match formula {
            0 => (case("(x - m).T @ (x - m)"), times(&centred.t(), &centred)),
            1 => (case("y @ (x - m).T").encrypted("y", &y), times(&y, &centred.t())),
            _ => (case("(x - m) @ x.T"), times(&centred, &x.t())),
        };
        case.check_exact(&plan_by(&case.job(), "blas, polynomial"), &want);
    }
}

#[test]
fn an_offset_that_cancels_most_of_its_operand_stays_within_the_bound() {
    let m = reals(1, 6, 1.0) + 1e6;
    let x = reals(2, (50, 6), 1.0) + &m;
    let case = Case::new("(x - m).T @ (x - m)", &x).plain("m", &m);
    for plan in crate::harness::each_kind(&case.job().tolerance(1e-3).max_memory_bytes(200 << 20)) {
        case.check(&plan, &times(&(&x - &m).t(), &(&x - &m)));
    }
}

#[test]
fn elementwise_sums_of_any_width_need_no_matrix() {
    let [x, y] = [1, 2].map(|seed| integers(seed, (3, 1500), 1 << 20));
    let g = integers(3, 1500, 1 << 20);
    let case = Case::new("x * g - 3 * y", &x)
        .encrypted("y", &y)
        .plain("g", &g);
    let plan = plan_by(&case.job(), "blas, N");
    case.check_exact(&plan, &(&x * &g - 3 * &y));
}

#[test]
fn distances_are_multiplied_out_in_every_spelling() {
    let d = reals(1, (200, 7), 1.0);
    let q = reals(2, 7, 1.0);
    let g = reals(3, 7, 1.0);
    let squares: ArrayD<f64> = (&d - &q).pow2().into_dyn();
    let case = |formula| Case::of(formula).encrypted("q", &q).plain("d", &d);
    for (case, want) in [
        (case("sum((d - q)**2, 1)"), squares.sum_axis(Axis(1))),
        (
            case("mean((q - d) * (q - d), 1)"),
            squares.sum_axis(Axis(1)) / 7.0,
        ),
        (
            case("(q - d)**2 @ g").plain("g", &g),
            (&squares * &g).sum_axis(Axis(1)),
        ),
        (
            case("sum((q - d) * (q + d), 1)"),
            (q.pow2() - d.pow2()).sum_axis(Axis(1)).into_dyn(),
        ),
    ] {
        case.check(&case.job().tolerance(1e-4).plan().unwrap(), &want);
    }
    let large = planned(
        "sum((d - x)**2, 1)",
        &[("d", &[20_000, 128]), ("x", &[128])],
    );
    assert!(large.sizes().input < 1_000_000, "{large:#}");
}

#[test]
fn small_changes_keep_the_method_of_the_product() {
    let [x, w]: [(_, &[usize]); 2] = [("x", &[2048, 256]), ("w", &[256, 1025])];
    for plan in [
        planned("x @ w", &[("x", &[8, 256, 256]), ("w", &[8, 256, 256])]),
        planned("x @ w", &[("x", &[2, 2000, 64]), ("w", &[2, 64, 64])]),
        planned("x @ w + y", &[x, w, ("y", &[1025])]),
        planned("x @ w + y", &[x, w, ("y", &[2048, 1025])]),
        planned(
            "(x - m).T @ (x - m)",
            &[("x", &[20_000, 100]), ("m", &[100])],
        ),
    ] {
        assert_eq!(plan.method(), Method::Blas, "{plan:#}");
    }
}

#[test]
fn the_tiles_of_a_small_result_are_merged() {
    let x = reals(1, (2000, 30), 1.0);
    let case = Case::new("x.T @ x", &x);
    let plan = case.job().tolerance(1e-3).plan().unwrap();
    assert!(plan.sizes().output < 100_000, "{plan:#}");
    case.check(&plan, &times(&x.t(), &x));
}

#[test]
fn a_factor_for_each_row_follows_its_rows_through_several_slabs() {
    let x = reals(1, (1100, 256), 1.0);
    let w = reals(2, (256, 20), 1.0);
    let g = reals(3, (1100, 1), 1.0);
    let case = Case::new("x @ w * g", &x).plain("w", &w).plain("g", &g);
    let plan = case.job().tolerance(1e-3).requests(1).plan().unwrap();
    assert!(plan.product_methods().contains(&Method::Diagonal), "{plan}");
    case.check(&plan, &(x.dot(&w) * &g));
}

#[test]
fn one_request_with_a_factor_for_each_of_many_rows_is_a_gemm() {
    let unit = |shape: [usize; 2]| Operand::real(shape, -1.0..=1.0);
    let job = Job::new("x @ w * g")
        .unwrap()
        .encrypted("x", unit([2048, 256]))
        .plain("w", unit([256, 256]))
        .plain("g", unit([2048, 1]));
    let plan = job.tolerance(1e-3).requests(1).plan().unwrap();
    assert!(
        !plan.product_methods().contains(&Method::Diagonal),
        "{plan:#}"
    );
}
