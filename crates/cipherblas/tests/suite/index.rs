//! Plain tables with fewer rows than the plan declares.

use cipherblas::ndarray::{Array2, Axis, Ix2, s};
use cipherblas::{Client, Job, Operand, Reference, Scheme, Server};

use crate::harness::{Case, assert_refused, each_kind, integers, largest_error, reals, times};

fn search(formula: &str, documents: usize) -> Job {
    let job = Job::new(formula)
        .unwrap()
        .encrypted("q", Operand::real([3, 12], -1.0..=1.0));
    job.plain("d", Operand::real([documents, 12], -1.0..=1.0))
        .tolerance(1e-3)
}

#[test]
fn every_method_takes_any_count_up_to_the_declared_one() {
    let q = reals(1, (3, 12), 1.0);
    let job = search("q @ d.T + b", 300).plain("b", Operand::real([300], -1.0..=1.0));
    for plan in each_kind(&job) {
        for count in [1, 77, 300] {
            let d = reals(2, (count, 12), 1.0);
            let b = reals(3, count, 1.0);
            let case = Case::of("")
                .encrypted("q", &q)
                .plain("d", &d)
                .plain("b", &b);
            case.check(&plan, &(times(&q, &d.t()) + &b));
        }
    }
}

#[test]
fn shards_answer_one_request_under_one_key_with_smaller_replies() {
    let plan = search("d @ q.T", 50_000)
        .method(cipherblas::Method::Blas)
        .plan()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let q = reals(1, (3, 12), 1.0);
    let request = client.encrypt("q", &q).unwrap();
    let d = reals(2, (9000, 12), 1.0);
    for shard in d.axis_chunks_iter(Axis(0), 5000) {
        let server = Server::builder(&plan)
            .plain("d", &shard)
            .unwrap()
            .prepare()
            .unwrap();
        let reply = server.eval(client.public_keys(), [&request]).unwrap();
        let want = times(&shard, &q.t());
        largest_error(&plan, &client.decrypt::<f64, Ix2>(&reply).unwrap(), &want);
        assert!(
            4 * crate::harness::stored(|bytes| reply.write_to(bytes)).len()
                < plan.sizes().output as usize
        );
        let reference = Reference::new(&plan)
            .operand("q", &q)
            .unwrap()
            .operand("d", &shard)
            .unwrap();
        largest_error(&plan, &reference.evaluate::<f64, Ix2>().unwrap(), &want);
    }
}

#[test]
fn distances_and_exact_scores_take_fewer_documents_too() {
    let q = reals(1, 12, 1.0);
    let d = reals(2, (90, 12), 1.0);
    let all = Case::of("sum((d - q)**2, 1)")
        .encrypted("q", &q)
        .plain("d", &d);
    let few = d.slice(s![..31, ..]);
    let case = Case::of("").encrypted("q", &q).plain("d", &few);
    case.check(
        &all.job().plan().unwrap(),
        &(&few - &q).pow2().sum_axis(Axis(1)),
    );

    let q = integers(1, (2, 4), 9);
    let d = integers(2, (6, 4), 9);
    let all = Case::of("q @ d.T").encrypted("q", &q).plain("d", &d);
    let few = d.slice(s![..2, ..]);
    let case = Case::of("").encrypted("q", &q).plain("d", &few);
    case.check_exact(
        &all.job().scheme(Scheme::Ristretto).plan().unwrap(),
        &times(&q, &few.t()),
    );
}

#[test]
fn rows_that_are_too_many_uneven_or_summed_over_are_refused() {
    let prepare = |job: Job, rows: usize| {
        let plan = job.plan().unwrap();
        let builder = Server::builder(&plan).plain_owned("d", Array2::zeros((rows, 12)))?;
        match plan.operand_shape("b") {
            Some(_) => builder.plain_owned("b", reals(1, 20, 1.0))?.prepare(),
            None => builder.prepare(),
        }
    };
    assert_refused!(
        prepare(search("q @ d.T", 20), 21),
        Invalid,
        "is for 20x12, or fewer rows"
    );
    assert_refused!(prepare(search("q @ d.T", 20), 0), Invalid, "shape mismatch");
    let with_bias = search("q @ d.T + b", 20).plain("b", Operand::real([20], -1.0..=1.0));
    assert_refused!(
        prepare(with_bias, 19),
        Invalid,
        "`d` has 19 rows and `b` has 20"
    );
    for formula in ["mean(q @ d.T, 1)", "q @ (d - mean(d, 0)).T", "q @ d.T @ d"] {
        assert_refused!(prepare(search(formula, 20), 19), Invalid, "shape mismatch");
    }
}

#[test]
fn a_million_documents_take_about_their_own_memory() {
    let unit = |rows| Operand::real([rows, 384], -1.0..=1.0).row_norm(1.0);
    let job = Job::new("q @ d.T")
        .unwrap()
        .encrypted("q", unit(1))
        .plain("d", unit(1_000_000));
    let plan = job.tolerance(1e-3).plan().unwrap();
    assert!(
        plan.program().memory() < 13 * 1_000_000 * 384 * 8 / 10,
        "{plan:#}"
    );
}
