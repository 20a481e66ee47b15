//! A small device has one row of readings classified, exactly, by a server that cannot read them.
//!
//! The job runs under the default plan and under `Scheme::Ristretto`, to compare what the device
//! must store and send. Ristretto takes 64 bytes for each value, so its keys and replies are tiny
//! and its requests are not. It is not post-quantum, which is why it must be named.
//!
//! The readings and the weights are seeded random numbers.

use cipherblas::ndarray::{Array1, Array2};
use cipherblas::{Ciphertext, Client, Job, Operand, Plan, PublicKeys, Result, Scheme, Server};

const FEATURES: usize = 561;
const CLASSES: usize = 6;

fn bytes(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(bytes)
}

/// Plays both sides, with only bytes between them, and prints how many.
fn classify(plan: &Plan, server: &Server, readings: &Array1<i8>) -> Result<Array1<i64>> {
    // On the device. The keys are made and sent once.
    let device = Client::generate(plan)?;
    let secret = bytes(|to| device.write_secret_key(to))?;
    let keys = bytes(|to| device.public_keys().write_to(to))?;
    let request = bytes(|to| device.encrypt("x", readings)?.write_to(to))?;

    // On the server.
    let public_keys = PublicKeys::read_from(plan, &keys[..])?;
    let x = Ciphertext::read_from(plan, &request[..])?;
    let reply = bytes(|to| server.eval(&public_keys, [&x])?.write_to(to))?;

    let [secret, keys, request, sent] = [&secret, &keys, &request, &reply].map(Vec::len);
    println!(
        "{:<10}{secret:>12}{keys:>13}{request:>9}{sent:>7}",
        plan.scheme().to_string()
    );

    // On the device again.
    device.decrypt(&Ciphertext::read_from(plan, &reply[..])?)
}

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let w = Array2::from_shape_simple_fn((FEATURES, CLASSES), || rng.i8(..));
    let b = Array1::from_shape_simple_fn(CLASSES, || rng.i16(..));
    let readings = Array1::from_shape_simple_fn(FEATURES, || rng.i8(..));
    let expected = readings.mapv(i64::from).dot(&w.mapv(i64::from)) + b.mapv(i64::from);

    // All operands are integers, so the result is exact without asking.
    let job = Job::new("x @ w + b")?
        .encrypted("x", Operand::integer([FEATURES], -128..=127))
        .plain("w", Operand::like(&w))
        .plain("b", Operand::like(&b));

    println!("Bytes for {FEATURES} readings and {CLASSES} classes:");
    println!("scheme      secret key  public keys  request  reply");
    for plan in [job.plan()?, job.scheme(Scheme::Ristretto).plan()?] {
        let server = Server::builder(&plan)
            .plain("w", &w)?
            .plain("b", &b)?
            .prepare()?;
        assert_eq!(classify(&plan, &server, &readings)?, expected);
    }
    println!("Both give exactly the plain scores, {expected}.");
    Ok(())
}

#[test]
fn both_schemes_give_the_plain_scores() -> Result<()> {
    main()
}
