//! The commands that come before any data: `plan` and `keygen`.

use anyhow::{Result, ensure};
use cipherblas::{Client, Job, Limits, Operand};
use serde_json::json;

use super::stages;
use crate::args::{self, Named};
use crate::console::{self, Report, timed};
use crate::files::{Output, load_plan};
use crate::spec;
use crate::table::Source;

pub fn plan(args: &args::Plan, limits: Limits) -> Result<Report> {
    let job = Job::within(&args.formula, limits)?;
    let output =
        Output::new(&args.output, args.encrypted.iter().chain(&args.plain).map(Named::file))?;
    let mut sampled = Vec::new();
    let encrypted = declare(&args.encrypted, limits, &mut sampled)?;
    let plain = declare(&args.plain, limits, &mut sampled)?;
    let plan = stages::plan(job, &encrypted, &plain, &args.options)?;
    output.write(|writer| Ok(plan.write_to(writer)?))?;
    if !sampled.is_empty() {
        console::note(format_args!(
            "note: the bounds of {} were taken from data, rounded up to powers of two. They are in the plan and become public.",
            sampled.join(", ")
        ));
    }
    let mut json = stages::plan_json(&plan);
    json["summary"] = plan.to_string().into();
    Ok(Report { text: format!("{plan}\nWrote {}", args.output.display()), json })
}

/// Reads each SPEC, and adds to `sampled` the names of those that are tables.
fn declare<'a>(
    specs: &'a [Named],
    limits: Limits,
    sampled: &mut Vec<&'a str>,
) -> Result<Vec<(&'a str, Operand)>> {
    let mut operands = Vec::new();
    for Named { name, value } in specs {
        let operand = match spec::parse(value)? {
            Some(operand) => operand,
            None => {
                sampled.push(name);
                stages::like(&Source::open(name, value, limits)?.read_all()?)
            }
        };
        operands.push((&name[..], operand));
    }
    Ok(operands)
}

pub fn keygen(args: &args::Keygen, limits: Limits) -> Result<Report> {
    let secret = Output::secret(&args.secret, [&args.plan], args.force)?;
    let public = Output::new(&args.public, [&args.plan])?;
    ensure!(
        !secret.collides_with(&public),
        "--secret and --public name the same file; give two names"
    );

    let mut plan = load_plan(&args.plan, limits)?.require_security(args.required.security)?;
    if let Some(tolerance) = args.required.tolerance.or(args.required.exact.then_some(0.0)) {
        plan = plan.require_tolerance(tolerance)?;
    }
    if args.required.share_result {
        plan = plan.require_shareable()?;
    }
    let (client, seconds) = timed(|| Client::generate(&plan))?;
    let keys = client.public_keys();
    let staged = [
        secret.stage(|writer| Ok(client.write_secret_key(writer)?))?,
        public.stage(|writer| Ok(keys.write_to(writer)?))?,
    ];
    staged.into_iter().try_for_each(|file| file.commit())?;

    let (key, secret, public) =
        (keys.fingerprint().to_string(), args.secret.display(), args.public.display());
    Ok(Report {
        text: format!(
            "Made key {key}. Keep {secret} to yourself, and give {public} to the server."
        ),
        json: json!({ "key": key, "seconds": { "keygen": seconds } }),
    })
}
