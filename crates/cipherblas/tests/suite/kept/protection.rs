//! A later plan weakens neither the stored data, nor the parties whose operands went into it.

use cipherblas::ndarray::{Array2, Ix2, s};
use cipherblas::{Ciphertext, Client, Encryptor, Job, Operand, Plan, Security};
use cipherblas_base::container::{Reader, Writer};

use super::store::{Store, storing};
use crate::harness::{assert_refused, equal_bytes, program_of, reals, stored};

fn sanitises(plan: &Plan) -> bool {
    program_of(plan)
        .body
        .ops
        .iter()
        .any(|op| op.kind == "sanitise")
}

#[test]
fn a_reply_is_protected_if_any_other_party_has_gone_into_its_data() {
    let x = reals(1, (5, 2), 1.0);
    let w = reals(2, (2, 2), 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let own = store.keep(&x);
    let reading = |kept| {
        store
            .ask("x")
            .on("x", kept)
            .job
            .public_plain()
            .plan()
            .unwrap()
    };
    assert!(!sanitises(&reading(&own)));

    // A plan speaks only for its own operands, and it marks even those that it calls public.
    let scores = store
        .ask("x @ w")
        .on("x", &own)
        .plain("w", &w)
        .with(|job| job.keep(0).public_plain())
        .keep();
    assert!(sanitises(&reading(&scores)) && scores.to_string().contains("protected"));
    let doubled = store
        .ask("2 * x")
        .on("x", &scores)
        .with(|job| job.keep(0))
        .keep();
    assert!(sanitises(&reading(&doubled)));

    let open = storing(x.shape(), 1).public_encryption().plan().unwrap();
    let sent = Encryptor::new(&open, store.client.reuse(&open).unwrap().public_keys())
        .unwrap()
        .keep("x", &x)
        .unwrap();
    assert!(sanitises(&reading(&sent)));
    let unguarded = store.ask("x").on("x", &own).start().unwrap();
    assert_refused!(
        unguarded.answers(&[("x", &sent)]),
        Mismatch,
        "not as the plan assumes"
    );

    let mut forged = program_of(&reading(&sent));
    let at = forged
        .body
        .ops
        .iter()
        .position(|op| op.kind == "sanitise")
        .unwrap();
    forged.body.ops[at + 1].args = forged.body.ops[at].args.clone();
    forged.body.ops.remove(at);
    forged.body.results[0].value -= 1;
    assert!(Plan::new(&forged, cipherblas::Limits::default(), Vec::new()).is_err());
}

/// A forged copy of a `reply` that has this many `rows`, whose description claims `more` rows.
fn with_more_rows(plan: &Plan, reply: &Ciphertext, rows: u8, more: u8) -> Ciphertext {
    let file = stored(|bytes| reply.write_to(bytes));
    let mut reader = Reader::new(&file[..]).unwrap();
    let mut forged = Vec::new();
    let mut writer = Writer::with_version(&mut forged, reader.header(), reader.version()).unwrap();
    let mut description = reader.block(u64::MAX).unwrap();
    *description.iter_mut().find(|byte| **byte == rows).unwrap() = more;
    writer.block(&[&description], false).unwrap();
    while !reader.is_finished() {
        let block = reader.block(u64::MAX).unwrap();
        writer.block(&[&block], reader.is_finished()).unwrap();
    }
    Ciphertext::read_from(plan, &forged[..]).unwrap()
}

#[test]
fn spare_rows_show_nothing_of_the_plain_operands() {
    let x = reals(1, (5, 2), 1.0);
    let u = reals(2, 2, 1.0);
    let w = reals(3, (2, 1), 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let question = store
        .ask("(x + u) @ w")
        .on("x", &store.keep(&x))
        .fresh("u", &u)
        .plain("w", &w)
        .with(|job| job.tolerance(1e-3));
    let error_in_spare_rows = |options: fn(Job) -> Job| {
        let session = question.clone().with(options).start().unwrap();
        let reply = session
            .server
            .answer(&session.keys, &session.operands())
            .unwrap()
            .remove(0);
        let all: Array2<f64> = session
            .client
            .decrypt::<f64, Ix2>(&with_more_rows(&session.plan, &reply, 5, 100))
            .unwrap();
        (&all.slice(s![5.., ..]) - u.dot(&w)[0])
            .pow2()
            .mean()
            .unwrap()
            .sqrt()
    };
    assert!(error_in_spare_rows(Job::public_plain) < 1e-3);
    assert!(error_in_spare_rows(|job| job) > 1000.0);
}

#[test]
fn a_reused_key_is_not_changed_and_its_new_public_keys_are_fresh() {
    let x = reals(1, (5, 2), 1.0);
    let store = Store::new(storing(x.shape(), 1));
    let plan = store
        .ask("x.T @ x")
        .on("x", &store.keep(&x))
        .job
        .plan()
        .unwrap();
    let [one, other] = [(); 2].map(|()| store.client.reuse(&plan).unwrap());
    assert_eq!(
        one.public_keys().fingerprint(),
        store.client.public_keys().fingerprint()
    );
    let [one, other] =
        [one, other].map(|client| stored(|bytes| client.public_keys().write_to(bytes)));
    assert_eq!(one.len() as u64, plan.sizes().keys);
    assert!(equal_bytes(&one, &other) < one.len() / 100);
}

#[test]
fn a_key_serves_no_plan_that_would_weaken_it() {
    let strong = storing(&[5, 2], 2).plan().unwrap();
    assert_eq!(strong.security(), Security::Bits192);
    let client = Client::generate(&strong).unwrap();
    let degree = strong.ring_degree();
    let mut deeper = (2..6).map(|depth| storing(&[5, 2], depth).plan().unwrap());
    let weaker = deeper
        .find(|plan| plan.ring_degree() == degree && plan.security() == Security::Bits128)
        .unwrap();
    assert_refused!(client.reuse(&weaker), Mismatch, "192-bit");
    assert_refused!(
        client.reuse(&storing(&[5, 2], 1).plan().unwrap()),
        Mismatch,
        "ring of degree"
    );

    let exposed = storing(&[5, 2], 2)
        .security(Security::Bits192)
        .private_result()
        .plan()
        .unwrap();
    assert_eq!(exposed.ring_degree(), degree);
    assert_refused!(client.reuse(&exposed), Mismatch, "--private-result");
    let additive = Job::new("x")
        .unwrap()
        .encrypted("x", Operand::integer([2], 0..=9))
        .keep(0)
        .scheme(cipherblas::Scheme::P256);
    assert_refused!(client.reuse(&additive.plan().unwrap()), Mismatch, "p256");
}
