//! Bootstraps at 128-bit security. They take minutes and gigabytes, so they run before a release.

use cipherblas_circuits::exact::{Extraction, Settings};
use cipherblas_rlwe::Security;

use super::fixture::Fixture;

fn fixture(settings: Settings, plain_modulus: u64) -> Fixture {
    let engine = settings.engine(plain_modulus, 2).unwrap();
    assert!(engine.params().security() >= Some(Security::Bits128));
    let f = Fixture::new(engine, &settings, 1);
    assert!(f.bootstrapper.products() >= 2);
    assert!(f.bootstrapper.failure_probability() < 2f64.powi(-40));
    f
}

#[test]
#[ignore = "secure parameters"]
fn ten_thin_bootstraps_with_products_between_them_leave_every_slot_exact() {
    fixture(Settings::thin(), 5119).check_thin(10);
}

#[test]
#[ignore = "secure parameters"]
fn thin_bootstraps_modulo_a_prime_power_leave_every_slot_exact() {
    fixture(Settings::thin(), 257 * 257).check_thin(2);
}

#[test]
#[ignore = "secure parameters"]
fn a_packed_bootstrap_leaves_every_coefficient_exact() {
    fixture(Settings::packed(), 5119).check_packed(1);
}

#[test]
#[ignore = "secure parameters"]
fn both_published_methods_of_extraction_leave_every_slot_exact() {
    for method in [Extraction::Lifting, Extraction::LowestDigit] {
        fixture(Settings::thin().extraction(method), 17).check_thin(2);
    }
}
