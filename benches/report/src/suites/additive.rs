use anyhow::Result;
use cipherblas_ahe::Scheme;
use cipherblas_ahe_matmul::{Algorithm, Schedule};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::{EntryBits, SquareProduct, Task};
use crate::report::Goal::AtLeast;
use crate::report::Heading;
use crate::report::units::{seconds, times};
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "additive",
    title: "Additive schemes",
    about: "\
A square plain matrix times an encrypted one, exactly, with entries of 8 bits. Ristretto's race
counts the product and our re-randomisation, which HEU does not do. Paillier's counts encryption,
the product and decryption.",
    from: Set::Default,
    run,
};

const HEADING: Heading = &["The product alone", "Time"];

fn run(bench: &mut Bench) -> Result<()> {
    let large = bench.takes_large("the targets' sizes", 0.3);
    ristretto(bench, if large { 256 } else { 128 })?;
    paillier(bench, if large { 64 } else { 16 })?;
    if large { p256(bench) } else { Ok(()) }
}

fn ristretto(bench: &mut Bench, size: usize) -> Result<()> {
    let job = SquareProduct::new(Scheme::Ristretto, size, EntryBits::BYTES)?;
    let weights = job.weights(Algorithm::Cheapest)?;
    let heu = bench.rival("heu_product.py", &["elgamal"], &job.factors.each_ref())?;
    let ours = Side::ours(|| job.run(&weights, true));
    let race = bench.race(&format!("EC-ElGamal, {size}³"), 0.0, ours, heu)?;
    let alone = bench.measure(0.0, &mut [Side::ours(|| job.run(&weights, false))])?[0].seconds;
    let lead = race.lead_over("HEU");
    let report = &mut bench.report;
    report.row(
        HEADING,
        [
            format!("Ristretto, {size}³, the cheapest schedule"),
            seconds(alone),
        ],
    );
    report.target(
        "Ristretto, 256³: faster than HEU",
        lead,
        AtLeast(10.0),
        times,
    );
    let lead = lead.map(|lead| lead * race.ours().seconds / alone);
    report.target(
        "Ristretto, 256³, the product alone: faster than HEU",
        lead,
        AtLeast(30.0),
        times,
    );
    Ok(())
}

fn paillier(bench: &mut Bench, size: usize) -> Result<()> {
    let factors = [1, 2].map(|seed| data::unsigned(seed, [size; 2], 8));
    let task = Task::product([factors[1].t().to_owned(), factors[0].t().to_owned()]);
    let workload = task.planned(|job| job.exact().scheme(cipherblas::Scheme::Paillier))?;
    let peers = [
        bench.rival("heu_product.py", &["paillier"], &factors.each_ref())?,
        bench.rival("phe_product.py", &[], &factors.each_ref())?,
    ];
    let name = if cfg!(feature = "gmp") {
        "cipherblas with `gmp`"
    } else {
        "cipherblas"
    };
    let ours = Side::new(name, || workload.run_counting(|stages| stages.total()));
    let race = bench.race(
        &format!("Paillier, {size}³, all stages"),
        0.0,
        ours,
        peers.into_iter().flatten(),
    )?;
    bench.report.target(
        "Paillier, 64³: faster than either peer",
        race.lead_over(""),
        AtLeast(10.0),
        times,
    );
    Ok(())
}

fn p256(bench: &mut Bench) -> Result<()> {
    let job = SquareProduct::new(Scheme::P256, 128, EntryBits::BYTES)?;
    let algorithms = [
        ("Cussen", Algorithm::Scheduled(Schedule::Cussen), None),
        ("schoolbook", Algorithm::Schoolbook(0..=255), Some(10.0)),
        ("Strassen", Algorithm::Strassen(1), Some(5.0)),
        ("the cheapest schedule", Algorithm::Cheapest, None),
    ];
    let mut sides = Vec::new();
    for (_, algorithm, _) in &algorithms {
        let job = &job;
        let weights = job.weights(algorithm.clone())?;
        sides.push(Side::ours(move || job.run(&weights, false)));
    }
    let runs = bench.measure(0.0, &mut sides)?;
    for ((name, _, target), run) in algorithms.iter().zip(&runs) {
        bench.report.row(
            HEADING,
            [format!("P-256, 128³, {name}"), seconds(run.seconds)],
        );
        if let Some(target) = target {
            let figure = format!("P-256, 128³: Cussen faster than our {name}");
            bench.report.target(
                &figure,
                run.seconds / runs[0].seconds,
                AtLeast(*target),
                times,
            );
        }
    }
    Ok(())
}
