//! Damaged, oversized, slow and foreign requests get a status and a reason, and the service stays up.

use std::thread;
use std::time::Duration;

use cipherblas::{Client, Scheme};

use crate::harness::{EVAL, Fixture, KEYS, Product, SMALL};

#[test]
fn a_damaged_body_is_refused() {
    let fixture = Fixture::small();
    let request = fixture.request(&SMALL);
    let keys = request.client.public_keys().to_bytes();
    for (route, sound) in [(EVAL, &request.body), (KEYS, &keys)] {
        let mut flipped = sound.clone();
        flipped[sound.len() - 40] ^= 1;
        for (body, reason) in [
            (&b""[..], "truncated"),
            (b"garbage", "not a cipherblas file"),
            (&sound[..sound.len() - 1], "truncated"),
            (&flipped, "checksum"),
        ] {
            let answer = fixture.wire().send(route, &request.header, body).answer();
            answer.assert_refuses(400, reason);
        }
    }
    let twice = request.body.repeat(2);
    let answer = fixture.wire().send(EVAL, &request.header, &twice).answer();
    answer.assert_refuses(400, "more bytes follow");
    fixture.user().assert_gets(&SMALL, 1);
}

#[test]
fn malformed_headers_are_refused() {
    let fixture = Fixture::small();
    let request = fixture.request(&SMALL);
    let send = |headers: &str| fixture.wire().send(EVAL, headers, &request.body).answer();
    send("").assert_refuses(400, "`cipherblas-keys` is missing");
    let fingerprint = request.client.public_keys().fingerprint();
    send(&format!("cipherblas-keys: {fingerprint}\r\n")).assert_refuses(410, "register");
    for (lengths, status, reason) in [
        ("many", 400, "numbers of bytes"),
        ("-1", 400, "numbers of bytes"),
        ("18446744073709551615", 400, "does not add up"),
        ("5,5", 422, "1 in the plan and 2 in the request"),
    ] {
        let headers = format!("{}cipherblas-lengths: {lengths}\r\n", request.header);
        send(&headers).assert_refuses(status, reason);
    }
    fixture.user().assert_gets(&SMALL, 1);
}

#[test]
fn an_oversized_body_is_refused_with_or_without_a_length() {
    const MOST: usize = 3_000_000;
    let fixture = Fixture::new(&SMALL, |limits| limits.per_caller.body_bytes = MOST as u64);
    let header = fixture.request(&SMALL).header;
    for (route, most) in [(KEYS, SMALL.plan.sizes().keys as usize), (EVAL, MOST)] {
        // The whole body is sent before the answer is read, and it is larger than a connection's buffers.
        let body = vec![0; most + 8_000_000];
        let reason = format!("{most} bytes");
        let declared = fixture.wire().send(route, &header, &body);
        declared.answer().assert_refuses(413, &reason);
        let chunked = fixture.wire().send_chunked(route, &header, &body);
        chunked.answer().assert_refuses(413, &reason);
        let asking_first = format!("{header}Expect: 100-continue\r\n");
        let unsent = fixture.wire().begin(route, &asking_first, 1 << 30);
        unsent.answer().assert_refuses(413, &reason);
    }
    fixture.user().assert_gets(&SMALL, 1);
}

#[test]
fn a_stalled_or_dripping_body_times_out() {
    let stall = Duration::from_secs(1);
    let fixture = Fixture::new(&SMALL, |limits| limits.stall = stall);
    let request = fixture.request(&SMALL);
    let length = request.body.len();
    let stalled = fixture.wire().begin(EVAL, &request.header, length);
    // No pause of this one is a stall, but its average speed is too low.
    let mut dripping = fixture.wire().begin(EVAL, &request.header, length);
    let both_refused = || fixture.metrics().contains("{status=\"408\"} 2");
    for byte in request.body[..100].iter().take_while(|_| !both_refused()) {
        dripping = dripping.write([*byte]);
        thread::sleep(stall / 8);
    }
    assert!(both_refused());
    for wire in [stalled, dripping] {
        wire.answer().assert_refuses(408, "too slow");
    }
    fixture.await_metric("open_requests 0");
    fixture.user().assert_gets(&SMALL, 1);
}

#[test]
fn a_file_of_another_plan_key_or_kind_is_refused() {
    let fixture = Fixture::small();
    let request = fixture.request(&SMALL);
    let send = |route, body: &[u8]| fixture.wire().send(route, &request.header, body).answer();

    send(EVAL, &fixture.request(&SMALL).body).assert_refuses(422, "wrong key");
    send(EVAL, &SMALL.plan.to_bytes()).assert_refuses(422, "this is a plan");
    send(EVAL, &send(EVAL, &request.body).body).assert_refuses(422, "not an operand");
    let other = Product::new([1, 1, 1], Scheme::Ristretto);
    let stranger = Client::generate(&other.plan).unwrap();
    let foreign = stranger.encrypt("x", &other.operand(1)).unwrap();
    send(EVAL, &foreign.to_bytes()).assert_refuses(422, "wrong plan");
    send(KEYS, &stranger.public_keys().to_bytes()).assert_refuses(422, "wrong plan");
    let mut secret = Vec::new();
    request.client.write_secret_key(&mut secret).unwrap();
    send(KEYS, &secret[..150]).assert_refuses(422, "this is a secret key");
    fixture.user().assert_gets(&SMALL, 1);
}

#[test]
fn a_request_for_something_else_is_refused() {
    let fixture = Fixture::small();
    let send = |route| fixture.wire().send(route, "", b"").answer();
    send("GET /index.html").assert_refuses(404, "no such route");
    send("GET /plans/other").assert_refuses(404, "the service has [job]");
    send("GET /plans/job/eval").assert_refuses(405, "another method");
    send("GET /plans/%ff").assert_refuses(400, "UTF-8");
    let not_http = fixture.wire().write(b"\x16\x03\x01 hello\r\n\r\n");
    assert_eq!(not_http.answer().status, 400);
    assert_eq!(send("GET /health").text(), "ok\n");
}
