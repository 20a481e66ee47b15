//! `run`, which takes a job from its tables to its checked result.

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
    let inputs = given.clone().map(Named::file);
    let output = args
        .output
        .as_deref()
        .map(|path| Output::table(path, inputs, args.force));
    let output = output.transpose()?;

    let tables = Tables::new(given, &args.tables, None, limits)?;
    let mut outlines = Vec::new();
    let encrypted = tables.read_all(&args.encrypted, &mut outlines)?;
    let plain = tables.read_all(&args.plain, &mut outlines)?;
    vectors::check(&args.formula, &outlines)?;
    columns::check_order(&args.formula, &outlines)?;
    let secret_bounds = measure(&encrypted)?;
    let plain_bounds = measure(&plain)?;
    let plan = stages::plan(job, &secret_bounds, &plain_bounds, &args.options, warnings)?;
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
        with_array!(&trial.result, result => {
            let named = format == Format::Csv && !args.no_header;
            let names = if named { columns::kept(&plan, &outlines, result.shape()) } else { &[] };
            output.write(|writer| format.write(result.shape(), names, [Ok(result)], writer))?;
        });
        text += &format!("\nWrote {output}");
    }
    let mut json = stages::plan_json(&plan);
    json["method"] = trial.method.to_string().into();
    (json["max_error"], json["seconds"]) = (max_error.into(), trial.seconds.json());
    Ok(Report { text, json })
}

fn measure<'a>(tables: &Operands<'a, Table>) -> Result<Vec<(&'a str, Operand)>> {
    tables
        .iter()
        .map(|(name, table)| Ok((*name, stages::like(table)?)))
        .collect()
}
