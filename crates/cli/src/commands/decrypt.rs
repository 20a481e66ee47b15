//! `decrypt`, which holds one row block at a time.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use cipherblas::{Client, Element, FileKind, Limits, Parts, Plan};
use npyz::AutoSerialize;
use serde_json::json;

use super::stages;
use crate::console::{Report, Warnings};
use crate::files::{self, load, load_plan, open_blocks, plan_in_key};
use crate::output::Output;
use crate::table::Format;
use crate::{args, memory};

/// The plan of the result. If its file has been replaced or lost, the secret key's copy stands in.
fn plan_of(args: &args::Decrypt, limits: Limits, warnings: &mut Warnings) -> Result<Plan> {
    if files::kind(&args.plan) == Some(FileKind::SecretKey) {
        return plan_in_key(&args.plan, limits);
    }
    let given = load_plan(&args.plan, limits);
    let result = &args.parts[0];
    let opens = |plan: &Plan| result.is_file() && open_blocks(plan, result).is_ok();
    let is_lost = given
        .as_ref()
        .map_or_else(|_| !args.plan.exists(), |plan| !opens(plan));
    if is_lost && let Some(copy) = plan_in_key(&args.secret, limits).ok().filter(opens) {
        warnings.say(format_args!(
            "{} is not the plan of this result, so the secret key's copy of plan {} is used",
            args.plan.display(),
            copy.fingerprint()
        ));
        return Ok(copy);
    }
    given
}

pub fn decrypt(args: &args::Decrypt, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let inputs = args.parts.iter().chain([&args.plan, &args.secret]);
    let inputs = Vec::from_iter(inputs.map(PathBuf::as_path));
    let (output, format) = Output::table(&args.output, &inputs, args.force)?;
    let plan = plan_of(args, limits, warnings)?;
    let parts = args.parts.iter().map(|path| open_blocks(&plan, path));
    let parts = Parts::new(parts.collect::<Result<Vec<_>>>()?)?;
    memory::check(
        "decrypting",
        plan.memory(Some(parts.block_rows()))?.decrypt,
        memory::PLAN_FOR_LESS,
    )?;
    let mut client = load(&args.secret, |file| Client::read_secret_key(&plan, file))?;
    if let Some(tolerance) = args.tolerance {
        client = client.with_tolerance(tolerance)?;
    }

    let shape = parts.shape().to_vec();
    let blocks = parts.total();
    let mut seconds = 0.0;
    let names = if args.no_header {
        Vec::new()
    } else {
        parts.columns().to_vec()
    };
    let decrypt = if plan.is_exact() {
        decrypt_as::<i64>
    } else {
        decrypt_as::<f64>
    };
    output.write(|writer| {
        decrypt(&client, parts, format, &names, writer, warnings).map(|taken| seconds = taken)
    })?;
    let accuracy = if plan.is_exact() {
        "exact".into()
    } else {
        format!("within {:.2e}", plan.error_bound())
    };
    Ok(Report {
        text: format!("Decrypted in {seconds:.3} s; the result is {accuracy}. Wrote {output}"),
        json: json!({
            "shape": shape,
            "columns": names,
            "blocks": blocks,
            "error_bound": plan.error_bound(),
            "seconds": { "decrypt": seconds },
        }),
    })
}

/// Writes the table, and returns the seconds spent on decrypting it.
fn decrypt_as<T: Element + AutoSerialize + Debug>(
    client: &Client,
    parts: Parts<File>,
    format: Format,
    names: &[String],
    writer: &mut dyn Write,
    warnings: &mut Warnings,
) -> Result<f64> {
    let shape = parts.shape().to_vec();
    let total = parts.total();
    let mut seconds = 0.0;
    let mut blocks = parts.enumerate().map(|(index, block)| {
        let label = stages::label("decrypt", index, total);
        let (rows, taken) = stages::decrypt::<T>(label, client, &block?, warnings)?;
        seconds += taken;
        Ok(rows)
    });
    format.write(&shape, names, &mut blocks, writer)?;
    Ok(seconds)
}
