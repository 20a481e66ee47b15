//! Hidden plain operands and results that can be shared. The attacks are in the crate's own tests.

use std::collections::HashSet;

use cipherblas::ndarray::{Array2, Axis, s};
use cipherblas::{Client, Encryptor, Error, Job, Method, Operand, Scheme};
use cipherblas_base::container::Reader;
use rayon::prelude::*;

use crate::harness::{
    Case, assert_refused, convolve, each_kind, equal_bytes, integers, reals, stored, times,
};

const OPTIONS: [fn(Job) -> Job; 2] = [Job::hide_plain, Job::share_result];

#[test]
fn every_method_hides_reals_within_the_bound_and_integers_exactly() {
    let x = reals(1, (5, 21), 2.0);
    let w = reals(2, (21, 7), 0.3);
    let b = reals(3, 7, 1.0);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    let want = times(&x, &w) + &b;
    for option in OPTIONS {
        let plans = each_kind(&option(case.job().tolerance(1e-3)));
        assert!(plans.len() >= 6, "{}", plans.len());
        for plan in plans {
            assert!(plan.scheme() == Scheme::Bfv && !plan.is_exact() && plan.is_shareable());
            case.check(&plan, &want);
        }
    }
    let x = integers(1, (5, 21), 99);
    let w = integers(2, (21, 7), 99);
    let b = integers(3, 7, 999);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    for plan in each_kind(&case.job().hide_plain().public_encryption()) {
        assert!(
            plan.hides_plain() && plan.to_string().contains("2^-40 over"),
            "{plan}"
        );
        case.check_exact(&plan, &(times(&x, &w) + &b));
    }
}

#[test]
fn two_encrypted_factors_hide_their_bias() {
    let x = integers(1, (9, 14), 50);
    let y = integers(2, (14, 6), 50);
    let b = integers(3, 6, 999);
    let case = Case::new("x @ y + b", &x).encrypted("y", &y).plain("b", &b);
    for plan in each_kind(&case.job().hide_plain()) {
        case.check_exact(&plan, &(times(&x, &y) + &b));
    }
}

#[test]
fn a_hidden_result_has_any_number_of_rows() {
    let x = reals(1, (4200, 3), 1.0);
    let w = reals(2, (3, 2), 1.0);
    let b = reals(3, 2, 1.0);
    let case = |x: Array2<f64>| Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    for plan in each_kind(&case(x.clone()).job().tolerance(1e-3).hide_plain()) {
        for rows in [1, 4200] {
            let x = x.slice(s![..rows, ..]).to_owned();
            case(x.clone()).check(&plan, &(times(&x, &w) + &b));
        }
    }
}

#[test]
fn whole_formulas_take_fixed_point() {
    let x = reals(1, (6, 4), 3.0);
    let y = reals(2, (6, 4), 0.01);
    let w = reals(3, (4, 4), 1.0);
    let b = reals(4, 4, 5.0);
    let k = reals(5, (2, 2), 1.0);
    let pair = |formula| Case::new(formula, &x).encrypted("y", &y);
    let layer = times(&x, &w) + &b;
    let cases = [
        (pair("x / 3 - y * 0.7"), &x / 3.0 - &y * 0.7),
        (pair("x * y + x - 0.1"), &x * &y + &x - 0.1),
        (pair("(x + y) @ w").plain("w", &w), times(&(&x + &y), &w)),
        (pair("x.T @ y / 6"), times(&x.t(), &y) / 6.0),
        (
            Case::new("mean(x, 0, keepdims=True)", &x),
            x.mean_axis(Axis(0)).unwrap().insert_axis(Axis(0)),
        ),
        (
            Case::new("conv2d(x, k, 1, 1)", &x).plain("k", &k),
            convolve(&x, &k, 1, 1),
        ),
        (
            Case::new("(x @ w + b) ** 2", &x)
                .plain("w", &w)
                .plain("b", &b),
            layer.pow2(),
        ),
    ];
    for (case, want) in cases {
        for option in OPTIONS {
            let plan = option(case.job().relative_tolerance(4e-3)).plan().unwrap();
            assert!(
                case.check(&plan, &want) > plan.error_bound() / 1000.0,
                "{plan}"
            );
        }
    }
}

#[test]
fn a_shared_result_is_the_same_under_every_key() {
    let x = reals(1, (3, 8), 1.0);
    let w = reals(2, (8, 3), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    for shared in [false, true] {
        let job = case.job().scheme(Scheme::Ckks);
        let plan = if shared { job.share_result() } else { job }
            .plan()
            .unwrap();
        assert_eq!(case.run::<f64>(&plan) == case.run::<f64>(&plan), shared);
        assert_eq!(plan.require_shareable().is_ok(), shared);
    }
}

#[test]
fn a_tolerance_past_fixed_point_is_refused_with_one_that_works() {
    let x = reals(1, (2, 2), 1.0);
    let case = Case::new("x ** 4", &x);
    let refusal = case.job().share_result().tolerance(1e-9).plan();
    let Err(Error::Tolerance { best, .. }) = refusal else {
        panic!("{refusal:?}")
    };
    case.check(
        &case.job().share_result().tolerance(best).plan().unwrap(),
        &x.powi(4),
    );
    assert!(
        case.job()
            .share_result()
            .tolerance(best / 2.0)
            .plan()
            .is_err()
    );
}

#[test]
fn zero_weights_give_a_fresh_reply_and_no_diagonals_are_listed() {
    let x = integers(1, (2, 8), 9);
    for w in [Array2::zeros((8, 8)), Array2::eye(8)] {
        let case = Case::new("x @ w", &x).plain("w", &w);
        let named = case.job().method(Method::Diagonal);
        let lists = |job: Job| job.plan().unwrap().to_string().contains("diagonals in use");
        assert!((w.sum() == 0 || lists(named.clone())) && !lists(named.hide_plain()));
        for plan in each_kind(&case.job().hide_plain()) {
            case.check_exact(&plan, &times(&x, &w));
            let client = Client::generate(&plan).unwrap();
            let server = case.server(&plan).unwrap();
            let input = client.encrypt("x", &x).unwrap();
            let reply = || stored(|to| server.eval(client.public_keys(), [&input])?.write_to(to));
            let one = reply();
            let other = reply();
            let equal = equal_bytes(&one, &other);
            assert!(
                equal < one.len() / 30,
                "{equal} of {} bytes are equal\n{plan}",
                one.len()
            );
        }
    }
}

#[test]
fn each_side_can_insist_and_the_flooding_key_encrypts_nothing() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::integer([2, 2], 0..=9));
    let job = job.plain("w", Operand::integer([2, 2], 0..=9));
    assert_refused!(
        job.plan().unwrap().require_hidden_plain(),
        Mismatch,
        "can reveal the plain"
    );
    job.clone()
        .scheme(Scheme::Ristretto)
        .plan()
        .unwrap()
        .require_hidden_plain()
        .unwrap();
    let plan = job
        .hide_plain()
        .plan()
        .unwrap()
        .require_hidden_plain()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    assert_refused!(
        Encryptor::new(&plan, client.public_keys()),
        Mismatch,
        "only the secret key"
    );
}

#[test]
fn nothing_random_repeats_across_calls_threads_or_blocks() {
    let zeros = Array2::<i64>::zeros((4200, 2));
    let w = Array2::<i64>::eye(2);
    let job = Case::new("x @ w", &zeros).plain("w", &w).job();
    let few = Case::new("x @ w", &zeros.slice(s![..70, ..]))
        .plain("w", &w)
        .job();
    let curves = [Scheme::Ristretto, Scheme::P256].map(|of| few.clone().scheme(of).plan().unwrap());
    for plan in [
        each_kind(&job),
        each_kind(&job.public_encryption()),
        curves.into(),
    ]
    .concat()
    {
        let client = Client::generate(&plan).unwrap();
        let rows = plan.operand_shape("x").unwrap()[0];
        let sender = Encryptor::new(&plan, client.public_keys());
        let zeros = zeros.slice(s![..rows, ..]);
        let encrypt = |turn: usize| match &sender {
            Ok(sender) if turn < 2 => stored(|to| sender.encrypt("x", &zeros)?.write_to(to)),
            _ => stored(|to| client.encrypt("x", &zeros)?.write_to(to)),
        };
        let files: Vec<_> = (0..4).into_par_iter().map(encrypt).collect();
        // A mask that is used twice repeats its seed, or else its own bytes.
        let mut seen = HashSet::new();
        // Only the seed of fixed masks may.
        let fixed = cipherblas_base::derive_seed(
            "cipherblas fixed masks",
            [&plan.fingerprint().as_bytes()[..]],
        );
        for file in files {
            let mut reader = Reader::new(&file[..]).unwrap();
            // The description and an additive public key are the same each time.
            (0..if plan.ring_degree().is_some() { 1 } else { 2 })
                .for_each(|_| reader.skip_block().unwrap());
            while !reader.is_finished() {
                let block = reader.block(u64::MAX).unwrap();
                let mut chunks = block.as_chunks::<16>().0.iter();
                let is_new = |chunk: &[u8; 16]| {
                    seen.insert(*chunk) || fixed.chunks(16).any(|own| own == chunk)
                };
                assert!(chunks.all(is_new), "{plan}");
            }
        }
    }
}
