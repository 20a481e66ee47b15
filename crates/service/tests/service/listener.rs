//! Tokens, TLS, connections and stopping.

use std::thread;
use std::time::Duration;

use cipherblas_service::{Error, Listener, ListenerBuilder, Remote};

use crate::harness::{
    ANY_PORT, EVAL, Fixture, PATIENCE, SMALL, User, Wire, impatient, service, status,
};

const TOKEN: &str = "0123456789abcdef";
const AUTHORITY: &[u8] = include_bytes!("../tls/authority.pem");
const CERTIFICATE: &[u8] = include_bytes!("../tls/localhost.pem");
const KEY: &[u8] = include_bytes!("../tls/localhost.key");

fn start(builder: ListenerBuilder) -> Listener {
    builder.start(service(&SMALL, |_| {}).router()).unwrap()
}

#[test]
fn any_address_but_loopback_needs_a_token() {
    let everywhere = || Listener::builder(([0, 0, 0, 0], 0));
    let refused = everywhere().start(service(&SMALL, |_| {}).router());
    assert!(refused.unwrap_err().to_string().contains("needs a token"));
    assert!(everywhere().token(TOKEN).unwrap().check().is_ok());
    for weak in ["", "short", "sixteen with a space"] {
        assert!(everywhere().token(weak).is_err());
    }
}

#[test]
fn a_token_guards_every_route_but_health() {
    let builder = Listener::builder(ANY_PORT).token(TOKEN).unwrap();
    assert!(!format!("{builder:?}").contains(TOKEN));
    let listener = start(builder);
    let send = |route| Wire::to(listener.address()).send(route, "", b"").answer();
    for route in ["GET /plans", "GET /metrics", "GET /other", EVAL] {
        send(route).assert_refuses(401, "token is missing or wrong");
    }
    assert_eq!(send("GET /health").status, 200);

    let with_token = |token| impatient(&listener.url()).token(token).build().unwrap();
    assert_eq!(status(with_token(&TOKEN[1..]).names()), 401);
    let remote = with_token(TOKEN);
    let user = User::new(&remote, "job");
    user.assert_gets(&SMALL, 1);
    assert!(!format!("{remote:?} {:?}", user.server).contains(TOKEN));
}

#[test]
fn with_no_token_a_page_of_another_site_is_refused() {
    let fixture = Fixture::small();
    let send = |headers| fixture.wire().send("GET /plans", headers, b"").answer();
    send("Host: site.invalid:8080\r\n").assert_refuses(403, "start it with a token");
    send("Host: localhost\r\nOrigin: https://site.invalid\r\n").assert_refuses(403, "web page");
    let own_page = "Host: [::1]:8080\r\nOrigin: http://localhost:3000\r\n";
    assert_eq!(send(own_page).text(), "job\n");
}

#[test]
fn tls_serves_only_clients_that_trust_its_certificate() {
    let listener = start(Listener::builder(ANY_PORT).tls(CERTIFICATE, KEY).unwrap());
    let url = listener.url();
    let distrustful = Remote::new(&url).unwrap().names().unwrap_err();
    assert!(
        distrustful.to_string().contains("certificate"),
        "{distrustful}"
    );
    let plain = Remote::new(&url.replace("https", "http")).unwrap().names();
    assert!(matches!(plain, Err(Error::Connection(_))), "{plain:?}");
    let trusting = impatient(&url).authorities(AUTHORITY).build().unwrap();
    User::new(&trusting, "job").assert_gets(&SMALL, 1);
}

#[test]
fn an_unusable_certificate_or_key_is_refused() {
    for (certificate, key, reason) in [
        (KEY, KEY, "certificate is not in PEM"),
        (CERTIFICATE, &KEY[..100], "not a private key"),
        (AUTHORITY, KEY, "cannot use this certificate and key"),
    ] {
        let error = Listener::builder(ANY_PORT)
            .tls(certificate, key)
            .unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn stalled_headers_and_handshakes_lose_their_connection() {
    let hasty = || Listener::builder(ANY_PORT).stall(Duration::from_millis(100));
    let plain = start(hasty());
    assert!(Wire::to(plain.address()).write("GET /pla").gets_closed());
    let secure = start(hasty().tls(CERTIFICATE, KEY).unwrap());
    assert!(Wire::to(secure.address()).gets_closed());
}

#[test]
fn connections_are_bounded() {
    let listener = start(Listener::builder(ANY_PORT).connections(1));
    let first = Wire::to(listener.address());
    assert!(Wire::to(listener.address()).gets_closed());
    assert_eq!(first.send("GET /health", "", b"").answer().status, 200);
}

#[test]
fn a_stop_waits_for_an_open_request() {
    let fixture = Fixture::small();
    let request = fixture.request(&SMALL);
    let open = fixture
        .wire()
        .begin(EVAL, &request.header, request.body.len());
    fixture.await_metric("open_requests 1");
    let stopping = thread::spawn(|| fixture.listener.stop(PATIENCE));
    thread::sleep(Duration::from_millis(100));
    assert!(!stopping.is_finished());
    assert_eq!(open.write(&request.body).answer().status, 200);
    stopping.join().unwrap().unwrap();
}
