//! Plans as programs: several methods, several results, and moduli of any size.

use cipherblas::ndarray::{Array1, Array2, ArrayD, Axis};
use cipherblas::{Ciphertext, Client, Job, Limits, Method, Operand, Plan, Reference, Server};
use cipherblas_ir::Parameters;

use crate::harness::{Case, integers, reals, stored};

fn assert_within(got: &ArrayD<f64>, want: ArrayD<f64>, plan: &Plan) {
    assert_eq!(got.shape(), want.shape());
    let worst = (got - want).fold(0.0, |worst: f64, error| worst.max(error.abs()));
    assert!(worst <= plan.error_bound(), "{worst}\n{plan:#}");
}

fn special_primes(plan: &Plan) -> usize {
    match &plan.program().parameters {
        Parameters::Primes { special, .. } => special.len(),
        _ => 0,
    }
}

#[test]
fn one_plan_multiplies_by_gemm_squares_and_ends_by_diagonals() {
    // A layer on the features of 64 tokens in each of 64 sentences, and then one across the tokens.
    let x = reals(1, (64, 64, 24), 1.0);
    let w = reals(2, (24, 4), 0.2);
    let a = reals(3, (64, 64), 0.1);
    let case = Case::new("a @ (x @ w) ** 2", &x)
        .plain("w", &w)
        .plain("a", &a);
    let plan = case.job().tolerance(1e-2).private_result().plan().unwrap();
    assert_eq!(
        plan.product_methods(),
        [Method::Blas, Method::Tensor, Method::Diagonal],
        "{plan:#}"
    );

    let got = case.run::<f64>(&plan);
    for (sentence, got) in x.outer_iter().zip(got.outer_iter()) {
        assert_within(
            &got.to_owned(),
            a.dot(&sentence.dot(&w).pow2()).into_dyn(),
            &plan,
        );
    }
}

/// Every result of a plan in `x` and `w`, after the plan and the replies have been stored.
fn all_results(plan: &Plan, x: &Array2<f64>, w: &Array2<f64>) -> Vec<ArrayD<f64>> {
    let plan = &Plan::read_from(&stored(|bytes| plan.write_to(bytes))[..]).unwrap();
    let client = Client::generate(plan).unwrap();
    let server = Server::builder(plan)
        .plain("w", w)
        .unwrap()
        .prepare()
        .unwrap();
    let input = client.encrypt("x", x).unwrap();
    let refusal = server.eval(client.public_keys(), [&input]).unwrap_err();
    assert!(refusal.to_string().contains("eval_all"), "{refusal}");

    let replies = server.eval_all(client.public_keys(), [&input]).unwrap();
    let file = stored(|bytes| {
        replies
            .iter()
            .try_for_each(|reply| reply.write_to(&mut *bytes))
    });
    assert_eq!(file.len() as u64, plan.sizes().output);
    let mut stream = &file[..];
    let replies = Vec::from_iter(
        (0..plan.replies()).map(|_| Ciphertext::read_from(plan, &mut stream).unwrap()),
    );
    assert!(
        replies
            .iter()
            .enumerate()
            .all(|(index, reply)| reply.reply() == Some(index))
    );
    let answers = client.decrypt_all(&replies).unwrap();
    answers
        .into_iter()
        .map(|answer| answer.into_array().unwrap())
        .collect()
}

#[test]
fn several_results_share_their_inputs_and_their_ops() {
    let x = integers(1, (12, 5), 4).mapv(|entry| entry as f64);
    let w = integers(2, (5, 3), 3).mapv(|entry| entry as f64);
    let hidden = x.dot(&w);
    let want = [
        hidden.clone().into_dyn(),
        hidden.pow2().into_dyn(),
        x.sum_axis(Axis(0)).into_dyn(),
    ];
    let job = Case::new("x @ w, (x @ w) ** 2, sum(x, 0)", &x)
        .plain("w", &w)
        .job();
    let jobs = [
        job.clone().tolerance(1e-2),
        job.clone().exact(),
        job.clone().exact().hide_plain(),
        job.tolerance(5.0).share_result(),
    ];
    for job in jobs {
        let plan = job.plan().unwrap();
        let reference = Reference::new(&plan)
            .operand("x", &x)
            .unwrap()
            .operand("w", &w)
            .unwrap();
        let got = all_results(&plan, &x, &w);
        assert_eq!(got.len(), 3);
        for (index, (got, want)) in got.iter().zip(&want).enumerate() {
            assert_within(got, want.clone(), &plan);
            assert_within(
                &reference
                    .evaluate_all()
                    .unwrap()
                    .remove(index)
                    .into_array()
                    .unwrap(),
                want.clone(),
                &plan,
            );
        }
    }
}

/// `x` times this many factors `y`, one after the other.
fn long_product(factors: i32) -> (Plan, Case<f64>, ArrayD<f64>) {
    let x = Array1::linspace(-1.0, 1.0, 9);
    let y = Array1::linspace(1.0, 0.9, 9);
    let case = Case::new(&format!("x{}", " * y".repeat(factors as usize)), &x).encrypted("y", &y);
    let plan = case.job().tolerance(1e-5).plan().unwrap();
    (plan, case, (x * y.powi(factors)).into_dyn())
}

#[test]
fn spare_bits_go_to_several_special_primes() {
    let (plan, case, want) = long_product(13);
    assert!(special_primes(&plan) > 1, "{plan}");
    assert_within(&case.run(&plan), want, &plan);
}

#[test]
fn a_modulus_may_pass_the_range_of_floats() {
    let (plan, case, want) = long_product(29);
    let Parameters::Primes { chain, .. } = &plan.program().parameters else {
        panic!("{plan}");
    };
    assert!(
        chain.iter().map(|prime| prime.ilog2()).sum::<u32>() > 1024,
        "{plan}"
    );
    assert_within(&case.run(&plan), want, &plan);
}

#[test]
fn a_secret_key_holds_a_copy_of_its_plan() {
    let job = Job::new("2 * x")
        .unwrap()
        .encrypted("x", Operand::integer([3], 0..=9));
    let plan = job.plan().unwrap();
    let key = stored(|bytes| Client::generate(&plan)?.write_secret_key(bytes));
    let copy = Plan::read_from_secret_key(&key[..], Limits::default()).unwrap();
    assert_eq!(
        stored(|bytes| copy.write_to(bytes)),
        stored(|bytes| plan.write_to(bytes))
    );
    Client::read_secret_key(&copy, &key[..]).unwrap();
}
