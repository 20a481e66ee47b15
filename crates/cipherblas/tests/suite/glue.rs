//! Bytes, slices, serde and tracing: what a program needs to fit cipherblas into its own types.

use cipherblas::{
    Ciphertext, Client, Error, Job, Operand, Plan, PublicKeys, Server, column_major, row_major,
};

/// `x @ w`, with the rows of each matrix one after the other.
const X: [i32; 6] = [1, 2, 3, 4, 5, 6];
const W: [i32; 6] = [7, -1, 0, 2, -3, 5];
const PRODUCT: [i64; 4] = [-2, 18, 10, 36];

struct Exchange {
    plan: Plan,
    client: Client,
    server: Server,
    x: Ciphertext,
}

impl Exchange {
    fn new() -> Self {
        let w = row_major(&W, &[3, 2]).unwrap();
        let job = Job::new("x @ w").unwrap();
        let job = job.encrypted("x", Operand::integer([2, 3], 0..=9));
        let plan = job.plain("w", Operand::like(&w)).plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let builder = Server::builder(&plan).plain("w", &w).unwrap();
        Self {
            server: builder.prepare().unwrap(),
            x: client
                .encrypt("x", &row_major(&X, &[2, 3]).unwrap())
                .unwrap(),
            client,
            plan,
        }
    }

    fn assert_answers(&self, keys: &PublicKeys, x: &Ciphertext) {
        let reply = self.server.eval(keys, [x]).unwrap();
        let (values, shape) = self.client.decrypt_vec::<i64>(&reply).unwrap();
        assert_eq!(values, PRODUCT);
        assert_eq!(shape, [2, 2]);
    }
}

#[test]
fn bytes_are_the_files_and_are_checked() {
    let exchange = Exchange::new();
    let plan = Plan::from_bytes(&exchange.plan.to_bytes()).unwrap();
    let keys = exchange.client.public_keys().to_bytes();
    let x = exchange.x.to_bytes();
    exchange.assert_answers(
        &PublicKeys::from_bytes(&plan, &keys).unwrap(),
        &Ciphertext::from_bytes(&plan, &x).unwrap(),
    );
    let mut file = Vec::new();
    exchange.x.write_to(&mut file).unwrap();
    assert_eq!(file, x);

    let longer = |bytes: &[u8]| [bytes, &[0]].concat();
    for error in [
        Plan::from_bytes(&longer(&plan.to_bytes())).unwrap_err(),
        PublicKeys::from_bytes(&plan, &longer(&keys)).unwrap_err(),
        Ciphertext::from_bytes(&plan, &longer(&x)).unwrap_err(),
        Ciphertext::from_bytes(&plan, &x[..x.len() - 1]).unwrap_err(),
    ] {
        assert!(matches!(error, Error::Damaged(_)), "{error}");
    }
    let wrong_kind = Ciphertext::from_bytes(&plan, &keys);
    assert!(matches!(wrong_kind, Err(Error::Mismatch(_))));
}

#[test]
fn slices_go_in_either_order_and_must_fit_their_shape() {
    let exchange = Exchange::new();
    let by_columns = column_major(&[1, 4, 2, 5, 3, 6], &[2, 3]).unwrap();
    let x = exchange.client.encrypt("x", &by_columns).unwrap();
    exchange.assert_answers(exchange.client.public_keys(), &x);
    for shape in [&[2, 2][..], &[7], &[], &[usize::MAX, 2, 3]] {
        assert!(row_major(&X, shape).is_err() && column_major(&X, shape).is_err());
    }
    assert!(row_major::<f64>(&[], &[usize::MAX, 0]).is_err());
}

#[cfg(feature = "serde")]
#[test]
fn serde_carries_the_files_and_cannot_skip_their_checks() {
    use cipherblas::Unchecked;

    #[derive(serde::Deserialize)]
    struct Message(Plan, Unchecked<PublicKeys>, Unchecked<Ciphertext>);

    let exchange = Exchange::new();
    let sent = (&exchange.plan, exchange.client.public_keys(), &exchange.x);
    let text = serde_json::to_string(&sent).unwrap();
    let binary = postcard::to_stdvec(&sent).unwrap();
    for Message(plan, keys, x) in [
        serde_json::from_str(&text).unwrap(),
        postcard::from_bytes(&binary).unwrap(),
    ] {
        exchange.assert_answers(&keys.check(&plan).unwrap(), &x.check(&plan).unwrap());
    }

    let flipped = |place: usize| {
        let mut bytes = binary.clone();
        bytes[place] ^= 1;
        postcard::from_bytes::<Message>(&bytes)
    };
    assert!(flipped(200).is_err());
    let Message(plan, _, x) = flipped(binary.len() - 50).unwrap();
    assert!(matches!(x.check(&plan), Err(Error::Damaged(_))));
    assert!(serde_json::from_str::<Plan>("\"not Base64\"").is_err());
}

#[cfg(feature = "tracing")]
#[test]
fn each_stage_has_a_span_with_only_public_fields() {
    use std::sync::{Arc, Mutex};

    use cipherblas_runtime::tracing::span::{Attributes, Id, Record};
    use cipherblas_runtime::tracing::{Event, Metadata, Subscriber, subscriber};

    /// The name and the fields of each span.
    struct Spans(Arc<Mutex<Vec<String>>>);

    impl Subscriber for Spans {
        fn enabled(&self, _: &Metadata) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes) -> Id {
            let line = format!("{} {}", span.metadata().name(), span.fields());
            self.0.lock().unwrap().push(line);
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &Event) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    let lines = Arc::<Mutex<Vec<String>>>::default();
    // With a single subscriber, another test's thread could be the first at a span, and switch it off for all.
    let _second = cipherblas_runtime::tracing::Dispatch::new(Spans(Arc::default()));
    subscriber::with_default(Spans(Arc::clone(&lines)), || {
        let exchange = Exchange::new();
        exchange.assert_answers(exchange.client.public_keys(), &exchange.x);
    });
    let expected = [
        "plan {}",
        "check {plan}",
        "keygen {plan}",
        "prepare {plan}",
        "encrypt {plan, operand}",
        "eval {plan}",
        "decrypt {plan}",
    ];
    let mut lines = lines.lock().unwrap();
    // The planner may check several plans.
    lines.dedup();
    assert_eq!(*lines, expected);
}
