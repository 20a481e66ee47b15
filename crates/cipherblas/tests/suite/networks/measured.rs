//! A measured tolerance is the user's own, and never passes for a promise.

use cipherblas::{Client, Job, Operand, Plan};

use super::model::{Model, relu, uniform, worst};

#[test]
fn a_measured_plan_keeps_its_true_bound_and_must_be_accepted() {
    let [w, v] = [uniform([8, 16], 1.0, 1), uniform([16, 3], 1.0, 2)];
    let model = Model::new("relu(x @ w) @ v", [("w", &w), ("v", &v)]);
    let job = model.sampled(
        Operand::real([20, 8], -1.0..=1.0),
        &uniform([400, 8], 1.0, 3),
    );
    let service = model.start(&job.measured_tolerance(0.4));
    let plan = &service.plan;
    assert!(
        plan.measured_error().unwrap() <= 0.4 && plan.error_bound() > 0.4,
        "{plan}"
    );

    let x = uniform([20, 8], 1.0, 4);
    let answer = service
        .client
        .decrypt_all([&service.reply(&x)])
        .unwrap()
        .remove(0);
    assert_eq!(answer.error_bound(), plan.error_bound());
    let got: cipherblas::ndarray::Array2<f64> = answer.into_array().unwrap();
    assert!(worst(&got, &x.dot(&w).mapv(relu).dot(&v)) <= 0.8);

    let mut file = Vec::new();
    plan.write_to(&mut file).unwrap();
    let loaded = Plan::read_from(&file[..]).unwrap();
    assert!(
        Client::generate(&loaded)
            .unwrap_err()
            .to_string()
            .contains("--measured-tolerance")
    );
    assert!(loaded.clone().require_tolerance(0.4).is_err());
    assert!(loaded.clone().accept_measured_tolerance(0.3).is_err());
    Client::generate(&loaded.accept_measured_tolerance(0.4).unwrap()).unwrap();
}

#[test]
fn a_sample_is_public_and_a_measurement_needs_one() {
    let job = Job::new("relu(x).sum(1) ** 2")
        .unwrap()
        .encrypted("x", Operand::real([2, 3], -1.0..=1.0));
    let refusal = |job: Job| job.plan().unwrap_err().to_string();
    assert!(refusal(job.clone().measured_tolerance(0.1)).contains("--sample"));
    assert!(refusal(job.sample("x", &uniform([9, 3], 1.0, 1))).contains("--public-bounds"));
}
