//! `decrypt`, which holds one row block at a time.

use std::collections::BTreeMap;
use std::iter::once;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cipherblas::{BadRows, Ciphertext, Client, FileKind, Limits, Parts, Plan};
use serde_json::json;

use super::headers::{self, Header};
use super::{ids, stages};
use crate::console::{Report, Warnings};
use crate::files::{self, load, load_plan, open_blocks, plan_in_key};
use crate::operands::note_bad_rows;
use crate::output::Output;
use crate::table::Heading;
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
    let mut inputs = Vec::from_iter(inputs.map(PathBuf::as_path));
    for argument in &args.id {
        inputs.push(ids::locate(argument)?.0);
    }
    let (output, format) = Output::table(&args.output, &inputs, args.force)?;
    ids::check_format(&args.id, format)?;
    let plan = plan_of(args, limits, warnings)?;
    let ids = args
        .id
        .iter()
        .map(|argument| ids::of_file(argument, &plan, &args.text, limits));
    let ids = ids.collect::<Result<Vec<_>>>()?;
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
    let mut names = Vec::new();
    let mut seconds = 0.0;
    let mut bound = 0.0f64;
    let mut skipped = BTreeMap::<String, Vec<usize>>::new();
    let decrypt_block = |(index, block): (usize, cipherblas::Result<Ciphertext>)| {
        let block = block?;
        let (rows, taken) = stages::decrypt(
            stages::label("decrypt", index, blocks),
            &plan,
            &client,
            &block,
            warnings,
        )?;
        seconds += taken;
        bound = bound.max(client.error_bound(&block)?);
        for own in client.skipped_rows(&block)? {
            // An operand that is not cut comes back with every block.
            if index == 0 || plan.is_row_wise(&own.operand) {
                skipped.entry(own.operand).or_default().extend(own.rows);
            }
        }
        Ok(rows)
    };
    output.write(|writer| {
        let first = parts.next().context("the result has no row blocks")??;
        names = result_names(&plan, &client, &first, args)?;
        let heading = Heading {
            shape: &shape,
            columns: &names,
            ids,
            has_header: !args.no_header,
        };
        let mut decrypted = once(Ok(first)).chain(parts).enumerate().map(decrypt_block);
        format.write(heading, &mut decrypted, writer)
    })?;
    for (operand, rows) in &skipped {
        note_bad_rows(operand, BadRows::Skip, rows);
    }
    let accuracy = if plan.is_exact() {
        "exact".into()
    } else {
        format!("within {bound:.2e}")
    };
    Ok(Report {
        text: format!("Decrypted in {seconds:.3} s; the result is {accuracy}. Wrote {output}"),
        json: json!({
            "shape": shape,
            "columns": names,
            "blocks": blocks,
            "error_bound": bound,
            "bad_rows": skipped,
            "seconds": { "decrypt": seconds },
        }),
    })
}

/// The names in the plan, those that the server gave and those that came back sealed, if they agree. Only
/// the client sees the last two, so it is here that their order is checked.
fn result_names(
    plan: &Plan,
    client: &Client,
    first: &Ciphertext,
    args: &args::Decrypt,
) -> Result<Vec<String>> {
    let given = Some(("the server's table".into(), first.columns().to_vec()))
        .filter(|(_, names)| !names.is_empty());
    let all = client.sealed_columns(first)?.into_iter().chain(given);
    let unplanned = Vec::from_iter(all.map(|(operand, names)| Header { operand, names }));
    if !args.by_position {
        headers::check_order(&unplanned)?;
    }
    Ok(if args.no_header {
        Vec::new()
    } else {
        headers::of_result(plan, unplanned, first.shape())
    })
}
