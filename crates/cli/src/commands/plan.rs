//! `plan`, which takes bounds from declarations, from sample tables or from kept data.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cipherblas::{BadRows, FileKind, Job, Kept, Limits, Operand};

use super::stages;
use crate::args::{self, Depth, Named};
use crate::console::{self, Report, Warnings};
use crate::files::{self, open_kept};
use crate::operands::{
    ColumnLimits, Content, Given, Program, Sampled, Tables, left_out_json, settle, with_samples,
};
use crate::output::Output;
use crate::spec;

pub fn plan(args: &args::Plan, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    ensure!(
        args.public_bounds || args.options.sample.is_empty(),
        "a plan is public, and so are the ranges that it takes from a sample; if the sample is no secret, pass --public-bounds"
    );
    let Program { formula, plain } =
        Program::read(&args.formula, &args.encrypted, &args.plain, limits)?;
    let mut job = Job::within(formula.text(), limits)?;
    job = match args.keep {
        Some(Depth::Limited(depth)) => job.keep(depth),
        Some(Depth::Unlimited) => job.keep_unlimited(),
        None => job,
    };
    job = args.terms.into_iter().fold(job, Job::terms);
    args.bounds.check_any_size(&args.encrypted)?;
    let specs = args.encrypted.iter().chain(&plain);
    let inputs = Vec::from_iter(
        specs
            .clone()
            .chain(&args.bounds.column_limits)
            .chain(&args.options.sample)
            .map(Named::file)
            .chain([Path::new(&args.formula)]),
    );
    let output = Output::new(&args.output, FileKind::Plan, &inputs, args.force)?;

    let policy = args.rows.bad_rows;
    let by_position = args.tables.by_position;
    let tables = Tables::new(specs, &args.tables, None, limits)?;
    let is_new = |&(index, named): &(usize, &Named)| {
        !is_ciphertext(named)
            || args.encrypted[..index]
                .iter()
                .all(|earlier| earlier.name != named.name)
    };
    let secret = args
        .encrypted
        .iter()
        .enumerate()
        .filter(is_new)
        .map(|(_, named)| {
            if is_ciphertext(named) {
                open_parts(&named.name, args)
            } else {
                open(
                    named,
                    Some(policy),
                    args.bounds.is_any_size(&named.name),
                    &tables,
                )
            }
        });
    let all = secret.chain(plain.iter().map(|named| open(named, None, false, &tables)));
    let (mut operands, declarations): (Vec<_>, Vec<_>) = all.collect::<Result<_>>()?;
    for named in &args.bounds.column_limits {
        let is_kept = args
            .encrypted
            .iter()
            .any(|own| own.name == named.name && is_ciphertext(own));
        ensure!(
            !is_kept,
            "`{}` is kept with the limits that it was stored with; leave out --column-limits",
            named.name
        );
    }
    let mut column_limits = ColumnLimits::open(&args.bounds.column_limits, &mut operands, limits)?;
    settle(&formula, &tables, &mut operands)?;
    job = with_samples(job, &args.options.sample, &tables, &mut operands)?;
    let left_out = left_out_json(&operands);

    let mut sampled = Vec::new();
    let mut secret_tables = Vec::new();
    for (given, declaration) in operands.into_iter().zip(declarations) {
        let name = given.name;
        let is_secret = given.encrypted;
        let columns = if by_position {
            Vec::new()
        } else {
            given.names()
        };
        let operand = match (declaration, column_limits.take(&given, by_position)?) {
            (Some(operand), Some(limits)) if limits.len() > 1 => operand.column_limits(limits),
            (Some(_), Some(_)) => bail!(
                "`{name}` has one column, so its range is its limit; leave out --column-limits"
            ),
            (Some(operand), None) => operand,
            (None, _) if args.bounds.is_any_size(name) => {
                secret_tables.extend((!columns.is_empty()).then(|| (name, columns.clone())));
                Operand::any_size(given.shape())
            }
            (None, limits) => {
                sampled.extend(limits.is_none().then_some(name));
                secret_tables.extend(is_secret.then(|| (name, columns.clone())));
                let source = given.into_source().context("the operand is no table")?;
                Sampled::new(
                    name,
                    source,
                    if is_secret { policy } else { BadRows::Refuse },
                    limits,
                )?
                .measure_all()?
            }
        };
        // Kept data has its own names.
        let is_kept = args
            .encrypted
            .iter()
            .any(|named| named.name == name && is_ciphertext(named));
        let operand = if is_kept {
            operand
        } else {
            operand.margin(args.bounds.margin).column_names(columns)
        };
        job = if is_secret {
            job.encrypted(name, operand)
        } else {
            job.plain(name, operand)
        };
    }
    if args.public_bounds {
        job = job.public_bounds();
    } else if !secret_tables.is_empty() {
        bail!(secret_bounds(
            &stages::with_options(job, &args.options),
            &secret_tables
        )?);
    }
    let plan = stages::plan(job, &args.options, warnings)?;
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
    json["left_out"] = left_out;
    json["summary"] = plan.to_string().into();
    Ok(Report {
        text: format!("{plan}\nWrote {output}"),
        json,
    })
}

/// The refusal to publish what was read from the secret `tables`, which have these names, with what to write
/// instead.
fn secret_bounds(job: &Job, tables: &[(&str, Vec<String>)]) -> Result<String> {
    let mut options = Vec::new();
    for (name, bounds) in job.declarations()? {
        if let Some((_, columns)) = tables.iter().find(|(own, _)| *own == name) {
            options.push(format!("-e {}", spec::argument(&name, &bounds, columns)?));
        }
    }
    Ok(format!(
        "a plan is public, so bounds and names that are read from a secret table would tell everyone about it. \
         Declare ones that suit any data from its source. These hold for the table that you gave:\n\n  \
         {}\n\nIf they may be public as they are, use them, or pass --public-bounds.",
        options.join(" ")
    ))
}

fn is_ciphertext(named: &Named) -> bool {
    matches!(
        files::kind(&named.value),
        Some(FileKind::Kept | FileKind::Ciphertext)
    )
}

/// Joins all kept parts that are given for the operand `name`.
fn open_parts<'a>(name: &'a str, args: &args::Plan) -> Result<(Given<'a>, Option<Operand>)> {
    let files = args.encrypted.iter().filter(|named| named.name == name);
    let parts = files
        .map(|named| Ok(open_kept(&named.value)?.result(name)?))
        .collect::<Result<Vec<_>>>()?;
    let mut kept = Kept::join(&parts)?;
    // Each message for a running total is a term of its own.
    if args.terms.is_some() {
        kept = kept.first();
    }
    let declared = kept.declared().with_context(|| format!("`{name}`"))?;
    let content = Content::Declared {
        shape: declared.bounds.shape,
        names: declared.columns.to_vec(),
    };
    Ok((
        Given {
            name,
            encrypted: true,
            content,
        },
        Some(Operand::kept(&kept)?),
    ))
}

/// Opens a SPEC, and gives its operand too if it is a declaration. A secret one has a `policy` for bad rows.
fn open<'a>(
    named: &'a Named,
    policy: Option<BadRows>,
    any_size: bool,
    tables: &Tables,
) -> Result<(Given<'a>, Option<Operand>)> {
    let name = &named.name[..];
    let Some(spec) = spec::parse(&named.value, any_size)? else {
        let given = policy.map_or_else(
            || tables.plain(named),
            |policy| tables.secret(named, policy),
        )?;
        return Ok((given, None));
    };
    tables.check_vector(name, &spec.shape)?;
    let given = Given {
        name,
        encrypted: policy.is_some(),
        content: Content::Declared {
            shape: spec.shape,
            names: if spec.names.is_empty() {
                tables.declared_names(name)
            } else {
                spec.names
            },
        },
    };
    Ok((given, Some(spec.operand)))
}
