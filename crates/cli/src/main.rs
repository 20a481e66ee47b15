//! The `cipherblas` program: arguments, tables and files around the library of the same name.

mod args;
mod commands;
mod console;
mod files;
mod memory;
mod operands;
mod output;
mod spec;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::json;

use args::{Args, Command};
use console::{Report, Warnings};

fn main() -> ExitCode {
    // Wrong usage ends here, with status 2.
    let args = Args::parse();
    // Data on standard output must stand alone there, or the next program could not read it.
    let is_stdout_taken = args.outputs().into_iter().any(|path| {
        output::is_stdout(path)
            || args::split_output(path).is_some_and(|(_, file)| output::is_stdout(file))
    });
    let print = |report: Report| {
        if is_stdout_taken {
            console::note(report.shown(args.json));
            return Ok(());
        }
        report.print(args.json)
    };
    match execute(&args).and_then(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error:#}"));
            if args.json {
                let report = Report {
                    text: String::new(),
                    json: json!({ "error": format!("{error:#}") }),
                };
                // The cause is already on standard error, should this fail too.
                print(report).ok();
            }
            ExitCode::FAILURE
        }
    }
}

fn execute(args: &Args) -> Result<Report> {
    let threads = args.threads.map_or(0, usize::from);
    let limits = args.limits();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?;
    let mut warnings = Warnings::default();
    let mut report = pool.install(|| match &args.command {
        Command::Run(args) => commands::run(args, limits, &mut warnings),
        Command::Plan(args) => commands::plan(args, limits, &mut warnings),
        Command::Keygen(args) => commands::keygen(args, limits),
        Command::Encrypt(args) => commands::encrypt(args, limits, &mut warnings),
        Command::Prepare(args) => commands::prepare(args, limits),
        Command::Eval(args) => commands::eval(args, limits),
        Command::Decrypt(args) => commands::decrypt(args, limits, &mut warnings),
        Command::Serve(args) => commands::serve(args, limits, &mut warnings),
        Command::Ask(args) => commands::ask(args, limits, &mut warnings),
        Command::Inspect { file } => commands::inspect(file, limits),
        Command::Demo => commands::demo(&mut warnings),
    })?;
    report.json["warnings"] = warnings.json();
    Ok(report)
}
