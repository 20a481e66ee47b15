//! `decrypt`, which holds one row block at a time.

use std::fmt::Debug;
use std::io::Write;
use std::iter::once;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cipherblas::{Ciphertext, Client, Element, FileKind, Limits, Parts, Plan};
use npyz::AutoSerialize;
use serde_json::json;

use super::tables::Outline;
use super::{columns, stages};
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
    let mut parts = Parts::new(parts.collect::<Result<Vec<_>>>()?)?;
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
    let mut names = Vec::new();
    let decrypt = if plan.is_exact() {
        decrypt_as::<i64>
    } else {
        decrypt_as::<f64>
    };
    output.write(|writer| {
        let first = parts.next().context("the result has no row blocks")??;
        names = result_names(&client, &first, args.no_header)?;
        let table = RowBlocks {
            shape: &shape,
            total: blocks,
            blocks: &mut once(Ok(first)).chain(&mut parts),
        };
        decrypt(&client, table, format, &names, writer, warnings).map(|taken| seconds = taken)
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

/// The names that the server gave and those that came back sealed, if they agree. Only the client
/// sees both, so it is here that their order is checked.
fn result_names(client: &Client, first: &Ciphertext, no_header: bool) -> Result<Vec<String>> {
    let sealed = client.sealed_columns(first)?;
    let given =
        Some(("the server's table", first.columns())).filter(|(_, names)| !names.is_empty());
    let all = sealed
        .iter()
        .map(|(operand, names)| (&operand[..], &names[..]))
        .chain(given);
    let headers = Vec::from_iter(all.map(|(name, columns)| Outline {
        columns: columns.into(),
        ..Outline::new(name, first.shape())
    }));
    columns::check_result_order(&headers)?;
    Ok(if no_header {
        Vec::new()
    } else {
        columns::agreed(headers.iter()).into()
    })
}

/// An encrypted result, as it is read.
struct RowBlocks<'a> {
    shape: &'a [usize],
    total: usize,
    blocks: &'a mut dyn Iterator<Item = cipherblas::Result<Ciphertext>>,
}

/// Writes the table, and returns the seconds spent on decrypting it.
fn decrypt_as<T: Element + AutoSerialize + Debug>(
    client: &Client,
    table: RowBlocks,
    format: Format,
    names: &[String],
    writer: &mut dyn Write,
    warnings: &mut Warnings,
) -> Result<f64> {
    let RowBlocks {
        shape,
        total,
        blocks,
    } = table;
    let mut seconds = 0.0;
    let mut blocks = blocks.enumerate().map(|(index, block)| {
        let label = stages::label("decrypt", index, total);
        let (rows, taken) = stages::decrypt::<T>(label, client, &block?, warnings)?;
        seconds += taken;
        Ok(rows)
    });
    format.write(shape, names, &mut blocks, writer)?;
    Ok(seconds)
}
