//! `run`, which takes a job from its tables to its checked result.

use std::iter::once;

use anyhow::Result;
use cipherblas::{Job, Limits, Operand};

use super::stages::{self, Operands};
use super::tables::Tables;
use super::trial::Trial;
use super::{columns, vectors};
use crate::args::{self, Named};
use crate::console::{Report, Warnings};
use crate::output::Output;
use crate::table::{Format, Table, with_array};

pub fn run(args: &args::Run, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let job = Job::within(&args.formula, limits)?;
    let given = args.encrypted.iter().chain(&args.plain);
    let inputs = Vec::from_iter(given.clone().map(Named::file));
    let output = args
        .output
        .as_deref()
        .map(|path| Output::table(path, &inputs, args.force));
    let output = output.transpose()?;

    let tables = Tables::new(given, &args.tables, None, limits)?;
    let mut outlines = Vec::new();
    let encrypted = tables.read_all(&args.encrypted, &mut outlines)?;
    let plain = tables.read_all(&args.plain, &mut outlines)?;
    vectors::check(&args.formula, &outlines)?;
    columns::check_order(&args.formula, &outlines)?;
    let secret_bounds = measure(&encrypted)?;
    let plain_bounds = measure(&plain)?;
    // This plan goes nowhere, so its bounds tell nobody anything.
    let job = stages::describe(
        job.public_bounds(),
        &secret_bounds,
        &plain_bounds,
        &args.options,
    );
    let plan = stages::plan(&job, &args.options, warnings)?;
    let trial = Trial::play(
        &plan,
        &encrypted,
        plain,
        args.options.public_encryption,
        warnings,
    )?;
    let max_error = trial.max_error;

    let mut text = format!(
        "{plan}\n\nSeconds with {}: {}\n",
        trial.method, trial.seconds
    );
    text += &format!("Largest error against the plain computation: {max_error:.2e}");
    if let Some((output, format)) = output {
        let shape = trial.result.shape().to_vec();
        let names = if format == Format::Csv && !args.no_header {
            columns::kept(&plan, &outlines, &shape)
        } else {
            &[]
        };
        output.write(|writer| {
            with_array!(trial.result, rows => format.write(&shape, names, &mut once(Ok(rows)), writer))
        })?;
        text += &format!("\nWrote {output}");
    }
    let mut json = stages::plan_json(&plan);
    json["method"] = trial.method.to_string().into();
    json["max_error"] = max_error.into();
    json["seconds"] = trial.seconds.json();
    Ok(Report { text, json })
}

fn measure<'a>(tables: &Operands<'a, Table>) -> Result<Vec<(&'a str, Operand)>> {
    tables
        .iter()
        .map(|(name, table)| Ok((*name, stages::like(table)?)))
        .collect()
}
