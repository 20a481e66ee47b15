use anyhow::Result;
use cipherblas::ndarray::Array2;
use cipherblas_circuits::ckks::{Bootstrapper, Options};
use cipherblas_rlwe::slots::SecretKey;
use cipherblas_rlwe::{Entropy, Progress, Security};

use crate::bench::{Bench, Set, Side};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::{Race, units};
use crate::suite::Suite;
use crate::timing::{Run, largest_error, timed};
use crate::{data, machine};

pub const SUITE: Suite = Suite {
    name: "bootstrapping",
    title: "Bootstrapping",
    about: "\
One CKKS bootstrap of 65,536 reals in ±1, as two ciphertexts of 32,768. Each side takes gigabytes, so they run one after the
other, and each has one run that is not timed. *Bits left* are those of the levels that a bootstrap gives. Poulpy's presets
leave more of those, so it has a race of its own. *Prepare* makes the keys and encodes the Fourier transforms.",
    from: Set::Scoreboard,
    run,
};

const SLOTS: usize = 32768;
/// The peers promise nothing, and OpenFHE errs by up to about this.
const PEERS_TOLERANCE: f64 = 0.05;

/// Another library, with the memory that it takes.
struct Rival {
    script: &'static str,
    arguments: &'static [&'static str],
    gigabytes: f64,
    /// Whether it reads our values.
    takes_operand: bool,
}

const LATTIGO: Rival = Rival {
    script: "lattigo",
    arguments: &[
        "bootstrap",
        "16",
        "[55,40,40,40,40,40,40,40,40,40,40]",
        "[61,61,61,61,61]",
    ],
    gigabytes: 20.0,
    takes_operand: true,
};
const OPENFHE: Rival = Rival {
    script: "openfhe_bootstrap.py",
    arguments: &["8", "50", "51", "3"],
    gigabytes: 20.0,
    takes_operand: true,
};
const POULPY: Rival = Rival {
    script: "poulpy",
    arguments: &[],
    gigabytes: 22.0,
    takes_operand: false,
};

/// Our side of a race.
struct Outcome {
    run: Run,
    bits_left: f64,
    promised_bits: f64,
    peak_bytes: Option<u64>,
}

/// The median of a side's runs after its first, in which its memory is mapped.
fn warm(bench: &Bench, tolerance: f64, mut side: Side) -> Result<Run> {
    side.run_once()?;
    Ok(bench.measure(tolerance, &mut [side])?[0])
}

/// Times a bootstrap of the two rows of `values`, which leaves this many `levels`.
fn ours(bench: &mut Bench, levels: usize, values: &Array2<f64>) -> Result<Outcome> {
    let has_peak = machine::restart_peak();
    let bootstrapper = Bootstrapper::new(Options::new(levels))?;
    let engine = bootstrapper.engine();
    let mut entropy = Entropy::from_os()?;
    let key = SecretKey::generate(engine, &mut entropy);
    let (keys, preparing) = timed(|| {
        bootstrapper.prepare();
        bootstrapper.keys(&key, &mut entropy, &Progress::new())
    })?;
    let mut lowest = |row: usize| {
        let fresh = key.encrypt(&engine.encode(&values.row(row).to_vec())?, &mut entropy)?;
        anyhow::Ok(fresh.at_level(fresh.level() - levels)?.into_owned())
    };
    let inputs = [lowest(0)?, lowest(1)?];
    let side = Side::ours(|| {
        let (results, seconds) = timed(|| bootstrapper.bootstrap_reals(inputs.each_ref(), &keys))?;
        let mut got = Vec::new();
        for result in &results {
            got.extend(key.decrypt_private(result)?.decode::<f64>()?);
        }
        Ok(Run {
            seconds,
            error: largest_error(&got, values),
            keys: bootstrapper.key_bytes(),
            traffic: 0,
            security: Some(Security::Bits128.bits()),
        })
    });
    let chain = engine.params().chain();
    let outcome = Outcome {
        run: warm(bench, bootstrapper.error_bound(), side)?,
        bits_left: chain
            .iter()
            .rev()
            .take(levels)
            .map(|&prime| (prime as f64).log2())
            .sum(),
        promised_bits: -bootstrapper.error_bound().log2(),
        peak_bytes: machine::peak_bytes().filter(|_| has_peak),
    };
    bench.report.row(
        &[
            "Levels",
            "Bits left",
            "Promised bits",
            "Measured bits",
            "Keys",
            "Prepare",
            "Bootstrap",
            "Peak memory",
        ],
        [
            levels.to_string(),
            units::number(outcome.bits_left),
            units::number(outcome.promised_bits),
            units::number(-outcome.run.error.log2()),
            units::bytes(outcome.run.keys),
            units::seconds(preparing),
            units::seconds(outcome.run.seconds),
            outcome.peak_bytes.map(units::bytes).unwrap_or_default(),
        ],
    );
    Ok(outcome)
}

/// Times these `rivals` on the `values`, and reports them beside our `outcome`.
fn race(
    bench: &mut Bench,
    outcome: &Outcome,
    rivals: &[Rival],
    values: &Array2<f64>,
) -> Result<Race> {
    let mut entries = vec![("cipherblas".into(), outcome.run)];
    for rival in rivals {
        if bench.peers.is_none() || !bench.fits(rival.script, rival.gigabytes) {
            continue;
        }
        let operands = Vec::from_iter(rival.takes_operand.then_some(values));
        if let Some(side) = bench.rival(rival.script, rival.arguments, &operands)? {
            entries.push((side.name.clone(), warm(bench, PEERS_TOLERANCE, side)?));
        }
    }
    let job = format!(
        "A bootstrap of 65,536 reals, with {:.0} bits left",
        outcome.bits_left
    );
    let race = Race { job, entries };
    bench.report.race(&race);
    Ok(race)
}

fn run(bench: &mut Bench) -> Result<()> {
    if !bench.fits("a bootstrap", 7.0) {
        return Ok(());
    }
    let values = data::reals(1, [2, SLOTS], 1.0);
    let outcome = ours(bench, 11, &values)?;
    let usual = race(bench, &outcome, &[LATTIGO, OPENFHE], &values)?;
    let deeper = ours(bench, 14, &values)?;
    let deeper = race(bench, &deeper, &[POULPY], &values)?;

    let report = &mut bench.report;
    let leads = [
        (&usual, "Lattigo", 3.0),
        (&usual, "OpenFHE", 1.0),
        (&deeper, "Poulpy", 1.0),
    ];
    for (race, peer, lead) in leads {
        report.target(
            &format!("A bootstrap, faster than {peer}"),
            race.lead_over(peer),
            AtLeast(lead),
            units::times,
        );
    }
    report.target(
        "A bootstrap, the bits that it leaves",
        outcome.bits_left,
        AtLeast(400.0),
        units::number,
    );
    report.target(
        "A bootstrap, its promised bits",
        outcome.promised_bits,
        AtLeast(16.0),
        units::number,
    );
    report.target(
        "A bootstrap, its keys",
        outcome.run.keys as f64,
        AtMost(1.5e9),
        units::size,
    );
    let peak = outcome.peak_bytes.map(|bytes| bytes as f64);
    report.target(
        "A bootstrap, its peak memory",
        peak,
        AtMost(6e9),
        units::size,
    );
    Ok(())
}
