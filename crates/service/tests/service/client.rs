//! The client against bad settings, and against servers that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use cipherblas_service::Remote;

use crate::harness::{SMALL, impatient};

/// The URL of a server that answers one request with these bytes, and then hangs up.
fn answering(status: &str, length: usize, body: &[u8]) -> String {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n");
    let response = [head.as_bytes(), body].concat();
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = socket.accept().unwrap();
        let mut lines = BufReader::new(&stream).lines();
        lines.find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(&response).ok();
    });
    url
}

#[test]
fn an_unusable_url_or_token_is_refused_before_anything_is_sent() {
    for url in [
        "",
        "localhost:80",
        "ftp://localhost",
        "http://a:secret@localhost",
    ] {
        let error = Remote::new(url).unwrap_err().to_string();
        assert!(
            error.contains("URL") && !error.contains("secret"),
            "{error}"
        );
    }
    assert!(impatient("http://localhost").token("a\nb").build().is_err());
    let exposed = impatient("http://service.invalid").token("secret");
    let error = exposed.clone().build().unwrap_err().to_string();
    assert!(error.contains("--plain-http"), "{error}");
    assert!(exposed.plain_http().build().is_ok());
}

#[test]
fn a_wrong_or_broken_reply_is_an_error() {
    let plan = SMALL.plan.to_bytes();
    let longer = [&plan[..], b"more"].concat();
    for (url, reason) in [
        (answering("200 OK", 6, b"<html>"), "not a cipherblas file"),
        (answering("200 OK", plan.len(), &plan[..50]), "disconnected"),
        (answering("200 OK", longer.len(), &longer), "check the URL"),
        (answering("302 Found\r\nLocation: /other", 0, b""), "302"),
        (answering("500 Oops", 7, b"a\x1b[2Jb\n"), "500: a [2Jb"),
    ] {
        let error = impatient(&url).build().unwrap().plan("job").unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    let page = Remote::new(&answering("200 OK", 6, b"<html>")).unwrap();
    assert!(
        page.names()
            .unwrap_err()
            .to_string()
            .contains("check the URL")
    );
}

#[test]
fn a_silent_service_is_given_up() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let builder = Remote::builder(&format!("http://{}", socket.local_addr().unwrap()));
    let remote = builder.timeout(Duration::from_millis(120)).build().unwrap();
    let error = remote.names().unwrap_err().to_string();
    assert!(error.contains("silent for 120ms"), "{error}");
}
