//! Networks that are too deep for one chain of primes. Their rings are small and insecure.

use cipherblas::ndarray::{Array1, Array2, Ix1, Ix2};
use cipherblas::{BadRows, Client, Job, Limits, Operand, Plan, Server, Verdict};

use super::model::{Model, uniform, worst};

const DEGREE: usize = 256;
const BITS: u32 = 1300;
const LAYERS: usize = 10;

/// Layers of tanh. No column of their weights has a 1-norm above 1, so errors do not grow.
fn chain_of_tanh(layers: usize) -> (Model, impl Fn(&Array2<f64>) -> Array2<f64>) {
    let w = uniform([4, 4], 0.08, 1) + 0.7 * Array2::eye(4);
    let formula = format!("h = x\nfor i in range({layers}):\n    h = tanh(h @ w + 0.25)\nh @ w");
    let model = Model::new(&formula, [("w", &w)]);
    let in_the_clear = move |x: &Array2<f64>| {
        let layer = |h: Array2<f64>, _| (h.dot(&w) + 0.25).mapv(f64::tanh);
        (0..layers).fold(x.clone(), layer).dot(&w)
    };
    (model, in_the_clear)
}

fn rows(count: usize) -> Operand {
    Operand::real([count, 4], -1.0..=1.0)
}

#[test]
fn a_promise_holds_through_bootstraps_for_one_row_and_for_several() {
    let (model, in_the_clear) = chain_of_tanh(LAYERS);
    let model = model.insecure(DEGREE, BITS);
    for count in [1, 40] {
        let service = model.start(&model.job(rows(count)).tolerance(0.02));
        let summary = service.plan.to_string();
        assert!(
            service.plan.bootstraps() > 0 && summary.contains("sparse secret"),
            "{summary}"
        );
        let at_the_ends = uniform([count, 4], 1.0, 2).mapv(f64::signum);
        for x in [at_the_ends, Array2::ones([count, 4])] {
            service.check(&x, &in_the_clear(&x), 0.02);
        }
    }
}

#[test]
fn a_product_next_to_a_bootstrap_runs_in_the_coefficients() {
    let (model, in_the_clear) = chain_of_tanh(LAYERS);
    let model = model.insecure(DEGREE, BITS);
    let job = model.job(rows(DEGREE)).tolerance(0.02).private_result();
    let explanation = job.explain().unwrap().to_string();
    assert!(explanation.contains("around that GEMM"), "{explanation}");
    let x = uniform([DEGREE, 4], 1.0, 3);
    model.start(&job).check(&x, &in_the_clear(&x), 0.02);
}

#[test]
fn a_network_that_fits_one_chain_has_no_bootstrap() {
    let (model, _) = chain_of_tanh(2);
    let plan = model.job(rows(8)).tolerance(0.02).plan().unwrap();
    assert_eq!((plan.bootstraps(), plan.counted_values()), (0, None));
    assert!(!plan.to_string().contains("sparse"));
}

#[test]
fn a_plan_in_an_insecure_ring_does_not_load() {
    let model = chain_of_tanh(LAYERS).0.insecure(DEGREE, BITS);
    let plan = model.job(rows(1)).tolerance(0.02).plan().unwrap();
    assert!(Plan::read_from(&plan.to_bytes()[..]).is_err());
}

#[test]
fn keys_or_memory_past_a_limit_are_refused_with_the_least_that_would_do() {
    let model = chain_of_tanh(LAYERS).0.insecure(DEGREE, BITS);
    let job = model.job(rows(1)).tolerance(0.02);
    let keys = job.plan().unwrap().sizes().keys;
    let message = job
        .clone()
        .max_key_bytes(keys / 10)
        .plan()
        .unwrap_err()
        .to_string();
    assert!(message.contains("the least cap that works is"), "{message}");
    let message = job
        .max_memory_bytes(keys / 10)
        .plan()
        .unwrap_err()
        .to_string();
    assert!(message.contains("the least cap that works is"), "{message}");
}

#[test]
fn an_outlier_is_refused_although_a_bootstrap_folds_it_back() {
    let w = uniform([4, 4], 0.5, 4);
    let formula = "h = x\nfor i in range(8):\n    h = h + tanh(h @ w) / 2\nh @ w";
    let model = Model::new(formula, [("w", &w)]).insecure(DEGREE, BITS);
    let job = model.sampled(
        Operand::real([8, 4], -64.0..=64.0),
        &uniform([64, 4], 1.0, 5),
    );
    let service = model.start(&job.measured_tolerance(0.02));
    assert!(service.plan.bootstraps() > 0);
    let mut x = uniform([8, 4], 1.0, 6);
    let step = |h: Array2<f64>, _| &h + h.dot(&w).mapv(f64::tanh) / 2.0;
    assert!(worst(&service.result(&x), &(0..8).fold(x.clone(), step).dot(&w)) <= 0.04);

    for outlier in [12.0, 64.0] {
        x[[3, 1]] = outlier;
        let reply = service.reply(&x);
        assert_ne!(service.client.verdicts(&reply).unwrap()[3], Verdict::Sound);
        let got = service
            .client
            .with_bad_rows(BadRows::Skip)
            .decrypt::<f64, Ix2>(&reply);
        assert!(got.is_err() || got.unwrap().row(3).iter().all(|own| own.is_nan()));
    }
}

#[test]
fn a_loop_over_two_encrypted_operands_trains_a_model() {
    let formula = "w = x.T @ (y - 0.5) / 12\nfor i in range(5):\n    w = w + x.T @ (y - sigmoid(watch(x @ w, -4, 4))) / 12\nw";
    let table = |seed| {
        let x = uniform([12, 3], 1.0, seed);
        let y = x.column(0).mapv(|own| f64::from(own > 0.0));
        (x, y)
    };
    let mut limits = Limits::default();
    limits.insecure_ring = Some((DEGREE, 1500));
    let (sample_x, sample_y) = table(7);
    let job = Job::within(formula, limits).unwrap();
    let job = job
        .encrypted("x", Operand::real([12, 3], -1.0..=1.0))
        .sample("x", &sample_x);
    let job = job
        .encrypted("y", Operand::real([12], 0.0..=1.0))
        .sample("y", &sample_y);
    let plan = job
        .public_bounds()
        .measured_tolerance(0.005)
        .plan()
        .unwrap();
    assert!(plan.bootstraps() > 0, "{plan}");

    let (x, y) = table(8);
    let client = Client::generate(&plan).unwrap();
    let inputs = [
        client.encrypt("x", &x).unwrap(),
        client.encrypt("y", &y).unwrap(),
    ];
    let server = Server::builder(&plan).prepare().unwrap();
    let reply = server.eval(client.public_keys(), &inputs).unwrap();
    let step = |w: Array1<f64>, _| {
        let chances = x.dot(&w).mapv(|score| 1.0 / (1.0 + (-score).exp()));
        &w + x.t().dot(&(&y - chances)) / 12.0
    };
    let want = (0..6).fold(Array1::zeros(3), step);
    assert!(worst(&client.decrypt::<f64, Ix1>(&reply).unwrap(), &want) <= 0.01);
}
