//! `run`, which takes a job from its tables to its checked result.

use std::iter::from_fn;
use std::path::Path;

use anyhow::{Context, Result};
use cipherblas::{BadRows, Job, Limits, Operand, Plan};
use serde_json::Value;

use super::answers::{Findings, result_names};
use super::destinations::{Destinations, Headings};
use super::gaps::Gaps;
use super::trial::Trial;
use super::{headers, ids, stages};
use crate::args::{self, Named};
use crate::console::{Report, Warnings};
use crate::operands::{
    ColumnLimits, Program, Sampled, Tables, left_out_json, read_whole, settle, with_samples,
};

pub fn run(args: &args::Run, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let Program {
        formula,
        plain: plain_files,
    } = Program::read(&args.formula, &args.encrypted, &args.plain, limits)?;
    let job = Job::within(formula.text(), limits)?;
    args.bounds.check_any_size(&args.encrypted)?;
    let files = args.encrypted.iter().chain(&plain_files);
    let inputs = Vec::from_iter(
        files
            .clone()
            .chain(&args.bounds.column_limits)
            .chain(&args.options.sample)
            .map(Named::file)
            .chain([Path::new(&args.formula)]),
    );
    let destinations = Destinations::new(
        &args.output,
        result_names(formula.result_names()),
        &inputs,
        args.force,
    )?;
    let result_for_ids = destinations.result_for_ids(&args.id)?;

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
    let job = with_samples(job, &args.options.sample, &tables, &mut operands)?;
    let ids = ids::of_operands(
        &formula,
        &operands,
        tables.id_columns(&operands),
        result_for_ids,
    )?;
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
        let measured = table.measure_kept()?.margin(args.bounds.margin);
        let operand = if args.bounds.is_any_size(name) {
            Operand::any_size(table.shape())
        } else {
            measured
        };
        let operand = operand.column_names(columns);
        if is_secret {
            job = job.encrypted(name, operand);
            encrypted.push(table);
        } else {
            job = job.plain(name, operand);
            plain.push((name, read_whole(&format!("`{name}`"), table.source)?));
        }
    }
    let plan = stages::plan(job, &args.options, warnings)?;

    let mut trial = Trial::new(&plan, encrypted, plain, args.options.public_encryption)?;
    let mut reply_columns = Vec::new();
    if (0..plan.results()).any(|result| destinations.has_csv(result)) && !args.no_header {
        let unplanned = names
            .into_iter()
            .filter_map(|(name, names)| headers::unplanned(&plan, name, names));
        reply_columns =
            headers::of_reply(&plan, unplanned.collect(), &plan.source().targets[0].shape);
    }
    let headings = Headings {
        shapes: gaps.restored_shapes(&plan, &trial.inputs),
        columns: headers::of_results(&plan, &reply_columns),
        ids,
        has_header: !args.no_header,
    };
    let mut findings = Findings::new(&plan);
    let mut blocks = from_fn(|| {
        let blocks = trial
            .next_block(warnings)?
            .and_then(|blocks| gaps.restore(blocks, &trial.inputs));
        Some(blocks.inspect(|blocks| findings.add(blocks)))
    });
    destinations.write(headings, &mut blocks)?;
    let bad_rows = settle_bad_rows(&plan, &mut trial);
    findings.warn(warnings);
    let mut ending = String::new();
    if plan
        .source()
        .finish
        .outcomes
        .iter()
        .any(|outcome| outcome.slope.is_none())
    {
        ending += &format!("\nOn this data, {}", findings.text());
    }
    if !args.output.is_empty() {
        ending += &format!("\nWrote {destinations}");
    }

    let mut json = stages::plan_json(&plan);
    json["method"] = trial.method().to_string().into();
    json["max_error"] = trial.max_error.into();
    json["seconds"] = trial.seconds.json();
    json["results"] = findings.json();
    json["left_out"] = left_out;
    json["bad_rows"] = bad_rows;
    json["refused_rows"] = trial.refused.json();
    let text = format!(
        "{plan}\n\nSeconds with {}: {}\nLargest error against the plain computation: {:.2e}{ending}",
        trial.method(),
        trial.seconds,
        trial.max_error
    );
    Ok(Report { text, json })
}

/// Tells of the rows that the witnesses refused, and lists each operand's bad rows with those among them.
fn settle_bad_rows(plan: &Plan, trial: &mut Trial) -> Value {
    let tables = Vec::from_iter(trial.inputs.iter().map(|input| &input.table));
    let judged = tables
        .iter()
        .position(|table| plan.is_row_wise(table.name))
        .unwrap_or(0);
    trial.refused.restore_places(tables[judged].skipped());
    trial.refused.note();
    let mut bad_rows = Vec::from_iter(tables.iter().map(|table| table.bad_rows.clone()));
    bad_rows[judged].extend(trial.refused.all());
    bad_rows[judged].sort_unstable();
    Value::from_iter(tables.iter().map(|table| table.name).zip(bad_rows))
}
