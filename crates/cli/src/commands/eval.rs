//! `eval`, which holds one row block at a time.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::{BlockReader, FileKind, InputBlocks, Limits, Plan, Prepared, PublicKeys};
use serde_json::json;

use super::prepare::{Plain, PlainFiles, noted_headers};
use super::{headers, stages};
use crate::args::{self, Named};
use crate::console::{Report, timed, with_bar};
use crate::files::{load, load_plan, open_blocks};
use crate::memory;
use crate::operands::{Content, Given};
use crate::output::Output;

/// The rest of a longer file is no part of a key for parts.
const MOST_KEY_BYTES: u64 = 4096;

pub fn eval(args: &args::Eval, limits: Limits) -> Result<Report> {
    let operands = args.encrypted.iter().chain(&args.plain).map(Named::file);
    let inputs = Vec::from_iter(
        operands
            .chain([&*args.plan, &args.public])
            .chain(args.parts_key.as_deref())
            .chain(args.prepared.as_deref()),
    );
    let output = Output::new(&args.output, FileKind::Ciphertext, &inputs, args.force)?;
    let mut plan = load_plan(&args.plan, limits)?;
    if args.hide_plain {
        plan = plan.require_hidden_plain()?;
    }
    if args.public_plain {
        plan = plan.accept_public_plain();
    }
    if args.client_steps {
        plan = plan.accept_client_steps();
    }
    plan.check_for_server()?;
    let hasher = args
        .blocks
        .is_some()
        .then(|| version_hasher(args))
        .transpose()?;
    let mut readers = Vec::new();
    let mut operands = Vec::new();
    for named in &args.encrypted {
        let reader = open_operand(&plan, named)?;
        operands.push(Given {
            name: &named.name,
            encrypted: true,
            content: Content::Encrypted {
                shape: reader.shape().into(),
                names: reader.columns().into(),
            },
        });
        readers.push(reader);
    }
    let row_wise = readers
        .iter()
        .filter(|reader| reader.operand().is_some_and(|name| plan.is_row_wise(name)));
    let rows = readers.iter().map(BlockReader::rows).max();
    let block_rows = row_wise.map(BlockReader::block_rows).max();
    memory::check(
        "evaluating",
        plan.memory(block_rows)?.eval,
        memory::PLAN_FOR_LESS,
    )?;
    let keys = load(&args.public, |file| PublicKeys::read_from(&plan, file))?;
    let has_named_input = readers.iter().any(|reader| !reader.columns().is_empty());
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
    let inputs = match args.blocks.clone().zip(hasher) {
        Some((blocks, mut hasher)) => {
            // The parts of one result must agree on the plain operands.
            let version = prepared
                .as_ref()
                .map_or_else(|| builder.version(), |own| Ok(own.version()))?;
            InputBlocks::share(
                readers,
                blocks,
                hasher.update(&version).finalize().as_bytes(),
            )?
        }
        None => InputBlocks::new(readers)?,
    };
    let (server, preparing) = timed(|| match &prepared {
        Some(prepared) => builder.prepare_from(prepared),
        None => builder.prepare(),
    })?;
    let prepare = mapping + preparing;

    let part = inputs.part();
    let total = inputs.total();
    let mut eval = 0.0;
    let mut names = None;
    output.write(|writer| {
        for (index, block) in part.clone().zip(inputs) {
            let block = block?;
            let (mut replies, taken) = with_bar(stages::label("eval", index, total), |progress| {
                server.with_progress(progress).eval_block_all(&keys, &block)
            })?;
            let names =
                names.get_or_insert_with(|| headers::agreed(&unplanned, replies[0].shape()));
            replies[0] = replies[0]
                .clone()
                .with_columns(names)
                .context(headers::HEADER_REFUSED)?;
            replies
                .iter()
                .try_for_each(|reply| reply.write_to(&mut *writer))?;
            eval += taken;
        }
        Ok(())
    })?;
    let share = if total == 1 {
        String::new()
    } else {
        format!(" row blocks {part:?} of {total}")
    };
    Ok(Report {
        text: format!(
            "{}\nPrepared in {prepare:.3} s, and evaluated{share} in {eval:.3} s. Wrote {output}",
            stages::terms(&plan)
        ),
        json: json!({
            "method": server.method().to_string(),
            "formula": plan.formula(),
            "error_bound": plan.error_bound(),
            "rows": rows,
            "left_out": left_out,
            "blocks": total,
            "part": [part.start, part.end],
            "seconds": { "prepare": prepare, "eval": eval },
        }),
    })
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
            args.public_plain || args.plain.is_empty() && args.prepared.is_none(),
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
