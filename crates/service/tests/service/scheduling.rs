//! Long work holds up neither other requests nor a stop.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use cipherblas::Progress;
use cipherblas_service::Error;

use crate::harness::{Fixture, SLOW, SMALL, User, integers};

/// A service on one thread that is at work on a long request, with that request's outcome to come.
fn at_work(progress: &Progress) -> (Fixture, JoinHandle<Error>) {
    let fixture = Fixture::new(&SLOW, |limits| limits.threads = 1);
    let mut user = fixture.user();
    user.server = user.server.with_progress(progress);
    let asking = thread::spawn(move || user.ask(&SLOW.operand(1)).unwrap_err());
    fixture.await_metric("open_requests 1");
    (fixture, asking)
}

#[test]
fn small_requests_pass_a_large_one_which_stops_when_its_client_leaves() {
    let progress = Progress::new();
    let (fixture, asking) = at_work(&progress);
    let service = &fixture.service;
    service.publish("small", SMALL.server.clone()).unwrap();
    User::new(&fixture.remote(), "small").assert_gets(&SMALL, 1);
    let same_plan = fixture.user();
    let one_row = same_plan.client.encrypt("x", &integers(1, [1, 2]));
    let reply = same_plan.server.eval([&one_row.unwrap()]).unwrap();
    assert_eq!(reply.shape(), [1, SLOW.w.ncols()]);
    assert!(!asking.is_finished());

    progress.cancel();
    let error = asking.join().unwrap();
    assert!(
        matches!(error, Error::Cipherblas(cipherblas::Error::Cancelled)),
        "{error}"
    );
    fixture.await_metric("cancelled_total 1");
    // The work holds its place until it ends, and it has ended with no second block of this plan done.
    fixture.await_metric("open_requests 0");
    fixture.await_metric("block_seconds_count{plan=\"job\"} 1");
}

#[test]
fn a_stop_waits_no_longer_than_its_grace() {
    let (fixture, asking) = at_work(&Progress::new());
    let stopped = fixture.listener.stop(Duration::from_millis(50));
    assert!(stopped.unwrap_err().to_string().contains("still open"));
    assert!(matches!(asking.join().unwrap(), Error::Connection(_)));
}
