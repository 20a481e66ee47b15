//! Bootstrappers and their keys in files.

use std::fs::File;

use cipherblas_circuits::ckks::{BootstrapKeys, Bootstrapper, Options};
use cipherblas_rlwe::Result;
use cipherblas_rlwe::slots::SecretKey;
use num_complex::Complex64;

use super::fixture::{Fixture, reals};

/// A small bootstrapper, a secret and its bootstrapping keys, in format version 2.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v2/ckks-keys");

#[test]
fn stored_keys_give_the_same_values_and_damage_is_refused() {
    let f = Fixture::small(256, Options::new(1));
    let mut file = Vec::new();
    f.keys.write_to(&mut file).unwrap();
    assert!(file.len().abs_diff(f.bootstrapper.key_bytes() as usize) < 2000);
    let loaded = BootstrapKeys::read_from(&f.bootstrapper, &file[..]).unwrap();
    let x = f.encrypt(&reals(f.slots(), 1));
    let [before, after] =
        [&f.keys, &loaded].map(|keys| f.decrypt(&f.bootstrapper.bootstrap(&x, keys).unwrap()));
    assert_eq!(before, after);

    let other = Bootstrapper::insecure(256, Options::new(2)).unwrap();
    assert!(BootstrapKeys::read_from(&other, &file[..]).is_err());
    assert!(BootstrapKeys::read_from(&f.bootstrapper, &file[..file.len() - 1]).is_err());
    let middle = file.len() / 2;
    file[middle] ^= 1;
    assert!(BootstrapKeys::read_from(&f.bootstrapper, &file[..]).is_err());
}

#[test]
fn a_stored_bootstrapper_opens_only_if_it_is_secure() {
    // It was made for ten levels at 17 bits.
    let stored = include_bytes!("../../stored/v2/bootstrapper");
    let loaded = Bootstrapper::read_from(&stored[..]).unwrap();
    assert!(loaded.error_bound() <= 0.5f64.powi(17));
    let mut file = Vec::new();
    loaded.write_to(&mut file).unwrap();
    assert_eq!(
        Bootstrapper::read_from(&file[..]).unwrap().error_bound(),
        loaded.error_bound()
    );

    file.clear();
    Bootstrapper::insecure(256, Options::new(1))
        .unwrap()
        .write_to(&mut file)
        .unwrap();
    assert!(Bootstrapper::read_from(&file[..]).is_err());
}

#[test]
fn keys_of_version_2_still_bootstrap() -> Result<()> {
    let file = File::open(STORED)?;
    let bootstrapper = Bootstrapper::read_insecure(&file)?;
    let stored = Fixture {
        key: SecretKey::read_from(bootstrapper.engine(), &file)?,
        keys: BootstrapKeys::read_from(&bootstrapper, &file)?,
        bootstrapper,
    };
    let period = [Complex64::new(0.5, -0.25), Complex64::new(-1.0, 0.0)];
    stored.check(&period.repeat(stored.slots() / 2));
    Ok(())
}

#[test]
#[ignore = "it writes the files of a new format version"]
fn write_missing_files() -> Result<()> {
    let Ok(file) = File::create_new(STORED) else {
        return Ok(());
    };
    let f = Fixture::small(256, Options::new(1).slots(2));
    f.bootstrapper.write_to(&file)?;
    f.key.write_to(&file)?;
    f.keys.write_to(&file)
}
