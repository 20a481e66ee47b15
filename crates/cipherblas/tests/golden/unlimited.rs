//! Kept data of unlimited depth, in a ring that is too small to be secure. The file has a question, the secret key and the table.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, array};
use cipherblas::{Client, Job, Kept, Limits, Operand, Plan, Result, Server};

fn path(version: &str) -> PathBuf {
    [super::FOLDER, version, "kept", "unlimited"]
        .iter()
        .collect()
}

fn small_ring() -> Limits {
    let mut limits = Limits::default();
    limits.insecure_ring = Some((16384, 1500));
    limits
}

fn table() -> Array2<f64> {
    array![[0.5], [-0.75]]
}

fn weights() -> Array2<f64> {
    array![[0.75]]
}

fn write(version: &str) -> Result<()> {
    let storing = Job::within("x", small_ring())?.encrypted("x", Operand::real([2, 1], -1.0..=1.0));
    let owner = Client::generate(&storing.keep_unlimited().keep(1).plan()?)?;
    let kept = owner.keep("x", &table())?;
    let question =
        Job::within("tanh(x @ w) @ w", small_ring())?.encrypted("x", Operand::kept(&kept)?);
    let question = question
        .plain("w", Operand::like(&weights()))
        .tolerance(0.01)
        .plan()?;
    let file = File::create(path(version))?;
    question.write_to(&file)?;
    owner.write_secret_key(&file)?;
    kept.write_to(&file)
}

pub fn write_if_missing(version: &str) {
    if !path(version).exists() {
        write(version).unwrap();
    }
}

#[test]
fn a_stored_table_of_unlimited_depth_is_bootstrapped() -> Result<()> {
    let bytes = fs::read(path("v2"))?;
    let mut stream = &bytes[..];
    let question = Plan::read_within(&mut stream, small_ring())?;
    assert!(question.bootstraps() > 0);
    let storing = Plan::read_from_secret_key(stream, small_ring())?;
    let client = Client::read_secret_key(&storing, &mut stream)?.reuse(&question)?;
    let kept = Kept::read_from(stream)?;
    let w = weights();
    let server = Server::builder(&question).plain("w", &w)?.prepare()?;
    let replies = server.answer(client.public_keys(), &[("x", &kept)])?;
    let got: Array2<f64> = client.decrypt(&replies[0])?;
    let errors = got - table().dot(&w).mapv(f64::tanh).dot(&w);
    assert!(
        errors
            .iter()
            .all(|error| error.abs() <= question.error_bound())
    );
    Ok(())
}
