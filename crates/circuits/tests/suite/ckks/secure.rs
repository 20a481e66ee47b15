//! Bootstraps at 128-bit security. They take a minute and 5 GB, so they run before a release.

use cipherblas_circuits::ckks::{Bootstrapper, Options};
use cipherblas_rlwe::Security;

use super::fixture::Fixture;

#[test]
#[ignore = "secure parameters"]
fn every_slot_of_the_secure_ring_has_sixteen_bits() {
    let f = Fixture::new(Bootstrapper::new(Options::new(11)).unwrap());
    assert!(f.bootstrapper.engine().params().security() >= Some(Security::Bits128));
    assert!(f.check_hard_cases(1.0) <= 0.5f64.powi(16));
}
