//! Limits can be moved both ways, and hold for all that a plan loads.

use cipherblas::ndarray::{Array2, array};
use cipherblas::{Ciphertext, Client, Job, Limits, Operand, Plan};

use crate::harness::{Case, assert_refused, reals, stored};

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

#[test]
fn the_deepest_formulas_need_raised_limits_on_both_sides() {
    let raised = limits(|of| (of.formula_bytes, of.formula_depth) = (u64::MAX, u64::MAX));
    let x = array![[2i64, -3]];
    for (formula, factor) in [
        (vec!["x"; 513].join("    +    "), 513),
        (format!("{}x{}", "(".repeat(511), ")".repeat(511)), 1),
        (format!("{}x", "-".repeat(511)), -1),
        (format!("{}x{}", "(x + ".repeat(511), ")".repeat(511)), 512),
    ] {
        assert_refused!(Job::new(&formula), Limit, "can be raised");
        let job = Job::within(&formula, raised).unwrap();
        let plan = job
            .encrypted("x", Operand::like(&x))
            .public_bounds()
            .plan()
            .unwrap();
        let file = stored(|to| plan.write_to(to));
        assert_refused!(Plan::read_from(&file[..]), Limit, "the formula's");
        let plan = Plan::read_within(&file[..], raised).unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = Case::new("x", &x).server(&plan).unwrap();
        let reply = server
            .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
            .unwrap();
        assert_eq!(client.decrypt::<i64, _>(&reply).unwrap(), &x * factor);
    }
    assert_refused!(
        Job::within("-".repeat(513) + "x", raised),
        Limit,
        "the limit is 512"
    );
}

#[test]
fn a_server_refuses_what_a_stranger_sends_past_its_limits() {
    let x = reals(1, (3, 2), 1.0);
    let w = reals(2, (2, 400), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let job = case.job().public_plain().private_result();
    let theirs = job.tolerance(1e-5).plan().unwrap();
    let client = Client::generate(&theirs).unwrap();
    let file = stored(|to| theirs.write_to(to));
    let send = |rows| {
        stored(|to| {
            client
                .encrypt("x", &Array2::<f64>::zeros((rows, 2)))?
                .write_to(to)
        })
    };
    let serve = |limits: Limits, input: &[u8]| {
        let plan = Plan::read_within(&file[..], limits)?.accept_public_plain();
        case.server(&plan)?.eval(
            client.public_keys(),
            [&Ciphertext::read_from(&plan, input)?],
        )
    };
    let few = send(3);
    let many = send(300);
    serve(Limits::default(), &many).unwrap();
    let entries = limits(|limits| limits.entries = 2000);
    serve(entries, &few).unwrap();
    assert_refused!(serve(entries, &many), Limit, "entries in the result");
    // The refusal comes from the description, before any data is read.
    let small = limits(|limits| limits.file_bytes = many.len() as u64 - 1);
    assert_refused!(serve(small, &many[..300]), Limit, "the encrypted operand");
    let fits_the_input = limits(|limits| limits.file_bytes = many.len() as u64);
    assert_refused!(serve(fits_the_input, &many), Limit, "the encrypted result");
    assert_refused!(
        serve(limits(|limits| limits.memory_bytes = 1000), &few),
        Limit,
        "memory"
    );
    assert_refused!(
        serve(limits(|limits| limits.file_bytes = 100), &few),
        Limit,
        "the public keys"
    );
}

#[test]
fn a_raised_limit_on_memory_admits_a_larger_job() {
    let plan = |limits| {
        let job =
            Job::within("x @ w", limits)?.encrypted("x", Operand::real([4096, 40000], 0.0..=1.0));
        job.plain("w", Operand::real([40000, 40000], 0.0..=1.0))
            .plan()
    };
    assert_refused!(plan(Limits::default()), Limit, "memory");
    let large = plan(limits(|limits| limits.memory_bytes = 1 << 36)).unwrap();
    assert_refused!(
        Plan::read_from(&stored(|to| large.write_to(to))[..]),
        Limit,
        "memory"
    );
}
