//! Integers, and reals in fixed point, that are too wide for one `f64`.

use cipherblas::ndarray::{Array2, array};
use cipherblas::{Job, Method};
use proptest::prelude::*;

use crate::harness::{Case, assert_refused, integers, plan_by, reals, times};

proptest! {
    #![proptest_config(ProptestConfig::with_cases(8))]

    #[test]
    fn property_polynomial_products_are_exact_up_to_61_bits(seed: u64, bits in 21..=28u32, both: bool, open: bool) {
        let x = integers(seed, (3, 9), 1 << bits);
        let w = integers(seed ^ 1, (9, 4), 1 << bits);
        let b = integers(seed ^ 2, 4, 1 << 50);
        let case = Case::new("x @ w + b", &x).plain("b", &b);
        let case = if both { case.encrypted("w", &w) } else { case.plain("w", &w) };
        let job = if open { case.job().public_plain() } else { case.job() };
        case.check_exact(&plan_by(&job, "blas, polynomial"), &(times(&x, &w) + &b));
    }
}

#[test]
fn two_plaintext_moduli_give_any_i64() {
    let x = array![[1_048_575i64, -1_048_575, 3], [-7, 0, 999_999]];
    let b = array![1i64 << 52, -5, 1 - (1 << 52)];
    let case = Case::new("x * x * x + b", &x).plain("b", &b);
    for job in [
        case.job(),
        case.job().public_encryption(),
        case.job().hide_plain(),
    ] {
        let plan = job.plan().unwrap();
        assert_eq!(plan.method(), Method::Tensor);
        case.check_exact(&plan, &(&x * &x * &x + &b));
    }
    assert_refused!(Case::new("x ** 4", &x).job().plan(), Limit, "2^63");
}

#[test]
fn a_network_in_fixed_point_may_pass_63_bits() {
    let x = reals(1, (5, 16), 1.0);
    let u = reals(2, (16, 8), 1.0);
    let v = reals(3, (8, 3), 1.0);
    let b = reals(4, 3, 1.0);
    let case = Case::new("(x @ u) ** 2 @ v + b", &x)
        .plain("u", &u)
        .plain("v", &v)
        .plain("b", &b);
    let want: Array2<f64> = times(&times(&x, &u).pow2(), &v) + &b;
    for option in [Job::share_result, Job::hide_plain] {
        let plan = option(case.job().tolerance(0.05)).plan().unwrap();
        assert!(
            crate::harness::largest_result(&plan) > 2f64.powi(63),
            "{plan}"
        );
        case.check(&plan, &want);
    }
}
