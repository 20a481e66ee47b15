//! Goals, caps and explanations, and how close bounds come to errors.

use cipherblas::{Goal, Job, Method, Operand, Plan};

use crate::harness::{Case, assert_refused, reals, times};

fn job(formula: &str, [rows, inner, columns]: [usize; 3], both: bool) -> Job {
    let job = Job::new(formula)
        .unwrap()
        .encrypted("x", Operand::real([rows, inner], -1.0..=1.0));
    (if both { Job::encrypted } else { Job::plain })(
        job,
        "w",
        Operand::real([inner, columns], -1.0..=1.0),
    )
}

fn traffic(plan: &Plan) -> u64 {
    plan.sizes().input + plan.sizes().output + plan.sizes().keys / 100
}

#[test]
fn the_least_traffic_is_less() {
    let jobs = [
        job("x @ w", [1, 768, 3072], false),
        job("x @ w", [64; 3], true),
        job("(x @ w) ** 2", [32; 3], true),
    ];
    for job in jobs {
        let [least, usual, fastest] = [Goal::Traffic, Goal::Overall, Goal::Time]
            .map(|goal| traffic(&job.clone().least(goal).plan().unwrap()));
        assert!(
            least < fastest && least <= usual && usual <= fastest,
            "{least} {usual} {fastest}"
        );
    }
}

#[test]
fn a_long_vector_makes_a_small_input() {
    let x = reals(1, 6000, 1.0);
    let w = reals(2, (6000, 40), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let plan = case.job().least(Goal::Traffic).plan().unwrap();
    assert!(plan.sizes().input < 200_000, "{plan}");
    case.check(&plan, &x.dot(&w));
}

#[test]
fn keys_stay_under_their_cap() {
    let x = reals(1, (2, 60), 1.0);
    let w = reals(2, (60, 50), 1.0);
    let square = Case::new("(x @ w) ** 2", &x).plain("w", &w);
    let linear = Case::new("x @ w", &x).plain("w", &w);
    let both = Case::new("x @ w", &x).encrypted("w", &w);
    for (case, method, power) in [
        (square, Method::Tensor, 2),
        (linear, Method::Diagonal, 1),
        (both, Method::Bicyclic, 1),
    ] {
        let job = case.job().method(method).least(Goal::Traffic);
        let cap = job.plan().unwrap().sizes().keys / 2;
        let plan = job.max_key_bytes(cap).plan().unwrap();
        assert!(plan.sizes().keys <= cap, "{plan}");
        case.check(&plan, &times(&x, &w).powi(power));
    }
    assert_refused!(
        job("x * x @ w", [4; 3], false).max_key_bytes(1000).plan(),
        Limit,
        "keys within 1.0 kB",
        "least cap that works"
    );
}

#[test]
fn a_cap_on_memory_changes_the_plan_or_is_blamed() {
    let large = job("x @ w", [2048; 3], true)
        .tolerance(0.05)
        .private_result();
    let capped = large.clone().max_memory_bytes(700_000_000);
    assert_ne!(
        large.plan().unwrap().fingerprint(),
        capped.plan().unwrap().fingerprint()
    );
    assert_refused!(
        large.max_memory_bytes(1_000_000).plan(),
        Limit,
        "memory within 1.0 MB",
        "least cap that works"
    );
}

#[test]
fn a_cap_on_memory_counts_the_product_that_waits_for_its_flood() {
    // 3,072 masks of 8,192 coefficients take 300 MB at 100 bits, and the weights take 2 MB.
    let capped = job("x @ w", [2048, 64, 3072], false).method(Method::Blas);
    let capped = capped.max_memory_bytes(30_000_000);
    assert!(capped.clone().public_plain().share_result().plan().is_ok());
    assert_refused!(capped.hide_plain().plan(), Limit, "memory within 30.0 MB");
}

#[test]
fn an_explanation_has_one_winner_and_a_reason_for_each_loser() {
    let explanation = job("x @ w", [16, 64, 64], false)
        .tolerance(1e-9)
        .explain()
        .unwrap();
    let verdicts = explanation.lines().filter(|line| line.contains(", N = "));
    let (chosen, lost): (Vec<_>, Vec<_>) = verdicts.partition(|line| line.ends_with("chosen"));
    assert!(
        chosen.len() == 1 && lost.iter().all(|line| line.contains(": lost, ")),
        "{explanation}"
    );
    for part in [
        "times the cost",
        "its best bound is",
        "ms of computing",
        "of keys",
        "diagonal",
        "tensor",
    ] {
        assert!(explanation.contains(part), "{explanation}");
    }
}

#[test]
fn the_bound_of_one_product_is_within_100_times_its_error() {
    let methods = [
        Method::Blas,
        Method::Diagonal,
        Method::Bicyclic,
        Method::Tensor,
    ];
    for [rows, inner, columns] in [[40, 40, 40], [1, 300, 1200], [3000, 9, 2], [34, 1, 34]] {
        let x = reals(1, (rows, inner), 1.0);
        let w = reals(2, (inner, columns), 1.0);
        let cases = [
            Case::new("x @ w", &x).plain("w", &w),
            Case::new("x @ w", &x).encrypted("w", &w),
        ];
        for (both, case) in cases.iter().enumerate() {
            for method in methods
                .into_iter()
                .filter(|&method| both == 0 || method != Method::Diagonal)
            {
                let plan = case.job().method(method).plan().unwrap();
                let error = case.check(&plan, &times(&x, &w));
                assert!(plan.error_bound() < 100.0 * error, "{error:e}\n{plan}");
            }
        }
    }
}
