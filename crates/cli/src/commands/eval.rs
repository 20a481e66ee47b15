//! `eval`, which holds one row block at a time.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::{
    BlockReader, FileKind, InputBlocks, Limits, Plan, Prepared, PublicKeys, Server, Share,
};
use serde_json::json;

use super::headers::Header;
use super::kept::KeptOperands;
use super::prepare::{Plain, PlainFiles, as_declared, noted_headers};
use super::{headers, stages};
use crate::args::{self, Named};
use crate::console::{Report, timed, with_bar};
use crate::files::{load, load_plan, open_blocks};
use crate::memory;
use crate::operands::{Content, Given};
use crate::output::Output;

/// The rest of a longer file is no part of a key for parts.
const MOST_KEY_BYTES: u64 = 4096;

/// What an evaluation has done.
struct Evaluated {
    rows: Option<u64>,
    /// The row blocks of the whole input, and those that were evaluated.
    total: usize,
    part: Range<usize>,
    seconds: f64,
}

pub fn eval(args: &args::Eval, limits: Limits) -> Result<Report> {
    let plan = args.terms.accept(load_plan(&args.plan, limits)?)?;
    let kept = plan
        .uses_kept_data()
        .then(|| KeptOperands::open(&args.encrypted))
        .transpose()?;
    let output = output(args, &plan, kept.as_ref())?;
    let hasher = args
        .blocks
        .is_some()
        .then(|| version_hasher(args))
        .transpose()?;
    let plain_ciphertexts = args.encrypted.iter().filter(|_| kept.is_none());
    let readers = plain_ciphertexts
        .map(|named| open_operand(&plan, named))
        .collect::<Result<Vec<_>>>()?;
    let row_wise = readers
        .iter()
        .filter(|reader| reader.operand().is_some_and(|name| plan.is_row_wise(name)));
    let block_rows = row_wise.map(BlockReader::block_rows).max();
    memory::check(
        "evaluating",
        plan.memory(block_rows)?.eval,
        memory::PLAN_FOR_LESS,
    )?;
    let keys = load(&args.public, |file| PublicKeys::read_from(&plan, file))?;

    let has_named_input = readers.iter().any(|reader| !reader.columns().is_empty());
    let given = args
        .encrypted
        .iter()
        .zip(&readers)
        .map(|(named, reader)| Given {
            name: &named.name,
            encrypted: true,
            content: Content::Encrypted {
                shape: reader.shape().into(),
                names: reader.columns().into(),
            },
        });
    let operands = if kept.is_some() {
        as_declared(&plan)
    } else {
        given.collect()
    };
    let files = PlainFiles {
        files: &args.plain,
        options: &args.tables,
        limits,
    };
    let Plain {
        builder,
        headers: mut unplanned,
        left_out,
    } = files.read(&plan, operands)?;
    let map = |path: &Path| Prepared::map(&plan, path).with_context(|| path.display().to_string());
    let (prepared, mapping) = timed(|| args.prepared.as_deref().map(map).transpose())?;
    if let Some(prepared) = prepared.as_ref().filter(|_| args.plain.is_empty()) {
        ensure!(
            !has_named_input || args.tables.by_position,
            "an input has column names that the plan lacks, so give the plain operands too, or pass --by-position"
        );
        unplanned.extend(noted_headers(prepared.notes())?);
    }
    unplanned.retain(|_| !args.no_header);

    // The parts of one result must agree on the plain operands.
    let version = |mut hasher: blake3::Hasher| -> Result<_> {
        let version = prepared
            .as_ref()
            .map_or_else(|| builder.version(), |own| Ok(own.version()))?;
        Ok(hasher.update(&version).finalize())
    };
    let version = hasher.map(version).transpose()?;
    let share = args
        .blocks
        .clone()
        .zip(version.as_ref())
        .map(|(blocks, version)| Share {
            blocks,
            version: version.as_bytes(),
        });
    let rows = readers.iter().map(BlockReader::rows).max();
    let inputs = match &share {
        _ if kept.is_some() => None,
        Some(share) => Some(InputBlocks::share(
            readers,
            share.blocks.clone(),
            share.version,
        )?),
        None => Some(InputBlocks::new(readers)?),
    };
    let (server, preparing) = timed(|| match &prepared {
        Some(prepared) => builder.prepare_from(prepared),
        None => builder.prepare(),
    })?;
    let prepare = mapping + preparing;

    let Evaluated {
        rows,
        total,
        part,
        seconds,
    } = match (inputs, &kept) {
        (Some(inputs), _) => Evaluated {
            rows,
            ..eval_blocks(&server, &keys, inputs, &unplanned, &output)?
        },
        (None, kept) => {
            let kept = kept.as_ref().context("the plan has no input")?;
            let seconds = kept.eval(&plan, &server, &keys, share.as_ref(), &unplanned, &output)?;
            // The messages for a running total are terms, and no blocks of rows.
            let total = if plan.terms().is_some() {
                1
            } else {
                kept.blocks()
            };
            let part = share.map_or(0..total, |share| {
                share.blocks.start..share.blocks.end.min(total)
            });
            Evaluated {
                rows: kept.rows(),
                total,
                part,
                seconds,
            }
        }
    };
    let share = if total == 1 {
        String::new()
    } else {
        format!(" row blocks {part:?} of {total}")
    };
    Ok(Report {
        text: format!(
            "{}\nPrepared in {prepare:.3} s, and evaluated{share} in {seconds:.3} s. Wrote {output}",
            stages::terms(&plan)
        ),
        json: json!({
            "method": server.method().to_string(),
            "formula": plan.formula(),
            "error_bound": plan.error_bound(),
            "measured_error": plan.measured_error(),
            "rows": rows,
            "left_out": left_out,
            "blocks": total,
            "part": [part.start, part.end],
            "seconds": { "prepare": prepare, "eval": seconds },
        }),
    })
}

fn output(args: &args::Eval, plan: &Plan, kept: Option<&KeptOperands>) -> Result<Output> {
    // A new total has all that the old one had, so under --force it may take its place.
    let is_old_total =
        |named: &&Named| plan.terms().is_some() && kept.is_some_and(|kept| kept.is_total(named));
    let operands = args
        .encrypted
        .iter()
        .filter(|named| !is_old_total(named))
        .chain(&args.plain)
        .map(Named::file);
    let inputs = Vec::from_iter(
        operands
            .chain([&*args.plan, &args.public])
            .chain(args.parts_key.as_deref())
            .chain(args.prepared.as_deref()),
    );
    let is_partial_sum = args.blocks.is_some() && plan.sums_kept_rows();
    let kind = if plan.keeps_results() || is_partial_sum {
        FileKind::Kept
    } else {
        FileKind::Ciphertext
    };
    Output::new(&args.output, kind, &inputs, args.force)
}

fn eval_blocks(
    server: &Server,
    keys: &PublicKeys,
    inputs: InputBlocks<File>,
    unplanned: &[Header],
    output: &Output,
) -> Result<Evaluated> {
    let mut evaluated = Evaluated {
        rows: None,
        total: inputs.total(),
        part: inputs.part(),
        seconds: 0.0,
    };
    let mut names = None;
    output.write(|writer| {
        for (index, block) in evaluated.part.clone().zip(inputs) {
            let block = block?;
            let (replies, taken) =
                with_bar(stages::label("eval", index, evaluated.total), |progress| {
                    server.with_progress(progress).eval_block_all(keys, &block)
                })?;
            headers::write_replies(replies, unplanned, &mut names, writer)?;
            evaluated.seconds += taken;
        }
        Ok(())
    })?;
    Ok(evaluated)
}

fn open_operand(plan: &Plan, Named { name, value: path }: &Named) -> Result<BlockReader<File>> {
    let reader = open_blocks(plan, path)?;
    let holds = reader
        .operand()
        .map_or("a result".into(), |name| format!("the operand `{name}`"));
    ensure!(
        reader.operand() == Some(name),
        "{} is given as `{name}`, but holds {holds}",
        path.display()
    );
    Ok(reader)
}

/// The hash for the plain operands' version. The client could test guesses against one with no key.
fn version_hasher(args: &args::Eval) -> Result<blake3::Hasher> {
    let Some(path) = &args.parts_key else {
        ensure!(
            args.terms.public_plain || args.plain.is_empty() && args.prepared.is_none(),
            "parts carry a hash of the plain operands, so that only those from the same operands are \
             joined. It needs a secret key: make one with `head -c 32 /dev/urandom > parts.key`, and \
             pass --parts-key parts.key to every process"
        );
        return Ok(blake3::Hasher::new());
    };
    let secret = load(path, |file| {
        let mut bytes = Vec::new();
        file.take(MOST_KEY_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    })?;
    ensure!(
        secret.len() >= blake3::KEY_LEN,
        "{} has {} bytes, but a key for parts needs 32 random ones",
        path.display(),
        secret.len()
    );
    Ok(blake3::Hasher::new_keyed(&blake3::derive_key(
        "cipherblas versions of parts",
        &secret,
    )))
}
