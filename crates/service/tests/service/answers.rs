//! Every answer is that of the plain computation.

use std::io::Cursor;
use std::thread;

use cipherblas::ndarray::{Array1, Array2, Axis, concatenate};
use cipherblas::{BlockReader, Ciphertext, Job, Operand, Scheme, Server};

use crate::harness::{EVAL, Fixture, Product, SMALL, User, in_blocks, integers, status};

#[test]
fn concurrent_clients_of_two_plans_get_their_own_answers() {
    let fixture = Fixture::small();
    let other = Product::new([2, 3, 5], Scheme::Ristretto);
    let server = other.server.clone();
    fixture.service.publish("other", server).unwrap();
    let remote = &fixture.remote();
    assert_eq!(remote.names().unwrap(), ["job", "other"]);
    thread::scope(|scope| {
        for seed in 0..4 {
            for (name, product) in [("job", &*SMALL), ("other", &other)] {
                scope.spawn(move || {
                    let user = User::new(remote, name);
                    (0..3).for_each(|round| user.assert_gets(product, 10 * seed + round));
                });
            }
        }
    });
    fixture.await_metric("rows_total{plan=\"job\"} 48");
    fixture.await_metric("block_seconds_count{plan=\"other\"} 12");
    fixture.await_metric("open_requests 0");
    fixture.await_metric("body_bytes 0");
    fixture.await_metric("reply_bytes 0");
}

#[test]
fn two_operands_give_several_results() {
    let operand = Operand::integer([3, 2], -9..=9);
    let job = Job::new("sum(x * y, 0), x + y").unwrap();
    let job = job.encrypted("x", operand.clone()).encrypted("y", operand);
    let server = Server::builder(&job.plan().unwrap()).prepare().unwrap();
    let fixture = Fixture::small();
    fixture.service.publish("pair", server).unwrap();

    let User { client, server } = User::new(&fixture.remote(), "pair");
    let x = integers(1, [3, 2]);
    let y = integers(2, [3, 2]);
    let inputs = [("y", &y), ("x", &x)].map(|(name, data)| client.encrypt(name, data).unwrap());
    let replies = server.eval_all(&inputs).unwrap();
    let mut answers = client.decrypt_all(&replies).unwrap();
    let sums: Array2<i64> = answers.remove(1).into_array().unwrap();
    let products: Array1<i64> = answers.remove(0).into_array().unwrap();
    assert_eq!(sums, &x + &y);
    assert_eq!(products, (&x * &y).sum_axis(Axis(0)));
    assert_eq!(status(server.eval_all(&inputs[..1])), 422);
    assert_eq!(status(server.eval_all([&inputs[0]; 2])), 422);
}

#[test]
fn a_tall_table_streams_in_row_blocks() {
    let product = Product::new([150_000, 4, 2], Scheme::Bfv);
    let fixture = Fixture::new(&product, |_| {});
    let User { client, server } = fixture.user();
    let x = product.operand(1);
    let request = in_blocks(&client, "x", &x);
    assert!(request.len() > 1 << 20, "it must go to a temporary file");

    let reply = server.eval_files(&mut [Cursor::new(request)]).unwrap();
    let blocks = BlockReader::new(&product.plan, "the reply", reply).unwrap();
    let blocks: Vec<Array2<i64>> = blocks
        .map(|block| client.decrypt(&block.unwrap()).unwrap())
        .collect();
    assert!(blocks.len() > 1);
    let views = Vec::from_iter(blocks.iter().map(|block| block.view()));
    assert_eq!(concatenate(Axis(0), &views).unwrap(), x.dot(&product.w));
}

#[test]
fn column_names_travel_both_ways() {
    let operand = Operand::integer([2, 2], -9..=9);
    let job = Job::new("x + x").unwrap().encrypted("x", operand);
    let server = Server::builder(&job.plan().unwrap()).prepare().unwrap();
    let fixture = Fixture::small();
    let given = ["left", "right"].map(String::from);
    let service = &fixture.service;
    service.publish_with_columns("job", server, &given).unwrap();

    let User { client, server } = fixture.user();
    let sealed = ["age", "dose"].map(|name| name.repeat(1000));
    let x = client.encrypt("x", &integers(1, [2, 2])).unwrap();
    let x = client.seal_columns(x, &sealed).unwrap();
    assert!(x.to_bytes().len() as u64 > client.plan().sizes().input);
    let reply = server.eval([&x]).unwrap();
    assert_eq!(reply.columns(), given);
    assert_eq!(client.sealed_columns(&reply).unwrap()[0].1, sealed);
}

#[test]
fn new_weights_keep_the_keys_and_spare_an_open_request() {
    let fixture = Fixture::small();
    let request = fixture.request(&SMALL);
    let open = fixture
        .wire()
        .begin(EVAL, &request.header, request.body.len());
    fixture.await_metric("open_requests 1");
    let new = Product::with_weights(&SMALL.plan, integers(7, [6, 3]));
    fixture.service.publish("job", new.server.clone()).unwrap();

    let later = fixture.wire().send(EVAL, &request.header, &request.body);
    for (wire, w) in [(later, &new.w), (open.write(&request.body), &SMALL.w)] {
        let reply = Ciphertext::from_bytes(&SMALL.plan, &wire.answer().body).unwrap();
        let y: Array2<i64> = request.client.decrypt(&reply).unwrap();
        assert_eq!(y, SMALL.operand(1).dot(w));
    }
}

#[test]
fn a_replaced_or_withdrawn_plan_is_refused() {
    let fixture = Fixture::small();
    let user = fixture.user();
    let other = Product::new([4, 6, 2], Scheme::Bfv);
    fixture.service.publish("job", other.server).unwrap();
    let error = user.ask(&SMALL.operand(1)).unwrap_err().to_string();
    assert!(error.contains("plan"), "{error}");
    assert!(fixture.service.withdraw("job"));
    assert_eq!(status(user.ask(&SMALL.operand(1))), 404);
}

#[test]
fn a_plan_that_cannot_be_served_is_refused_at_once() {
    let service = Fixture::small().service;
    for name in ["", "a/b", "..", "a b"] {
        assert!(service.publish(name, SMALL.server.clone()).is_err());
    }
    let job = Job::new("x").unwrap();
    let job = job.encrypted("x", Operand::real([2, 2], 0.0..=1.0)).keep(1);
    let keeping = Server::builder(&job.plan().unwrap()).prepare().unwrap();
    let error = service.publish("kept", keeping).unwrap_err();
    assert!(error.to_string().contains("kept data"), "{error}");
}
