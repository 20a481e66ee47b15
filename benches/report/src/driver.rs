//! The run of the suites that a command line names.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::bench::{Bench, Set};
use crate::command::Options;
use crate::machine::{self, Machine};
use crate::report::{Section, units};
use crate::suites::{SUITES, kept};
use crate::timing::on_threads;
use crate::{data, page, raspberry};

/// Runs the suites that `options` names, and prints the report.
pub fn run(options: Options) -> Result<()> {
    if let Some(folder) = &options.question {
        return on_threads(1, || kept::answer_in(folder));
    }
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
        missed += bench.report.finish();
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
        .map_or(Ok(()), |folder| page::write(&folder, &setting, SUITES))
}

fn print_health() {
    if let Some(health) = raspberry::health() {
        println!("\n{health}");
    }
}
