//! The command line, and the run of the suites that it names.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::bench::Bench;
use crate::machine::{self, Machine};
use crate::report::{Section, page, units};
use crate::suites::{SUITES, Set};
use crate::{data, on_threads, raspberry};

/// Times cipherblas on this machine, and checks every decrypted answer.
#[derive(Debug, Parser)]
#[command(name = "cipherblas-bench")]
struct Options {
    /// The suites to run. By default, all of the set.
    #[arg(value_parser = suite_names())]
    suites: Vec<String>,
    /// Add the papers' sizes, as far as they fit in memory.
    #[arg(long)]
    full: bool,
    /// The memory to plan for, such as 3GB. By default, what is free.
    #[arg(long, value_parser = |text: &str| parse_size::parse_size(text))]
    memory: Option<u64>,
    /// Race the peers that `benches/scoreboard` installed in this folder, and rewrite the docs.
    #[arg(long, value_name = "FOLDER", hide = true)]
    scoreboard: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn suite_names() -> PossibleValuesParser {
    SUITES
        .iter()
        .map(|suite| PossibleValue::new(suite.name).help(suite.title))
        .collect::<Vec<_>>()
        .into()
}

/// Runs what the command line asks for.
pub fn run() -> Result<()> {
    let (options, machine, start) = (Options::parse(), Machine::find(), Instant::now());
    let set = match options.scoreboard {
        Some(_) => Set::Scoreboard,
        None if options.full => Set::Full,
        None => Set::Default,
    };
    let setting = format!("{machine}\n{}", data::describe());
    println!("{setting}\nTimes are for one thread, unless a table says otherwise.");
    print_health();

    let named = |name| options.suites.iter().any(|chosen| chosen == name);
    let mut missed = 0;
    for suite in SUITES {
        if !(named(suite.name) || options.suites.is_empty() && suite.from <= set) {
            continue;
        }
        println!("\n## {} (`{}`)\n\n{}", suite.title, suite.name, suite.about);
        let mut bench = Bench {
            set,
            peers: options.scoreboard.clone(),
            memory: options.memory.unwrap_or(machine.free_bytes),
            report: Section::new(&setting),
        };
        on_threads(1, || (suite.run)(&mut bench))
            .with_context(|| format!("in `{}`", suite.name))?;
        missed += bench.report.print_targets();
        print_health();
        if let Some(folder) = &options.scoreboard {
            page::keep(folder, suite.name, &bench.report)?;
        }
    }

    let peak = machine::peak_bytes().map(|bytes| format!(", and at most {}", units::bytes(bytes)));
    let seconds = start.elapsed().as_secs();
    println!("\nIt took {seconds} s{}. Targets missed: {missed}.", peak.unwrap_or_default());
    options.scoreboard.map_or(Ok(()), |folder| page::write(&folder, &setting))
}

fn print_health() {
    if let Some(health) = raspberry::health() {
        println!("\n{health}");
    }
}
