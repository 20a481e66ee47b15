//! What clients can make the service hold.

use std::thread;
use std::time::Duration;

use cipherblas_service::{Listener, Remote, Service, ServiceLimits};

use crate::harness::{
    ANY_PORT, EVAL, Fixture, SMALL, User, WIDE, impatient, integers, service, status,
};

const TOKENS: [&str; 2] = ["the-first-client's-token", "the-second-client's-token"];

/// A listener with two callers, and a client of each.
fn two_callers(service: &Service) -> (Listener, [Remote; 2]) {
    let builder = TOKENS
        .into_iter()
        .fold(Listener::builder(ANY_PORT), |builder, token| {
            builder.token(token).unwrap()
        });
    let listener = builder.start(service.router()).unwrap();
    let remotes = TOKENS.map(|token| impatient(&listener.url()).token(token).build().unwrap());
    (listener, remotes)
}

#[test]
fn a_busy_service_refuses_and_its_client_tries_again() {
    let fixture = Fixture::new(&SMALL, |limits| limits.total.requests = 1);
    let request = fixture.request(&SMALL);
    let hasty = fixture.user();
    let patient = User::new(&Remote::new(&fixture.listener.url()).unwrap(), "job");
    let open = fixture
        .wire()
        .begin(EVAL, &request.header, request.body.len());
    fixture.await_metric("open_requests 1");
    assert_eq!(status(hasty.ask(&SMALL.operand(1))), 503);

    let waiting = thread::spawn(move || patient.assert_gets(&SMALL, 2));
    fixture.await_metric("responses_total{status=\"503\"} 2");
    assert_eq!(open.write(&request.body).answer().status, 200);
    waiting.join().unwrap();
}

#[test]
fn one_caller_cannot_take_every_place() {
    let fixture = Fixture::new(&SMALL, |limits| limits.per_caller.requests = 1);
    let request = fixture.request(&SMALL);
    let same_caller = fixture.user();
    let _open = fixture
        .wire()
        .begin(EVAL, &request.header, request.body.len());
    fixture.await_metric("open_requests 1");
    assert_eq!(status(same_caller.ask(&SMALL.operand(1))), 429);
    let (_listener, [other, _]) = two_callers(&fixture.service);
    User::new(&other, "job").assert_gets(&SMALL, 1);
}

#[test]
fn each_caller_has_a_quota_of_rows_that_new_keys_do_not_renew() {
    let service = service(&SMALL, |limits| limits.rows_per_caller = Some(9));
    let (_listener, [first, second]) = two_callers(&service);
    let user = User::new(&first, "job");
    assert_eq!(status(user.ask(&integers(1, [10, 6]))), 413);
    // This fails after its rows have been counted, and so gets them back.
    let stranger = User::new(&first, "job");
    let foreign = stranger.client.encrypt("x", &SMALL.operand(1)).unwrap();
    assert_eq!(status(user.server.eval([&foreign])), 422);
    user.assert_gets(&SMALL, 1);
    user.assert_gets(&SMALL, 2);
    let error = stranger.ask(&SMALL.operand(1)).unwrap_err().to_string();
    assert!(error.contains("429") && error.contains("1 left"), "{error}");
    User::new(&second, "job").assert_gets(&SMALL, 1);
}

#[test]
fn a_quota_is_renewed_after_its_period() {
    let period = Duration::from_millis(100);
    let fixture = Fixture::new(&SMALL, |limits| {
        limits.rows_per_caller = Some(4);
        limits.row_period = period;
    });
    let user = fixture.user();
    user.assert_gets(&SMALL, 1);
    thread::sleep(period);
    user.assert_gets(&SMALL, 2);
}

#[test]
fn the_idlest_keys_make_room_and_their_client_registers_again() {
    let loaded = SMALL.plan.memory(None).unwrap().loaded_keys;
    assert!(loaded >= 3 * SMALL.plan.sizes().keys);
    let fixture = Fixture::new(&SMALL, |limits| limits.total.key_bytes = 2 * loaded);
    let active = fixture.request(&SMALL);
    let send = || fixture.wire().send(EVAL, &active.header, &active.body);
    let idle = fixture.user();
    assert_eq!(send().answer().status, 200);
    fixture.user();
    assert_eq!(send().answer().status, 200);

    idle.assert_gets(&SMALL, 1);
    fixture.await_metric("responses_total{status=\"410\"} 1");
    fixture.await_metric(&format!("key_bytes {}", 2 * loaded));
    idle.server.unregister().unwrap();
    fixture.await_metric("keys 1");
}

#[test]
fn a_caller_displaces_only_its_own_keys() {
    let fixture = Fixture::new(&SMALL, |limits| {
        limits.total.keys = 3;
        limits.per_caller.keys = 2;
    });
    let request = fixture.request(&SMALL);
    let (_listener, [greedy, _]) = two_callers(&fixture.service);
    for _ in 0..4 {
        User::new(&greedy, "job");
    }
    fixture.await_metric("keys 3");
    let wire = fixture.wire().send(EVAL, &request.header, &request.body);
    assert_eq!(wire.answer().status, 200);
}

#[test]
fn a_plan_whose_keys_cannot_fit_is_not_published() {
    let mut limits = ServiceLimits::default();
    limits.per_caller.key_bytes = 100;
    let refused = Service::new(limits).publish("job", SMALL.server.clone());
    assert!(refused.unwrap_err().to_string().contains("in memory"));
}

#[test]
fn a_reply_or_a_block_past_its_limit_is_refused() {
    let most = SMALL.plan.sizes().output - 1;
    let replies = Fixture::new(&SMALL, |limits| limits.per_caller.reply_bytes = most);
    let blocks = Fixture::new(&SMALL, |limits| limits.block_memory_bytes = 1000);
    for (fixture, reason) in [(replies, "unread replies"), (blocks, "of memory")] {
        let request = fixture.request(&SMALL);
        let wire = fixture.wire().send(EVAL, &request.header, &request.body);
        wire.answer().assert_refuses(413, reason);
        fixture.await_metric("reply_bytes 0");
    }
}

#[test]
fn an_unread_reply_holds_its_place_until_it_is_dropped() {
    let fixture = Fixture::new(&WIDE, |limits| limits.stall = Duration::from_secs(2));
    let request = fixture.request(&WIDE);
    let unread = fixture.wire().send(EVAL, &request.header, &request.body);
    fixture.await_metric("rows_total{plan=\"job\"} 4096");
    let metrics = fixture.metrics();
    let length = WIDE.plan.sizes().output;
    assert!(metrics.contains("open_requests 1\n"), "{metrics}");
    assert!(metrics.contains(&format!("reply_bytes {length}\n")));

    fixture.await_metric("reply_bytes 0");
    fixture.await_metric("open_requests 0");
    assert!((unread.answer().body.len() as u64) < length);
}
