//! Three hospitals upload their patients once, and an analyst asks questions that nobody had planned for.
//!
//! The analyst holds the secret key. The hospitals encrypt under its public key, and the server keeps their tables. Each
//! question needs only a new plan and new public keys. The analyst learns the answers and nothing else, provided that the
//! server does not hand over the tables.
//!
//! The data has its credit in `data/README.md`.

mod tables;

use anyhow::Result;
use cipherblas::ndarray::{Array1, ArrayD, ArrayRef, Axis, Dimension, s};
use cipherblas::{Client, Encryptor, Job, Kept, Operand, Server};

/// Plays both sides of one question about the kept `patients`. The server may have a `model` of its own.
fn ask(
    analyst: &Client,
    patients: &Kept,
    formula: &str,
    model: Option<&Array1<f64>>,
) -> Result<ArrayD<f64>> {
    // The plan is made from what the kept table says about itself.
    let mut job = Job::new(formula)?.encrypted("x", Operand::kept(patients)?);
    if let Some(w) = model {
        job = job.plain("w", Operand::like(w));
    }
    let plan = job.plan()?;

    // The analyst makes the public keys that this plan needs, from the same secret.
    let analyst = analyst.reuse(&plan)?;

    // The server reads the table a block of rows at a time.
    let mut server = Server::builder(&plan);
    if let Some(w) = model {
        server = server.plain("w", w)?;
    }
    let replies = server
        .prepare()?
        .answer(analyst.public_keys(), &[("x", patients)])?;
    Ok(analyst.decrypt_all(&replies)?.remove(0).into_array()?)
}

/// Checks each entry to a thousandth of its `size`.
fn check<D: Dimension>(
    question: &str,
    got: ArrayD<f64>,
    want: &ArrayRef<f64, D>,
    size: &ArrayRef<f64, D>,
) {
    let errors = (got - want.view().into_dyn()).abs() / size.view().into_dyn();
    let largest = errors.fold(0.0, |most, error| error.max(most));
    println!("{question}: the largest relative error is {largest:.1e}.");
    assert!(errors.iter().all(|&error| error < 1e-3));
}

fn main() -> Result<()> {
    let table = tables::parse(include_str!("data/cancer.csv"), true)?;
    let table = table.slice(s![.., ..10]);

    // The limits are public. A real study would take them from the ranges of its instruments.
    let limits = table.fold_axis(Axis(0), 0.0, |most: &f64, value| most.max(value.abs()));
    let columns = Operand::real([200, 10], 0.0..=5000.0).column_limits(limits.clone());
    let storing = Job::new("x")?
        .encrypted("x", columns)
        .public_encryption()
        .keep(1)
        .plan()?;
    let analyst = Client::generate(&storing)?;

    // Each hospital uploads its own rows, however many it has.
    let hospital = Encryptor::new(&storing, analyst.public_keys())?;
    let mut uploads = Vec::new();
    for rows in [s![..200, ..], s![200..350, ..], s![350..500, ..]] {
        uploads.push(hospital.keep("x", &table.slice(rows))?);
    }

    // A month later, the second has new patients.
    uploads.push(hospital.keep("x", &table.slice(s![500.., ..]))?);
    let patients = Kept::join(&uploads)?;
    println!("The server keeps:\n{patients}");

    let means = table.mean_axis(Axis(0)).expect("there are rows");
    check(
        "The means",
        ask(&analyst, &patients, "mean(x, 0)", None)?,
        &means,
        &means,
    );

    let centred = &table - &means;
    let covariances = centred.t().dot(&centred) / (table.nrows() - 1) as f64;
    let deviations = covariances.diag().sqrt();
    let sizes = &deviations * &deviations.view().insert_axis(Axis(1));
    check(
        "The covariances",
        ask(&analyst, &patients, "cov(x, rowvar=False)", None)?,
        &covariances,
        &sizes,
    );

    let model = limits.recip();
    let scores = table.dot(&model);
    check(
        "A score for each patient",
        ask(&analyst, &patients, "x @ w", Some(&model))?,
        &scores,
        &scores,
    );
    Ok(())
}

#[test]
fn the_answers_match_the_plain_ones() -> Result<()> {
    main()
}
