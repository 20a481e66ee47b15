//! `run`, which takes a job from its tables to its checked result.

use std::iter::from_fn;

use anyhow::{Context, Result};
use cipherblas::{BadRows, Job, Limits};
use cipherblas_formula::language::Formula;
use serde_json::Value;

use super::gaps::Gaps;
use super::trial::Trial;
use super::{headers, ids, stages};
use crate::args::{self, Named};
use crate::console::{Report, Warnings};
use crate::operands::{
    ColumnLimits, Sampled, Tables, expand_bundles, left_out_json, read_whole, settle,
};
use crate::output::Output;
use crate::table::{Format, Heading};

pub fn run(args: &args::Run, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let job = Job::within(&args.formula, limits)?;
    let formula = Formula::parse(&args.formula, limits)?;
    let is_encrypted = |name: &str| args.encrypted.iter().any(|named| named.name == name);
    let plain_files = expand_bundles(&formula, &is_encrypted, &args.plain, limits)?;
    let files = args.encrypted.iter().chain(&plain_files);
    let inputs = Vec::from_iter(
        files
            .clone()
            .chain(&args.bounds.column_limits)
            .map(Named::file),
    );
    let output = args
        .output
        .as_deref()
        .map(|path| Output::table(path, &inputs, args.force))
        .transpose()?;
    output
        .iter()
        .try_for_each(|(_, format)| ids::check_format(&args.id, *format))?;

    let policy = args.rows.bad_rows;
    let by_position = args.tables.by_position;
    let tables = Tables::new(files, &args.tables, None, limits)?.with_ids(&args.id);
    let secret = args
        .encrypted
        .iter()
        .map(|named| tables.secret(named, policy));
    let mut operands = secret
        .chain(plain_files.iter().map(|named| tables.plain(named)))
        .collect::<Result<Vec<_>>>()?;
    let mut column_limits = ColumnLimits::open(&args.bounds.column_limits, &mut operands, limits)?;
    settle(&formula, &tables, &mut operands)?;
    let ids = ids::of_operands(&formula, &operands, tables.id_columns(&operands))?;
    let gaps = Gaps::new(&formula, &operands, policy)?;
    let left_out = left_out_json(&operands);
    let names = Vec::from_iter(operands.iter().map(|given| (given.name, given.names())));

    // This plan goes nowhere, so its bounds and its names tell nobody anything.
    let mut job = job.public_bounds();
    let mut encrypted = Vec::new();
    let mut plain = Vec::new();
    for given in operands {
        let name = given.name;
        let is_secret = given.encrypted;
        let columns = if by_position {
            Vec::new()
        } else {
            given.names()
        };
        let own_limits = column_limits.take(&given, by_position)?;
        let source = given.into_source().context("`run` takes tables")?;
        let mut table = Sampled::new(
            name,
            source,
            if is_secret { policy } else { BadRows::Refuse },
            own_limits,
        )?;
        let operand = table
            .measure_kept()?
            .margin(args.bounds.margin)
            .column_names(columns);
        if is_secret {
            job = job.encrypted(name, operand);
            encrypted.push(table);
        } else {
            job = job.plain(name, operand);
            plain.push((name, read_whole(&format!("`{name}`"), table.source)?));
        }
    }
    let plan = stages::plan(job, &args.options, warnings)?;
    let bad_rows = Value::from_iter(
        encrypted
            .iter()
            .map(|table| (table.name, table.bad_rows.clone())),
    );

    let mut trial = Trial::new(&plan, encrypted, plain, args.options.public_encryption)?;
    let shape = gaps.restore_shape(plan.source().targets[0].shape.clone(), &trial.inputs);
    let mut blocks = from_fn(|| {
        Some(
            trial
                .next_block(warnings)?
                .and_then(|block| gaps.restore(block, &trial.inputs)),
        )
    });
    let mut ending = String::new();
    if let Some((output, format)) = output {
        let mut columns = Vec::new();
        if format == Format::Csv && !args.no_header {
            let unplanned = names
                .into_iter()
                .filter_map(|(name, names)| headers::unplanned(&plan, name, names));
            columns = headers::of_result(&plan, unplanned.collect(), &shape);
        }
        let heading = Heading {
            shape: &shape,
            columns: &columns,
            ids,
            has_header: !args.no_header,
        };
        output.write(|writer| format.write(heading, &mut blocks, writer))?;
        ending = format!("\nWrote {output}");
    } else {
        blocks.try_for_each(|block| block.map(drop))?;
    }

    let mut json = stages::plan_json(&plan);
    json["method"] = trial.method().to_string().into();
    json["max_error"] = trial.max_error.into();
    json["seconds"] = trial.seconds.json();
    json["left_out"] = left_out;
    json["bad_rows"] = bad_rows;
    let text = format!(
        "{plan}\n\nSeconds with {}: {}\nLargest error against the plain computation: {:.2e}{ending}",
        trial.method(),
        trial.seconds,
        trial.max_error
    );
    Ok(Report { text, json })
}
