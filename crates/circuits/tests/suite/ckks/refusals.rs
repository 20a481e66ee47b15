//! What a bootstrapper refuses.

use cipherblas_circuits::ckks::{Bootstrapper, Options};
use cipherblas_rlwe::Result;

use super::fixture::Fixture;

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it is refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn options_out_of_reach_are_refused_with_the_cause() {
    let options = Options::new(2);
    assert_refused(Bootstrapper::new(Options::new(30)), "do not fit");
    assert_refused(Bootstrapper::new(options.precision(32)), "ask for fewer");
    assert_refused(Bootstrapper::new(options.slots(3)), "power of two");
    assert_refused(Bootstrapper::insecure(128, options), "ring degree");
    for bad in [
        Options::new(0),
        Options::new(usize::MAX),
        options.limit(f64::NAN),
        options.precision(0),
    ] {
        assert_refused(Bootstrapper::new(bad), "a bootstrapper has");
    }
}

#[test]
fn a_ciphertext_that_could_come_out_wrong_is_refused() {
    let f = Fixture::small(256, Options::new(2));
    let x = f.encrypt(&[0.5]);
    let bootstrap = |input| f.bootstrapper.bootstrap(&input, &f.keys);
    assert_refused(bootstrap(x.clone().unchecked()), "unchecked");
    assert_refused(
        bootstrap(x.at_level(0).unwrap().into_owned()),
        "out of levels",
    );
    assert_refused(
        bootstrap(x.clone().with_facts_unchecked(2.0, 0.0).unwrap()),
        "out of room",
    );
    assert_refused(bootstrap(x.multiply(&x).unwrap()), "relinearise");

    let other_secret = Fixture::new(f.bootstrapper.clone());
    assert_refused(f.bootstrapper.bootstrap(&x, &other_secret.keys), "key");
    let other_options = Fixture::small(256, Options::new(1));
    assert_refused(
        f.bootstrapper.bootstrap(&x, &other_options.keys),
        "another bootstrapper",
    );
}
