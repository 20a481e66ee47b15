//! `decrypt`, which holds one row block at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::iter::once;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cipherblas::{BadRows, BlockReader, Ciphertext, Client, FileKind, Limits, Parts, Plan};
use serde_json::json;

use super::answers::{Block, Findings, planned_names};
use super::destinations::{Destinations, Headings};
use super::headers::{self, Header};
use super::verdicts::RefusedRows;
use super::{ids, stages};
use crate::console::{Report, Warnings};
use crate::files::{self, load, load_plan, open_blocks, plan_in_key};
use crate::operands::note_bad_rows;
use crate::table::Ids;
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
    let plan = plan_of(args, limits, warnings)?;
    let names = planned_names(&plan);
    let destinations = Destinations::new(&args.output, names, &inputs, args.force)?;
    let result_for_ids = destinations.result_for_ids(&args.id)?;
    let ids = args
        .id
        .iter()
        .map(|argument| ids::of_file(argument, &plan, result_for_ids, &args.text, limits));
    let ids = ids.collect::<Result<Vec<_>>>()?;
    let replies = Replies::open(&plan, &args.parts)?;
    let mut client = Client::borrow_key_file(&plan, &args.secret)?;
    if args.private_result {
        client = client.with_private_result();
    }
    client = client.with_bad_rows(args.bad_rows);
    if let Some(tolerance) = args.tolerance {
        client = client.with_tolerance(tolerance)?;
    }
    let options = ResultOptions {
        destinations,
        ids,
        bad_rows: args.bad_rows,
        by_position: args.by_position,
        no_header: args.no_header,
    };
    write_results(&client, replies, options, warnings)
}

/// Where and how decrypted results are written.
pub struct ResultOptions {
    pub destinations: Destinations,
    pub ids: Vec<Ids>,
    /// What the client does with the rows that a network refuses.
    pub bad_rows: BadRows,
    pub by_position: bool,
    pub no_header: bool,
}

/// Decrypts the `replies` a row block at a time, and writes the results.
pub fn write_results(
    client: &Client,
    replies: Replies,
    options: ResultOptions,
    warnings: &mut Warnings,
) -> Result<Report> {
    let plan = client.plan();
    let Replies {
        mut blocks,
        total,
        rows,
    } = replies;
    let first = blocks.next().context("the result has no row blocks")??;
    let columns = headers::of_results(plan, &reply_names(plan, client, &first[0], &options)?);
    let mut seconds = 0.0;
    let mut findings = Findings::new(plan);
    let mut skipped = BTreeMap::<String, Vec<usize>>::new();
    let mut refused = RefusedRows::new(plan, options.bad_rows);
    let mut decrypt_block = |index: usize, replies: Vec<Ciphertext>| -> Result<Vec<Block>> {
        let (answers, taken) = stages::decrypt(
            stages::label("decrypt", index, total),
            client,
            &replies,
            warnings,
        )?;
        seconds += taken;
        refused.add(client, &replies)?;
        let mut may_have_nan = refused.is_skipping();
        for reply in &replies {
            may_have_nan |= client.skipped_rows(reply)?.iter().any(|own| own.are_nan);
        }
        for own in client.skipped_rows(&replies[0])? {
            // An operand that is not cut comes back with every block.
            if index == 0 || plan.is_row_wise(&own.operand) {
                skipped.entry(own.operand).or_default().extend(own.rows);
            }
        }
        let blocks = answers
            .into_iter()
            .map(|answer| Block::new(answer, may_have_nan))
            .collect::<Result<Vec<_>>>()?;
        findings.add(&blocks);
        Ok(blocks)
    };
    let first = decrypt_block(0, first)?;
    let mut shapes = Vec::from_iter(first.iter().map(|block| block.rows.shape().to_vec()));
    if total > 1 {
        shapes.iter_mut().for_each(|shape| shape[0] = rows);
    }
    let mut json = json!({ "shape": shapes[0], "columns": columns[0], "blocks": total });
    let later = (1..)
        .zip(blocks)
        .map(|(index, replies)| decrypt_block(index, replies?));
    let destinations = options.destinations;
    destinations.write(
        Headings {
            shapes,
            columns,
            ids: options.ids,
            has_header: !options.no_header,
        },
        &mut once(Ok(first)).chain(later),
    )?;
    for (operand, rows) in &skipped {
        note_bad_rows(operand, BadRows::Skip, rows);
    }
    refused.note();
    findings.warn(warnings);

    json["error_bound"] = findings.error_bound().into();
    json["measured_error"] = plan.measured_error().into();
    json["results"] = findings.json();
    json["bad_rows"] = json!(skipped);
    json["refused_rows"] = refused.json();
    json["seconds"] = json!({ "decrypt": seconds });
    Ok(Report {
        text: format!(
            "Decrypted in {seconds:.3} s; {}{}. Wrote {destinations}",
            findings.text(),
            stages::measured(plan)
        ),
        json,
    })
}

/// The replies of one evaluation, a row block at a time.
pub struct Replies {
    blocks: Box<dyn Iterator<Item = cipherblas::Result<Vec<Ciphertext>>>>,
    total: usize,
    /// The rows in all blocks.
    rows: usize,
}

impl Replies {
    /// One reply may come in several `files`, and several replies come in one.
    fn open(plan: &Plan, files: &[PathBuf]) -> Result<Self> {
        if plan.replies() > 1 {
            let [file] = files else {
                bail!("this plan's result has no parts; give the one file that `eval` wrote")
            };
            check_memory(plan, None)?;
            return load(file, |file| Self::of_whole(plan, file));
        }
        let parts = files.iter().map(|path| open_blocks(plan, path));
        Self::of_parts(plan, parts.collect::<Result<_>>()?)
    }

    /// The replies that a service has sent, which have been stored in `file`.
    pub fn received(plan: &Plan, mut file: File) -> Result<Self> {
        const LABEL: &str = "the service's reply";
        if plan.replies() > 1 {
            check_memory(plan, None)?;
            return Self::of_whole(plan, &mut file).context(LABEL);
        }
        Self::of_parts(plan, vec![BlockReader::new(plan, LABEL, file)?])
    }

    fn of_whole(plan: &Plan, file: &mut File) -> cipherblas::Result<Self> {
        let replies = (0..plan.replies()).map(|_| Ciphertext::read_from(plan, &mut *file));
        Ok(Self {
            blocks: Box::new(once(Ok(replies.collect::<Result<_, _>>()?))),
            total: 1,
            rows: 0,
        })
    }

    fn of_parts(plan: &Plan, parts: Vec<BlockReader<File>>) -> Result<Self> {
        let parts = Parts::new(parts)?;
        check_memory(plan, Some(parts.block_rows()))?;
        Ok(Self {
            total: parts.total(),
            rows: parts.shape().first().copied().unwrap_or(1),
            blocks: Box::new(parts.map(|block| Ok(vec![block?]))),
        })
    }
}

fn check_memory(plan: &Plan, block_rows: Option<usize>) -> Result<()> {
    memory::check(
        "decrypting",
        plan.memory(block_rows)?.decrypt,
        memory::PLAN_FOR_LESS,
    )
}

/// The names in the plan, those that the server gave and those that came back sealed, if they agree. Only
/// the client sees the last two, so it is here that their order is checked.
fn reply_names(
    plan: &Plan,
    client: &Client,
    first: &Ciphertext,
    options: &ResultOptions,
) -> Result<Vec<String>> {
    let given = Some(("the server's table".into(), first.columns().to_vec()))
        .filter(|(_, names)| !names.is_empty());
    let all = client.sealed_columns(first)?.into_iter().chain(given);
    let unplanned = Vec::from_iter(all.map(|(operand, names)| Header { operand, names }));
    if !options.by_position {
        headers::check_order(&unplanned)?;
    }
    Ok(if options.no_header {
        Vec::new()
    } else {
        headers::of_reply(plan, unplanned, first.shape())
    })
}
