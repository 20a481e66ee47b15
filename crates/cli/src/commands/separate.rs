//! The five commands that share a job between a client and a server.

use std::path::Path;

use anyhow::{Result, ensure};
use cipherblas::{Ciphertext, Client, Encryptor, FileKind, Job, Operand, Plan, PublicKeys};
use serde_json::json;

use super::stages::{self, Sender};
use crate::args::{self, Named};
use crate::console::{self, Report, timed};
use crate::files::{self, Output, load};
use crate::spec;
use crate::table::{Format, Table};

fn load_plan(path: &Path) -> Result<Plan> {
    load(path, |file| Plan::read_from(file))
}

pub fn plan(args: &args::Plan) -> Result<Report> {
    let job = Job::new(&args.formula)?;
    let output = Output::new(
        &args.output,
        args.encrypted.iter().chain(&args.plain).map(|operand| &operand.value),
    )?;
    let mut sampled = Vec::new();
    let (encrypted, plain) =
        (declare(&args.encrypted, &mut sampled)?, declare(&args.plain, &mut sampled)?);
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
fn declare<'a>(specs: &'a [Named], sampled: &mut Vec<&'a str>) -> Result<Vec<(&'a str, Operand)>> {
    let mut operands = Vec::new();
    for Named { name, value } in specs {
        let operand = match spec::parse(value)? {
            Some(operand) => operand,
            None => {
                sampled.push(name);
                stages::like(&Table::read(value)?)
            }
        };
        operands.push((&name[..], operand));
    }
    Ok(operands)
}

pub fn keygen(args: &args::Keygen) -> Result<Report> {
    let secret = Output::secret(&args.secret, [&args.plan], args.force)?;
    let public = Output::new(&args.public, [&args.plan])?;
    ensure!(
        !secret.collides_with(&public),
        "--secret and --public name the same file; give two names"
    );

    let mut plan = load_plan(&args.plan)?.require_security(args.required.security)?;
    if let Some(tolerance) = args.required.tolerance.or(args.required.exact.then_some(0.0)) {
        plan = plan.require_tolerance(tolerance)?;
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

pub fn encrypt(args: &args::Encrypt) -> Result<Report> {
    let Named { name, value: source } = &args.operand;
    let output = Output::new(&args.output, [&args.plan, &args.key, source])?;
    let plan = load_plan(&args.plan)?;
    let sender = load(&args.key, |file| match files::kind(&args.key) {
        Some(FileKind::PublicKeys) => {
            Encryptor::new(&plan, &PublicKeys::read_from(&plan, file)?).map(Sender::Anyone)
        }
        _ => Client::read_secret_key(&plan, file).map(Sender::Owner),
    })?;
    let (ciphertext, seconds) =
        stages::encrypt(&sender, name, &Table::read_operand(&plan, name, source)?)?;
    output.write(|writer| Ok(ciphertext.write_to(writer)?))?;
    Ok(Report {
        text: format!("Encrypted {name} in {seconds:.3} s. Wrote {}", args.output.display()),
        json: json!({ "seconds": { "encrypt": seconds } }),
    })
}

pub fn eval(args: &args::Eval) -> Result<Report> {
    let operands = args.encrypted.iter().chain(&args.plain).map(|operand| &operand.value);
    let output = Output::new(&args.output, operands.chain([&args.plan, &args.public]))?;
    let plan = load_plan(&args.plan)?;
    let keys = load(&args.public, |file| PublicKeys::read_from(&plan, file))?;

    let mut inputs = Vec::new();
    for Named { name, value: path } in &args.encrypted {
        let input = load(path, |file| Ciphertext::read_from(&plan, file))?;
        let holds =
            input.operand().map_or("a result".into(), |name| format!("the operand `{name}`"));
        ensure!(
            input.operand() == Some(name),
            "{} is given as `{name}`, but holds {holds}",
            path.display()
        );
        inputs.push(input);
    }
    let plain = args
        .plain
        .iter()
        .map(|Named { name, value }| Ok((&name[..], Table::read_operand(&plan, name, value)?)));
    let (server, prepare) = stages::prepare(&plan, &plain.collect::<Result<Vec<_>>>()?)?;
    let (result, eval) = stages::eval(&server, &keys, &inputs)?;
    output.write(|writer| Ok(result.write_to(writer)?))?;
    Ok(Report {
        text: format!(
            "Prepared in {prepare:.3} s, and evaluated in {eval:.3} s. Wrote {}",
            args.output.display()
        ),
        json: json!({ "method": server.method().to_string(), "seconds": { "prepare": prepare, "eval": eval } }),
    })
}

pub fn decrypt(args: &args::Decrypt) -> Result<Report> {
    let format = Format::of(&args.output)?;
    let output = Output::new(&args.output, [&args.plan, &args.ciphertext, &args.secret])?;
    let plan = load_plan(&args.plan)?;
    let client = load(&args.secret, |file| Client::read_secret_key(&plan, file))?;
    let result = load(&args.ciphertext, |file| Ciphertext::read_from(&plan, file))?;
    let (table, seconds) = stages::decrypt(&plan, &client, &result)?;
    output.write(|writer| table.write(format, writer))?;
    let accuracy = match plan.is_exact() {
        true => "exact".into(),
        false => format!("within {:.2e}", plan.error_bound()),
    };
    Ok(Report {
        text: format!(
            "Decrypted in {seconds:.3} s; the result is {accuracy}. Wrote {}",
            args.output.display()
        ),
        json: json!({ "shape": table.shape(), "error_bound": plan.error_bound(), "seconds": { "decrypt": seconds } }),
    })
}
