//! The service over loopback, each test on a port of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use cipherblas::ndarray::s;
use cipherblas::{Ciphertext, Client, Error, Plan, Security};
use ureq::{AsSendBody, SendBody};

use crate::client::{Http, Refused, Session};
use crate::model::{Model, TOLERANCE, batch};
use crate::service::{Limits, Service};
use crate::{ANY_LOCAL_PORT, demo, load, start};

/// A service with one registered client, which can send any bytes.
struct Fixture {
    service: Service,
    http: Http,
    plan: Plan,
    client: Client,
    token: String,
    /// The client's encryption of `batch(0)`.
    request: Vec<u8>,
}

impl Fixture {
    fn new(limits: Limits) -> Result<Self> {
        let service = start(ANY_LOCAL_PORT, limits)?;
        let http = Http::new(service.address());
        let plan = http.plan()?;
        let client = Client::generate(&plan)?;
        let token = http.register(&client)?;
        let request = bytes(|to| client.encrypt("x", &batch(0))?.write_to(to));
        Ok(Self {
            service,
            http,
            plan,
            client,
            token,
            request,
        })
    }

    fn status(&self, path: &str, token: Option<&str>, body: impl AsSendBody) -> u16 {
        match self.http.post(path, token, body, self.plan.sizes().output) {
            Ok(_) => 200,
            Err(error) => Refused::status(&error)
                .unwrap_or_else(|| panic!("{error}"))
                .as_u16(),
        }
    }

    fn eval_status(&self, body: impl AsSendBody) -> u16 {
        self.status("/eval", Some(&self.token), body)
    }

    fn assert_still_serves(&self) -> Result<()> {
        let limit = self.plan.sizes().output;
        let reply = self
            .http
            .post("/eval", Some(&self.token), &self.request, limit)?;
        let y = self
            .client
            .decrypt(&Ciphertext::read_from(&self.plan, &reply[..])?)?;
        assert!(Model::new().agrees(&batch(0), &y));
        Ok(())
    }

    /// A request that the service has admitted, and whose body is still to be sent.
    fn begin_upload(&self) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(self.service.address())?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let token = &self.token;
        let length = self.request.len();
        write!(
            stream,
            "POST /eval HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
             Content-Length: {length}\r\nExpect: 100-continue\r\n\r\n"
        )?;
        assert_receives(&mut stream, "HTTP/1.1 100 Continue\r\n\r\n")?;
        Ok(stream)
    }
}

fn bytes(write: impl FnOnce(&mut Vec<u8>) -> cipherblas::Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

fn assert_receives(stream: &mut TcpStream, expected: &str) -> Result<()> {
    let mut found = vec![0; expected.len()];
    stream.read_exact(&mut found)?;
    assert_eq!(String::from_utf8_lossy(&found), expected);
    Ok(())
}

#[test]
fn the_demo_gets_the_plain_answer() -> Result<()> {
    demo()
}

#[test]
fn concurrent_clients_get_right_answers() -> Result<()> {
    let service = start(
        ANY_LOCAL_PORT,
        Limits {
            workers: 3,
            ..Limits::default()
        },
    )?;
    assert_eq!(load::run(service.address(), 8, 5)?, 40);
    service.stop()
}

#[test]
fn a_client_refuses_a_weak_plan() -> Result<()> {
    let service = start(ANY_LOCAL_PORT, Limits::default())?;
    for (security, tolerance) in [(Security::Bits256, TOLERANCE), (Security::Bits128, 1e-9)] {
        let error = Session::open(service.address(), security, tolerance)
            .err()
            .unwrap();
        assert!(
            matches!(error.downcast_ref(), Some(Error::Mismatch(_))),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn an_oversized_body_is_refused_with_or_without_a_length() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let sizes = fixture.plan.sizes();
    let token = Some(&fixture.token[..]);
    for (path, limit) in [("/keys", sizes.keys), ("/eval", sizes.input)] {
        let body = vec![0; limit as usize + 1];
        assert_eq!(fixture.status(path, token, &body), 413);
        assert_eq!(
            fixture.status(path, token, SendBody::from_reader(&mut &body[..])),
            413
        );
    }
    fixture.assert_still_serves()
}

#[test]
fn garbage_is_a_bad_request() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let mut damaged = fixture.request.clone();
    damaged[fixture.request.len() / 2] ^= 1;
    for body in [&b""[..], b"garbage", &fixture.request[..500], &damaged] {
        assert_eq!(fixture.eval_status(body), 400);
    }
    assert_eq!(fixture.status("/keys", None, "garbage"), 400);
    fixture.assert_still_serves()
}

#[test]
fn an_unknown_client_is_refused() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let fingerprint = fixture.client.public_keys().fingerprint().to_string();
    for token in [None, Some("unknown"), Some(&fingerprint[..])] {
        assert_eq!(fixture.status("/eval", token, &fixture.request), 401);
    }
    Ok(())
}

#[test]
fn a_ciphertext_of_another_client_or_shape_is_refused() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let other = fixture.http.register(&Client::generate(&fixture.plan)?)?;
    assert_eq!(fixture.status("/eval", Some(&other), &fixture.request), 422);

    let one_row = fixture.client.encrypt("x", &batch(0).slice(s![..1, ..]))?;
    assert_eq!(fixture.eval_status(bytes(|to| one_row.write_to(to))), 422);
    fixture.assert_still_serves()
}

#[test]
fn a_secret_key_is_not_taken_for_public_keys() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let secret = bytes(|to| fixture.client.write_secret_key(to));
    // The file holds the public keys too, so it is over their limit. Cut short, its header tells.
    assert_eq!(fixture.status("/keys", None, &secret), 413);
    assert_eq!(
        fixture.status("/keys", None, &secret[..fixture.plan.sizes().keys as usize]),
        422
    );
    Ok(())
}

#[test]
fn keys_with_a_known_fingerprint_replace_nothing() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    assert_ne!(fixture.http.register(&fixture.client)?, fixture.token);
    fixture.assert_still_serves()
}

#[test]
fn a_full_store_forgets_the_idlest_client_which_registers_again() -> Result<()> {
    let fixture = Fixture::new(Limits {
        clients: 2,
        ..Limits::default()
    })?;
    let mut idle = Session::open(fixture.service.address(), Security::Bits128, TOLERANCE)?;
    fixture.assert_still_serves()?;
    let newest = fixture.http.register(&fixture.client)?;
    fixture.assert_still_serves()?;

    // The idle client has lost its place, so on its return it displaces another.
    assert!(Model::new().agrees(&batch(1), &idle.eval("x", &batch(1))?));
    assert_eq!(
        fixture.status("/eval", Some(&newest), &fixture.request),
        401
    );
    fixture.assert_still_serves()
}

#[test]
fn a_busy_service_refuses_until_a_place_is_free() -> Result<()> {
    let fixture = Fixture::new(Limits {
        requests: 1,
        ..Limits::default()
    })?;
    let mut upload = fixture.begin_upload()?;
    assert_eq!(fixture.eval_status(&fixture.request), 503);
    upload.write_all(&fixture.request)?;
    assert_receives(&mut upload, "HTTP/1.1 200")?;
    fixture.assert_still_serves()
}

#[test]
fn a_stalled_upload_times_out() -> Result<()> {
    let fixture = Fixture::new(Limits {
        upload: Duration::from_secs(2),
        ..Limits::default()
    })?;
    assert_receives(&mut fixture.begin_upload()?, "HTTP/1.1 408")
}

#[test]
fn a_stop_waits_for_an_open_request() -> Result<()> {
    let fixture = Fixture::new(Limits::default())?;
    let mut upload = fixture.begin_upload()?;
    let stopping = thread::spawn(|| fixture.service.stop());
    thread::sleep(Duration::from_millis(200));
    assert!(!stopping.is_finished());
    upload.write_all(&fixture.request)?;
    assert_receives(&mut upload, "HTTP/1.1 200")?;
    stopping.join().unwrap()
}

#[test]
fn a_stop_gives_up_after_the_grace_period() -> Result<()> {
    let fixture = Fixture::new(Limits {
        grace: Duration::from_millis(50),
        ..Limits::default()
    })?;
    let _upload = fixture.begin_upload()?;
    assert!(
        fixture
            .service
            .stop()
            .unwrap_err()
            .to_string()
            .contains("still open")
    );
    Ok(())
}
