//! `plan`, which takes bounds from declarations or from sample tables.

use anyhow::{Result, bail, ensure};
use cipherblas::{FileKind, Job, Limits, Operand};

use super::tables::{Outline, Tables};
use super::{columns, stages, vectors};
use crate::args::{self, Named};
use crate::console::{self, Report, Warnings};
use crate::output::Output;
use crate::spec;

pub fn plan(args: &args::Plan, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let job = Job::within(&args.formula, limits)?;
    let given = args.encrypted.iter().chain(&args.plain);
    let inputs = Vec::from_iter(given.clone().map(Named::file));
    let output = Output::new(&args.output, FileKind::Plan, &inputs, args.force)?;

    let tables = Tables::new(given, &args.tables, None, limits)?;
    let mut outlines = Vec::new();
    let mut sampled = Vec::new();
    let encrypted = declare(&args.encrypted, &tables, &mut outlines, &mut sampled)?;
    let plain = declare(&args.plain, &tables, &mut outlines, &mut sampled)?;
    vectors::check(&args.formula, &outlines)?;
    columns::check_order(&args.formula, &outlines)?;
    let mut job = stages::describe(job, &encrypted, &plain, &args.options);
    if args.public_bounds {
        job = job.public_bounds();
    } else if encrypted.iter().any(|(name, _)| sampled.contains(name)) {
        bail!(secret_bounds(&job)?);
    }
    let plan = stages::plan(&job, &args.options, warnings)?;
    let mut bytes = Vec::new();
    plan.write_to(&mut bytes)?;
    ensure!(
        args.force || !output.holds_other_than(&bytes)?,
        "{output} holds a different plan, without which its keys and results cannot be opened; choose another output, or pass --force to replace it"
    );
    output.write(|writer| Ok(writer.write_all(&bytes)?))?;
    if !sampled.is_empty() {
        console::note(format_args!(
            "note: the bounds of {} were taken from data, rounded up to powers of two. They are in the plan and become public.",
            sampled.join(", ")
        ));
    }
    let mut json = stages::plan_json(&plan);
    json["summary"] = plan.to_string().into();
    Ok(Report {
        text: format!("{plan}\nWrote {output}"),
        json,
    })
}

/// The refusal to publish bounds that were read from secret tables, with what to write instead.
fn secret_bounds(job: &Job) -> Result<String> {
    let option = |(name, spec)| format!("-e {name}={spec}");
    let options = Vec::from_iter(job.declarations()?.into_iter().map(option)).join(" ");
    Ok(format!(
        "a plan is public, so bounds that are read from a secret table would tell everyone about it. \
         Declare bounds that suit any data from its source. These hold for the table that you gave:\n\n  \
         {options}\n\nIf they may be public as they are, use them, or pass --public-bounds."
    ))
}

/// Reads each SPEC, and adds it to `outlines`. The names of those that are tables go to `sampled`.
fn declare<'a>(
    specs: &'a [Named],
    tables: &Tables,
    outlines: &mut Vec<Outline<'a>>,
    sampled: &mut Vec<&'a str>,
) -> Result<Vec<(&'a str, Operand)>> {
    let mut operands = Vec::new();
    for named in specs {
        let name = &named.name[..];
        if let Some(spec) = spec::parse(&named.value)? {
            tables.check_vector(name, &spec.shape)?;
            outlines.push(Outline::new(name, &spec.shape));
            operands.push((name, spec.operand));
        } else {
            sampled.push(name);
            operands.push((name, stages::like(&tables.read(named, outlines)?)?));
        }
    }
    Ok(operands)
}
