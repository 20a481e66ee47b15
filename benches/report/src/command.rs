//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::suite::Suite;
use crate::suites::SUITES;

/// Times cipherblas on this machine, and checks every decrypted answer.
#[derive(Debug, Parser)]
#[command(name = "cipherblas-bench")]
pub struct Options {
    /// The suites to run. By default, all of the set.
    pub(crate) suites: Vec<String>,
    /// Add the papers' sizes, as far as they fit in memory.
    #[arg(long)]
    pub(crate) full: bool,
    /// The memory to plan for, such as 3GB. By default, what is free.
    #[arg(long, value_parser = |text: &str| parse_size::parse_size(text))]
    pub(crate) memory: Option<u64>,
    /// Race the peers that `benches/scoreboard` installed in this folder, and rewrite the docs.
    #[arg(long, value_name = "FOLDER", hide = true)]
    pub(crate) scoreboard: Option<PathBuf>,
    /// Answer the question in this folder, and print the peak memory. The suite `kept` starts a process for that.
    #[arg(long, value_name = "FOLDER", hide = true)]
    pub(crate) question: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// Reads the arguments, of which the first is the program's name.
    ///
    /// # Errors
    ///
    /// It fails on wrong usage, and on a request for help. The error holds the text to show.
    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        Self::read_among(SUITES, arguments.into_iter().collect())
    }

    fn read_among(suites: &[Suite], arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        let names = suites
            .iter()
            .map(|suite| PossibleValue::new(suite.name).help(suite.title));
        let names = PossibleValuesParser::new(names);
        let command = Self::command().mut_arg("suites", |argument| argument.value_parser(names));
        Self::from_arg_matches(&command.try_get_matches_from(arguments)?)
    }

    fn is_default(&self) -> bool {
        self.suites.is_empty()
            && !self.full
            && self.memory.is_none()
            && self.scoreboard.is_none()
            && self.question.is_none()
    }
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
    pub fn new(arguments: impl IntoIterator<Item = OsString>) -> Self {
        Self::among(SUITES, arguments.into_iter().collect())
    }

    fn among(suites: &[Suite], arguments: Vec<OsString>) -> Self {
        let smoke_run = !arguments.iter().any(|argument| argument == "--bench");
        let options = Options::read_among(suites, arguments);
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
            let line = format!("bench {arguments}");
            let words = line.split_whitespace().map(OsString::from).collect();
            let request = Request::among(&["layer", "slots"].map(Suite::idle), words);
            assert_eq!(
                request.report.is_some(),
                report,
                "the report, for `{arguments}`"
            );
            assert_eq!(request.criterion, criterion, "criterion, for `{arguments}`");
        }
    }
}
