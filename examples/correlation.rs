//! Three sites pool their patients into one correlation matrix, and none shows its rows.
//!
//! An analyst holds the secret key. Each site encrypts its part under the analyst's public key, and
//! a server adds up the covariances. The analyst decrypts those and nothing else, provided that the
//! server does not hand over the sites' ciphertexts.
//!
//! The columns differ in size by a factor of 100,000, so each gets a limit of its own. The data has
//! its credit in `data/README.md`.

mod tables;

use cipherblas::ndarray::{Array2, Axis, s};
use cipherblas::{Client, Encryptor, Job, Operand, Server};

fn correlations(covariances: &Array2<f64>) -> Array2<f64> {
    let deviations = covariances.diag().sqrt();
    covariances / &deviations / deviations.view().insert_axis(Axis(1))
}

fn main() -> anyhow::Result<()> {
    let table = tables::parse(include_str!("data/cancer.csv"), true)?;
    let sites = [
        ("a", s![..200, ..]),
        ("b", s![200..380, ..]),
        ("c", s![380.., ..]),
    ];
    let sites = sites.map(|(name, rows)| (name, table.slice(rows)));

    // The limits are public. A real study would take them from the ranges of its instruments.
    let limits = table.fold_axis(Axis(0), 0.0, |most: &f64, value| most.max(value.abs()));
    let totals = "(sum(a, 0, keepdims=True) + sum(b, 0, keepdims=True) + sum(c, 0, keepdims=True))";
    let formula = format!(
        "a.T @ a + b.T @ b + c.T @ c - {totals}.T @ {totals} / {}",
        table.nrows()
    );
    let job = sites.iter().fold(Job::new(formula)?, |job, (name, part)| {
        job.encrypted(
            name,
            Operand::real(part.shape(), 0.0..=5000.0).column_limits(limits.clone()),
        )
    });
    let plan = job.public_encryption().relative_tolerance(1e-6).plan()?;
    println!("{plan}");

    let analyst = Client::generate(&plan)?;
    let mut parts = Vec::new();
    for (name, part) in &sites {
        parts.push(Encryptor::new(&plan, analyst.public_keys())?.encrypt(name, part)?);
    }
    let reply = Server::builder(&plan)
        .prepare()?
        .eval(analyst.public_keys(), &parts)?;
    let got = correlations(&analyst.decrypt(&reply)?);

    let centred = &table - table.mean_axis(Axis(0)).expect("there are rows");
    let errors = (&got - correlations(&centred.t().dot(&centred))).abs();
    let largest = errors.fold(0.0, |most, error| error.max(most));
    println!(
        "Radius and perimeter correlate at {:.4}. The largest error is {largest:.1e}.",
        got[[0, 2]]
    );
    assert!(errors.iter().all(|&error| error < 1e-3));
    Ok(())
}

#[test]
fn the_correlations_match_the_plain_ones() -> anyhow::Result<()> {
    main()
}
