//! The command line, and the run of the suites that it names.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::error::ErrorKind;

use crate::bench::Bench;
use crate::machine::{self, Machine};
use crate::report::{Section, page, units};
use crate::suites::{SUITES, Set};
use crate::{data, on_threads, raspberry};

/// Times cipherblas on this machine, and checks every decrypted answer.
#[derive(Debug, Parser)]
#[command(name = "cipherblas-bench")]
pub struct Options {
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
    /// `cargo bench` passes this.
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

/// Who answers a command line from Cargo.
///
/// Cargo gives the same arguments to the report and to criterion's suites. Neither knows the
/// other's options, so each first asks whether the arguments are meant for it.
#[derive(Debug)]
pub struct Request {
    /// The report's options, or why they were not accepted, if the report is wanted.
    pub report: Option<Result<Options, clap::Error>>,
    /// Whether criterion's suites are wanted.
    pub criterion: bool,
    /// Whether this is `cargo test`, under which each of criterion's benchmarks runs once, untimed.
    pub smoke_run: bool,
}

impl Request {
    /// Reads the arguments, of which the first is the program's name.
    pub fn new(arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let arguments = Vec::from_iter(arguments.into_iter().map(Into::into));
        let smoke_run = !arguments.iter().any(|argument| argument == "--bench");
        let options = Options::try_parse_from(arguments);
        let fault = options.as_ref().err().map(clap::Error::kind);
        // An option that is not ours, or a word that names no suite and so is a filter.
        let foreign = matches!(
            fault,
            Some(ErrorKind::UnknownArgument | ErrorKind::InvalidValue)
        );
        if smoke_run || foreign {
            return Self {
                report: None,
                criterion: true,
                smoke_run,
            };
        }
        let criterion = fault == Some(ErrorKind::DisplayHelp)
            || options.as_ref().is_ok_and(Options::is_default);
        Self {
            report: Some(options),
            criterion,
            smoke_run,
        }
    }
}

impl Options {
    fn is_default(&self) -> bool {
        self.suites.is_empty() && !self.full && self.memory.is_none() && self.scoreboard.is_none()
    }
}

/// Runs the suites that `options` names, and prints the report.
pub fn run(options: Options) -> Result<()> {
    let machine = Machine::find();
    let start = Instant::now();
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
    println!(
        "\nIt took {seconds} s{}. Targets missed: {missed}.",
        peak.unwrap_or_default()
    );
    options
        .scoreboard
        .map_or(Ok(()), |folder| page::write(&folder, &setting))
}

fn print_health() {
    if let Some(health) = raspberry::health() {
        println!("\n{health}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_reach_those_who_know_them() {
        for (arguments, report, criterion) in [
            ("--bench", true, true),
            ("--help --bench", true, true),
            ("--full --memory 3GB --bench", true, false),
            ("--memory plenty --bench", true, false),
            ("layer slots --bench", true, false),
            ("--scoreboard peers --bench", true, false),
            ("--save-baseline layer --bench", false, true),
            ("--noplot --bench", false, true),
            ("NTT --bench", false, true),
            ("--test --bench", false, true),
            ("--list --format terse", false, true),
            ("layer", false, true),
            ("", false, true),
        ] {
            let request = Request::new(format!("bench {arguments}").split_whitespace());
            assert_eq!(
                request.report.is_some(),
                report,
                "the report, for `{arguments}`"
            );
            assert_eq!(request.criterion, criterion, "criterion, for `{arguments}`");
        }
    }
}
