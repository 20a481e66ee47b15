//! What a job of reals gets when nobody gives a tolerance.

use std::io::Cursor;

use cipherblas::ndarray::{Array1, Array2, ArrayD, Axis, IxDyn, array, s};
use cipherblas::{
    BlockReader, Client, Cut, Error, InputBlocks, Job, Operand, Parts, Plan, Result, Scheme, Server,
};

use crate::harness::{Case, assert_refused, convolve, reals, times};

#[test]
fn wide_declared_ranges_still_give_a_thousandth() {
    let sizes = Array1::from_shape_fn(30, |column| 10f64.powf(column as f64 / 6.0 - 2.0));
    let x = (reals(1, (1, 30), 0.5) + 1.0) * &sizes;
    let g = sizes.recip() * 3.0;
    let w = reals(2, (1, 30), 2.0);
    let job = Job::new("(x - m) * g @ w.T").unwrap();
    let job = job.encrypted("x", Operand::real([1, 30], 0.0..=5000.0));
    let job = job
        .plain("m", Operand::like(&sizes))
        .plain("g", Operand::like(&g));
    let plan = job.plain("w", Operand::like(&w)).plan().unwrap();
    assert!(plan.error_bound() <= 1e-3, "{plan}");
    let case = Case::new("", &x)
        .plain("m", &sizes)
        .plain("g", &g)
        .plain("w", &w);
    case.check(&plan, &times(&((&x - &sizes) * &g), &w.t()));
}

#[test]
fn a_network_whose_worst_case_is_huge_still_gives_a_thousandth() {
    let x = reals(1, (16, 16), 1.0);
    let k = reals(2, (7, 7), 0.2);
    let w = reals(3, (16, 4, 4), 0.1);
    let v = reals(4, (16, 10), 0.2);
    let case = Case::new("sum(conv2d(x, k, 3)**2 * w, axis=(1, 2))**2 @ v", &x);
    let case = case.plain("k", &k).plain("w", &w).plain("v", &v);
    let plan = case.job().plan().unwrap();
    assert!(plan.error_bound() <= 1e-3, "{plan}");
    let hidden = (&w * &convolve(&x, &k, 3, 0).pow2())
        .sum_axis(Axis(2))
        .sum_axis(Axis(1));
    case.check(&plan, &hidden.pow2().dot(&v));
}

#[test]
fn large_offsets_and_zero_factors_give_no_noise() {
    let seconds = array![0.0, 60.0, 120.0];
    let x = seconds.mapv(|second: f64| 1.7e9 + second);
    let case = Case::new("x - 1700000000", &x);
    let declared = Job::new("x - 1700000000").unwrap();
    let declared = declared.encrypted("x", Operand::real([3], 1.7e9..=1.7e9 + 3600.0));
    for plan in [case.job().plan().unwrap(), declared.plan().unwrap()] {
        assert!(plan.error_bound() <= 1e-3, "{plan}");
        case.check(&plan, &seconds);
    }

    let b = array![0.1, 0.2, 0.3];
    let case = Case::new("x @ w + b", &reals(1, (2, 8), 1e6));
    let case = case.plain("w", &Array2::zeros((8, 3))).plain("b", &b);
    let plan = case.job().plan().unwrap();
    assert!(plan.error_bound() <= 1e-3, "{plan}");
    case.check(&plan, &(Array2::zeros((2, 3)) + &b));
}

#[test]
fn small_jobs_are_very_precise_in_any_units_and_still_fit_f32() {
    for unit in [1e-20, 1.0, 1e3] {
        let x = reals(1, (3, 8), unit);
        let w = reals(2, (8, 7), 1.0);
        let case = Case::new("x @ w", &x).plain("w", &w);
        let plan = case.job().plan().unwrap();
        assert!(plan.error_bound() <= 1e-7 * unit, "{plan}");
        let errors = case.run::<f32>(&plan).mapv(f64::from) - times(&x, &w);
        assert!(
            errors.iter().all(|error| error.abs() <= 1e-6 * unit),
            "{errors}"
        );
    }
}

#[test]
fn a_large_job_pays_little_for_its_further_bits() {
    let job = Job::new("x @ w").unwrap();
    let job = job.encrypted("x", Operand::real([2048, 768], -4.0..=4.0).norm(8.0));
    let job = job.plain("w", Operand::real([768, 3072], -1.0..=1.0).norm(8.0));
    let cost = |job: Job| job.alternatives().unwrap()[0].1;
    let aim = cost(job.clone().relative_tolerance(2f64.powi(-18)));
    assert!((aim..=1.1 * aim).contains(&cost(job)));
}

#[test]
fn a_tolerance_that_nobody_gave_is_never_refused() {
    let x = reals(1, (3, 8), 2.0);
    let w = reals(2, (8, 7), 2.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    case.check(
        &case.job().scheme(Scheme::Ristretto).plan().unwrap(),
        &times(&x, &w),
    );

    let case = Case::new("x**3", &x);
    let plan = case.job().hide_plain().plan().unwrap();
    assert!(plan.error_bound() <= 1e-3, "{plan}");
    case.check(&plan, &x.powi(3));
    let hopeless = Case::new("x**64", &x).job().hide_plain().plan();
    assert_refused!(hopeless, Limit);
}

/// No `f64` has the digits for a thousandth beside this range.
fn out_of_reach(rows: usize) -> Job {
    Job::new("x * 3")
        .unwrap()
        .encrypted("x", Operand::real([rows, 1], -1e18..=1e18))
}

#[test]
fn noise_is_refused_until_a_tolerance_accepts_it() {
    let plan = out_of_reach(2).plan().unwrap();
    let small = Case::new("", &array![[1.0], [2.0]]);
    let (client, reply) = small.evaluate(&plan);
    let refusal = client.decrypt::<f64, IxDyn>(&reply).unwrap_err();
    let Error::Noise {
        bound, accepting, ..
    } = refusal
    else {
        panic!("{refusal}")
    };
    assert_eq!(bound, plan.error_bound());
    assert_refused!(
        Err::<(), _>(refusal),
        Noise,
        "`x`",
        "tighter range",
        "--tolerance"
    );
    assert_refused!(client.with_tolerance(bound / 2.0), Mismatch, "error bound");
    let accepted: ArrayD<f64> = client
        .with_tolerance(accepting)
        .unwrap()
        .decrypt(&reply)
        .unwrap();
    assert!((accepted[[1, 0]] - 6.0).abs() <= bound);

    // The same error is no noise beside a large result, or under the user's own tolerance.
    Case::new("", &array![[1e17], [2.0]]).check(&plan, &array![[3e17], [6.0]]);
    small.check(
        &out_of_reach(2).tolerance(accepting).plan().unwrap(),
        &array![[3.0], [6.0]],
    );
}

/// Evaluates each row block as a part of its own, and decrypts them all.
fn decrypt_in_parts(plan: &Plan, x: &Array2<f64>) -> Result<Vec<Array2<f64>>> {
    let client = Client::generate(plan)?;
    let server = Server::builder(plan).prepare()?;
    let cut = Cut::new(plan, "x", x.shape())?;
    assert!(cut.blocks().len() > 1);
    let mut request = Vec::new();
    for (index, rows) in cut.blocks().enumerate() {
        client
            .encrypt_block(&cut, index, &x.slice(s![rows, ..]))?
            .write_to(&mut request)?;
    }
    let mut parts = Vec::new();
    for index in 0..cut.blocks().len() {
        let input = BlockReader::new(plan, "x", Cursor::new(&request))?;
        let mut reply = Vec::new();
        for block in InputBlocks::share([input], index..index + 1, &[])? {
            server
                .eval_block(client.public_keys(), &block?)?
                .write_to(&mut reply)?;
        }
        parts.push(BlockReader::new(plan, "y", Cursor::new(reply))?);
    }
    Parts::new(parts)?
        .map(|block| client.decrypt(&block?))
        .collect()
}

#[test]
fn a_table_in_row_blocks_is_judged_whole() {
    let plan = out_of_reach(70_000).plan().unwrap();
    let mut x = Array2::ones((140_000, 1));
    assert_refused!(decrypt_in_parts(&plan, &x), Noise);
    for row in [0, 139_999] {
        x[(row, 0)] = 1e18;
        assert!(decrypt_in_parts(&plan, &x).is_ok());
        x[(row, 0)] = 1.0;
    }
}

#[test]
fn a_cap_may_cost_a_few_bits() {
    let job = crate::harness::unprotected(Job::new("x @ w").unwrap());
    let job = job.encrypted("x", Operand::real([1, 7680], -8.0..=8.0).norm(128.0));
    let job = job.plain("w", Operand::real([7680, 1024], -0.125..=0.125).norm(2.0));
    let plan = job.clone().max_memory_bytes(70_000_000).plan().unwrap();
    assert!(plan.error_bound() < 0.01, "{plan}");
    assert_refused!(
        job.max_memory_bytes(1_000_000).plan(),
        Limit,
        "least cap that works"
    );
}
