//! Questions that kept data has no room for, and data that is not as its plan assumes.

use cipherblas::{Ciphertext, Client, Job, Kept, Operand, Scheme, Server};

use super::store::{Store, storing};
use crate::harness::{assert_refused, integers, reals, stored};

#[test]
fn a_question_that_is_too_deep_names_the_keep_that_serves() {
    let x = reals(1, (5, 2), 1.0);
    let shallow = Store::new(storing(x.shape(), 1));
    let kept = shallow.keep(&x);
    assert_refused!(
        shallow.ask("x ** 4").on("x", &kept).start(),
        Limit,
        "room for 1 more multiplication",
        "takes 2",
        "--keep 2"
    );
    assert_refused!(
        shallow
            .ask("x * x")
            .on("x", &kept)
            .with(|job| job.keep(1))
            .start(),
        Limit,
        "--keep 2"
    );
    assert_refused!(
        shallow
            .ask("x * x")
            .on("x", &kept)
            .with(|job| job.tolerance(1e-13))
            .start(),
        Tolerance,
        "precision that is left"
    );

    let deep = Store::new(storing(x.shape(), 2));
    assert!(deep.ask("x ** 4").on("x", &deep.keep(&x)).check(&x.powi(4)) < 1e-6);
    assert_refused!(storing(x.shape(), 1000).plan(), Limit, "--keep 1000");
}

#[test]
fn integers_that_could_pass_their_range_are_refused() {
    let x = integers(1, (5, 2), 1 << 30);
    let job = Job::new("x")
        .unwrap()
        .encrypted("x", Operand::integer(x.shape(), -(1 << 30)..=1 << 30));
    let store = Store::new(job.keep(1));
    assert_refused!(
        store.ask("x * x").on("x", &store.keep(&x)).start(),
        Limit,
        "range",
        "used up"
    );
}

#[test]
fn data_under_another_key_or_with_worse_facts_is_refused() {
    let x = reals(1, (5, 2), 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let kept = store.keep(&x);
    let session = store.ask("x + 1").on("x", &kept).start().unwrap();
    let refusal = |other: &Kept| session.answers(&[("x", other)]);

    let foreign = Client::generate(&store.plan)
        .unwrap()
        .keep("x", &x)
        .unwrap();
    assert_refused!(refusal(&foreign), Mismatch, "wrong key");
    assert_refused!(Kept::join([&kept, &foreign]), Mismatch, "wrong key");
    assert_refused!(
        store.ask("x + y").on("x", &kept).on("y", &foreign).start(),
        Mismatch,
        "different keys"
    );

    let under = |job: Job| {
        store
            .client
            .reuse(&job.plan().unwrap())
            .unwrap()
            .keep("x", &x)
            .unwrap()
    };
    let halved = Job::new("x")
        .unwrap()
        .encrypted("x", Operand::real(x.shape(), -1.0..=0.999))
        .keep(1);
    let narrow = store.ask("x + 1").on("x", &under(halved)).start().unwrap();
    assert_refused!(narrow.answers(&[("x", &kept)]), Mismatch, "-1.0..1.0");
    let computed = store
        .ask("-x")
        .on("x", &kept)
        .with(|job| job.keep(1))
        .keep();
    assert_refused!(refusal(&computed), Mismatch, "not as the plan assumes");
    assert_refused!(session.answers(&[]), Invalid, "not given");
}

#[test]
fn the_scheme_and_the_protection_are_fixed_when_storing() {
    let x = reals(1, (5, 2), 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let question = store.ask("x + 1").on("x", &store.keep(&x));
    let refusal = |option: fn(Job) -> Job| option(question.job.clone()).plan();
    assert_refused!(refusal(|job| job.scheme(Scheme::Bfv)), Mismatch, "ckks");
    assert_refused!(refusal(Job::private_result), Mismatch, "--private-result");
    assert_refused!(
        refusal(|job| job.security(cipherblas::Security::Bits256)),
        Mismatch,
        "--security 256"
    );
    assert_refused!(refusal(Job::exact), Unsupported, "store integers");
    assert_refused!(
        Client::generate(&question.job.plan().unwrap()),
        Invalid,
        "--reuse"
    );
}

#[test]
fn kept_data_is_no_reply_and_a_request_is_not_kept() {
    let x = reals(1, (5, 2), 1.0);
    let store = Store::new(storing(x.shape(), 0));
    let kept = store.keep(&x);
    let server = Server::builder(&store.plan).prepare().unwrap();
    let keys = store.client.public_keys();
    let result = stored(|bytes| server.keep_to(keys, &[("x", &kept)], bytes));
    assert_refused!(
        Ciphertext::read_from(&store.plan, &result[..]),
        Mismatch,
        "is the server's",
        "formula `x`"
    );
    assert_refused!(server.answer(keys, &[("x", &kept)]), Invalid, "`keep`");
    assert_refused!(store.client.encrypt("x", &x), Invalid, "`keep`");

    let plain = Job::new("2 * x")
        .unwrap()
        .encrypted("x", Operand::real(x.shape(), -1.0..=1.0))
        .plan()
        .unwrap();
    let client = Client::generate(&plain).unwrap();
    assert_refused!(client.keep("x", &x), Invalid, "`encrypt`");
    let request = stored(|bytes| client.encrypt("x", &x)?.write_to(bytes));
    assert_refused!(Kept::read_from(&request[..]), Mismatch, "--keep");
    assert_refused!(
        Job::new("tanh(x * x)")
            .unwrap()
            .encrypted("x", Operand::real([2], -1.0..=1.0))
            .keep(0)
            .plan(),
        Unsupported,
        "not decrypted"
    );
}
