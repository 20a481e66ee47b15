//! Warnings, and the messages that name a cause and its remedy.

use cipherblas::ndarray::{Array1, Array2, IxDyn, array};
use cipherblas::{Client, Error, Job, LimitKind, Limits, Method, Operand, Scheme, Server, Warning};

use crate::harness::{Case, assert_refused, reals, times};

fn product(limits: Limits, [n, k, p]: [usize; 3]) -> Job {
    let job = Job::within("x @ y", limits).unwrap();
    let job = job.encrypted("x", Operand::real([n, k], -1.0..=1.0));
    job.encrypted("y", Operand::real([k, p], -1.0..=1.0))
        .tolerance(0.03)
}

fn query() -> Job {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([1, 768], -1.0..=1.0));
    job.plain("w", Operand::real([768, 1024], -1.0..=1.0))
        .tolerance(0.01)
}

#[test]
fn a_plan_that_a_limit_makes_far_dearer_names_the_limit() {
    let free = product(Limits::default(), [2048; 3]).private_result();
    assert_eq!(free.plan().unwrap().warnings(), []);
    let mut low = Limits::default();
    low.memory_bytes = 330_000_000;
    let limited = [
        (
            free.clone().max_key_bytes(10_000),
            LimitKind::MaxKeys,
            "--max-keys",
        ),
        (
            free.max_memory_bytes(330_000_000),
            LimitKind::MaxMemory,
            "--max-memory",
        ),
        (
            product(low, [2048; 3]).private_result(),
            LimitKind::Memory,
            "--limit memory=",
        ),
    ];
    for (job, kind, option) in limited {
        let plan = job.plan().unwrap();
        let [
            warning @ Warning::CostlyLimit {
                limit,
                allowed,
                needed,
                cost_ratio,
                ..
            },
        ] = plan.warnings()
        else {
            panic!(
                "{kind:?}: {:?}\n{}",
                plan.warnings(),
                job.explain().unwrap()
            );
        };
        assert!(
            *limit == kind && needed > allowed && *cost_ratio > 2.0,
            "{warning:?}"
        );
        assert!(warning.to_string().contains(option), "{warning}");
    }
}

#[test]
fn a_row_count_far_from_the_planned_one_is_told() {
    let plan = query().plan().unwrap();
    assert_eq!(plan.input_warnings("x", &[3, 768]), []);
    let warnings = plan.input_warnings("x", &[5000, 768]);
    assert!(matches!(
        warnings[..],
        [Warning::RowCount {
            rows: 5000,
            planned: 1,
            ..
        }]
    ));
}

#[test]
fn a_result_below_its_error_is_told() {
    let job = Job::new("x * 2")
        .unwrap()
        .encrypted("x", Operand::real([3], -1.0..=1.0));
    let plan = job.tolerance(0.01).plan().unwrap();
    for (size, count) in [(0.0, 1), (0.5, 0)] {
        let (client, reply) = Case::new("", &Array1::from_elem(3, size)).evaluate(&plan);
        let (_, warnings) = client.decrypt_with_warnings::<f64, IxDyn>(&reply).unwrap();
        assert_eq!(warnings.len(), count);
        assert!(
            warnings
                .iter()
                .all(|warning| matches!(warning, Warning::SmallResult { .. }))
        );
    }
}

#[test]
fn a_cap_that_is_too_low_is_refused_with_the_least_that_works() {
    let least = |job: Job| {
        let message = job.plan().unwrap_err().to_string();
        let (_, size) = message
            .split_once("the least cap that works is ")
            .expect(&message);
        let (number, unit) = size.split_once(' ').unwrap();
        let power = ["B", "kB", "MB"]
            .iter()
            .position(|known| *known == unit)
            .unwrap();
        number.parse::<f64>().unwrap() * 1e3f64.powi(power as i32)
    };
    let cubes = Job::new("x ** 3")
        .unwrap()
        .encrypted("x", Operand::real([8], -1.0..=1.0))
        .tolerance(0.01);
    type Cap = fn(Job, u64) -> Job;
    let caps: [(Job, Cap); 2] = [
        (query(), Job::max_memory_bytes),
        (cubes, Job::max_key_bytes),
    ];
    for (job, cap) in caps {
        let least = least(cap(job.clone(), 1000));
        assert!(cap(job.clone(), least as u64).plan().is_ok());
        assert!(cap(job, (0.9 * least) as u64).plan().is_err());
    }
}

#[test]
fn an_input_past_the_file_limit_is_refused_when_it_is_planned() {
    let mut limits = Limits::default();
    limits.file_bytes = 1_000_000;
    let job = Job::within("sum(x)", limits).unwrap();
    let job = job.encrypted("x", Operand::real([1_000_000], -1.0..=1.0));
    assert_refused!(job.plan(), Limit, "file limit is 1.0 MB");
}

#[test]
fn a_tolerance_out_of_reach_points_at_the_part_whose_bound_grows_most() {
    let job = Job::new("(x @ w) ** 2 + b").unwrap();
    let job = job.encrypted("x", Operand::real([2, 64], -1e4..=1e4));
    let job = job.plain("w", Operand::real([64, 3], -1e3..=1e3).norm(1e3));
    let refusal = job
        .plain("b", Operand::real([3], -1.0..=1.0))
        .tolerance(1e-3)
        .plan()
        .unwrap_err();
    let Error::Tolerance { advice, .. } = refusal else {
        panic!("{refusal}")
    };
    assert!(advice.contains("from 8.0e7 to 6.4e15"), "{advice}");
    assert!(
        advice.contains("ranges for `x`, `w`, and a norm for `x` "),
        "{advice}"
    );
    assert!(
        advice.ends_with("(x @ w) ** 2 + b\n            ^"),
        "{advice}"
    );
}

#[test]
fn data_past_a_column_limit_is_refused_by_that_column() {
    let x = Operand::real([2, 2], -1e4..=1e4).column_limits([1e4, 0.05]);
    let plan = Job::new("x.T @ x")
        .unwrap()
        .encrypted("x", x)
        .plan()
        .unwrap();
    let data = array![[1.0, 0.0], [2.0, 0.5]];
    let client = Client::generate(&plan).unwrap();
    assert_refused!(
        client.encrypt("x", &data),
        OutOfBounds,
        "0.0625 for column 1"
    );
    let names = ["area".into(), "smoothness".into()];
    let named = plan.check_rows("x", &data, 100, &names);
    assert_refused!(
        named,
        OutOfBounds,
        "row 101",
        "0.0625 for column `smoothness`"
    );
}

#[test]
fn a_summary_has_units_and_leaves_settings_to_its_alternate_form() {
    let plan = query().plan().unwrap();
    let summary = plan.to_string();
    assert!(
        summary.contains(" kB") && !summary.contains("keeping"),
        "{summary}"
    );
    assert!(format!("{plan:#}").contains("keeping"));
}

#[test]
fn weights_that_are_given_away_give_the_same_result() {
    let x = reals(1, (1, 768), 1.0);
    let w = reals(2, (768, 1024), 1.0);
    let by_columns = w.t().as_standard_layout().into_owned().reversed_axes();
    let job = Job::new("x @ w + sum(w, 0)")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds();
    let plan = job
        .plain("w", Operand::like(&w))
        .method(Method::Blas)
        .tolerance(0.01)
        .plan()
        .unwrap();
    assert!(plan.to_string().contains("polynomial"), "{plan}");
    let want = times(&(&x + 1.0), &w);
    let client = Client::generate(&plan).unwrap();
    for weights in [w, by_columns] {
        let server = Server::builder(&plan)
            .plain_owned("w", weights)
            .unwrap()
            .prepare()
            .unwrap();
        let reply = server
            .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
            .unwrap();
        crate::harness::largest_error(&plan, &client.decrypt::<f64, IxDyn>(&reply).unwrap(), &want);
    }
}

/// Two vectors of weights that differ only in the sizes of their smaller entries.
#[test]
fn a_plan_that_hides_the_weights_does_not_list_their_sizes() {
    let sizes = Array1::from_shape_fn(8, |column| 4f64.powi(column as i32));
    let x: Array2<f64> = reals(1, (32, 8), 1.0) * &sizes;
    let weights = [
        array![1.0, 0.9, 0.3, 0.1, 1.0, 0.2, 0.6, 1.0],
        array![1.0, 0.2, 0.9, 0.7, 0.1, 1.0, 0.1, 0.9],
    ];
    let options: [fn(Job) -> Job; 2] = [Job::hide_plain, |job| job.scheme(Scheme::Ristretto)];
    for hide in options {
        let [one, other] = weights.each_ref().map(|weights| {
            let w = weights / &sizes;
            let case = Case::new("x @ w", &x).plain("w", &w);
            let job = hide(case.job()).tolerance(0.01);
            assert!(!format!("{job:?}").contains("exponents"));
            let plan = job.plan().unwrap();
            case.check(&plan, &x.dot(&w));
            plan
        });
        assert_eq!(
            one.to_string().matches("a limit for each").count(),
            2,
            "{one}"
        );
        assert_eq!(one.fingerprint(), other.fingerprint(), "{one}\n{other}");
    }
}
