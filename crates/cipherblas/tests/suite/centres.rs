//! Signs and offsets cost no precision.

use cipherblas::ndarray::{Array1, Array2, Axis, IxDyn, arr0, array};
use cipherblas::{Client, Job, Method, Operand, Plan, Reference, Scheme};
use proptest::prelude::*;

use crate::harness::{Case, assert_refused, largest_result, reals, stored, times};

const EPOCH: f64 = 1.7e9;

fn hour(formula: &str, shape: &[usize]) -> Job {
    Job::new(formula)
        .unwrap()
        .encrypted("x", Operand::real(shape, EPOCH..=EPOCH + 3600.0))
}

fn reloaded(plan: Plan) -> Plan {
    Plan::read_from(&stored(|to| plan.write_to(to))[..]).unwrap()
}

#[test]
fn timestamps_keep_their_microseconds() {
    let seconds = array![0.0, 60.0, 120.5];
    let x = &seconds + EPOCH;
    let case = Case::new("x - 1700000000", &x);
    for job in [case.job(), hour("x - 1700000000", &[3])] {
        let plan = reloaded(job.plan().unwrap());
        assert!(plan.error_bound() <= 1e-7, "{plan}");
        case.check(&plan, &seconds);
    }
}

#[test]
fn the_square_of_a_difference_of_large_integers_is_exact() {
    let x = array![1_700_000_000i64, 1_700_000_060, 1_700_003_600];
    let case = Case::new("(x - 1700000000)**2", &x);
    let declared = Job::new("(x - 1700000000)**2").unwrap();
    let declared = declared.encrypted("x", Operand::integer([3], 1_700_000_000..=1_700_003_600));
    for job in [case.job(), declared] {
        let plan = job.plan().unwrap();
        assert!(plan.is_exact());
        assert_eq!(
            case.run::<i64>(&plan),
            array![0, 3600, 12_960_000].into_dyn()
        );
    }
}

#[test]
fn a_result_that_keeps_the_offset_gets_it_back_from_the_client() {
    let seconds = (reals(1, (64, 3), 1800.0) + 1800.0).round();
    let x = &seconds + EPOCH;
    let case = Case::new("", &x);
    let options: [fn(Job) -> Job; 4] = [
        |job| job,
        |job| job.method(Method::Tensor),
        Job::hide_plain,
        |job| job.scheme(Scheme::Paillier),
    ];
    for option in options {
        let plan = option(hour("mean(x, 0)", &[64, 3]))
            .tolerance(1e-4)
            .plan()
            .unwrap();
        let want = seconds.mean_axis(Axis(0)).unwrap() + EPOCH;
        if plan.scheme() != Scheme::Paillier {
            case.check(&reloaded(plan.clone()), &want);
        }
        let reference = Reference::new(&plan).operand("x", &x).unwrap();
        assert_eq!(reference.evaluate::<f64, IxDyn>().unwrap(), want.into_dyn());
    }

    let job = Job::new("sum(x)").unwrap();
    let job = job.encrypted("x", Operand::integer([3], 1 << 45..=(1 << 45) + 9));
    let plan = job.scheme(Scheme::Ristretto).plan().unwrap();
    let x = array![0i64, 4, 9] + (1 << 45);
    assert_eq!(
        Case::new("", &x).run::<i64>(&plan),
        arr0((3 << 45) + 13).into_dyn()
    );
}

#[test]
fn a_plain_mean_cancels_the_offset_of_its_table() {
    let seconds = reals(1, (20, 4), 500.0).round();
    let m = Array1::from_elem(4, EPOCH + 7.0);
    let w = reals(2, (4, 2), 1.0);
    let case = Case::new("(x - m) @ w", &(&seconds + EPOCH))
        .plain("m", &m)
        .plain("w", &w);
    let plan = case.job().plan().unwrap();
    assert!(plan.error_bound() <= 1e-4, "{plan}");
    case.check(&plan, &times(&(seconds - 7.0), &w));
}

#[test]
fn a_measured_range_stays_wide_where_the_formula_gains_nothing() {
    let x = reals(1, (4, 3), 0.01) + 100.0;
    let w = reals(2, (3, 2), 1.0);
    let accepts_zeros = |case: Case<f64>| {
        let client = Client::generate(&case.job().plan().unwrap()).unwrap();
        client.encrypt("x", &Array2::<f64>::zeros((4, 3))).map(drop)
    };
    accepts_zeros(Case::new("x @ w", &x).plain("w", &w)).unwrap();
    assert_refused!(
        accepts_zeros(Case::new("x - 100", &x)),
        OutOfBounds,
        "range"
    );
}

#[test]
fn a_square_is_not_negative_and_a_zero_factor_is_zero() {
    let largest = |formula: &str| {
        let job = Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::real([4], -1.0..=1.0));
        largest_result(&job.tolerance(1e-3).private_result().plan().unwrap())
    };
    assert!(largest("x * x - 1") < 1.01 && largest("x * x + 1") > 2.0);
    assert!(largest("x * 0 + 0.25") < 0.26);

    let b = array![0.1, 0.2, 0.3];
    let case = Case::new("x @ w + b", &reals(1, (2, 8), 1e30));
    let case = case.plain("w", &Array2::zeros((8, 3))).plain("b", &b);
    let plan = case.job().plan().unwrap();
    assert!(plan.error_bound() <= 1e-6, "{plan}");
    case.check(&plan, &(Array2::zeros((2, 3)) + &b));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(ProptestConfig::default().cases / 2))]

    /// The lengths leave padding, whose zeros are far outside the range.
    #[test]
    fn property_centred_formulas_keep_their_bounds(
        seed: u64,
        offset in prop_oneof![Just(-4096.0), Just(40.0), Just(1e6), Just(EPOCH)],
        rows in 1..7usize,
        formula in 0..5usize,
    ) {
        let small = (reals(seed, (rows, 5), 2.0) * 64.0).round() / 64.0;
        let (text, want) = match formula {
            0 => ("(x - C) ** 2 - 2", small.pow2().into_dyn() - 2.0),
            1 => ("(x - C) * (x - C + 1)", (&small * (&small + 1.0)).into_dyn()),
            2 => ("sum((x - C) ** 2, 1)", small.pow2().sum_axis(Axis(1)).into_dyn()),
            3 => ("(x - C).T @ (x - C)", times(&small.t(), &small).into_dyn()),
            _ => ("sum(x, 1) * 2", (small.sum_axis(Axis(1)) * 2.0 + 10.0 * offset).into_dyn()),
        };
        let job = Job::new(text.replace('C', &format!("({offset:?})"))).unwrap();
        let job = job.encrypted("x", Operand::real([rows, 5], offset - 2.0..=offset + 2.0));
        let plan = job.tolerance(1e-4).plan().unwrap();
        Case::new("", &(small + offset)).check(&plan, &want);
    }
}
