//! `eval`, which holds one row block at a time.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::ArrayD;
use cipherblas::{BlockReader, FileKind, InputBlocks, Limits, Plan, PublicKeys};
use cipherblas_formula::language::Formula;
use serde_json::json;

use super::headers;
use super::stages::{self, Operands};
use crate::args::{self, Named};
use crate::console::{Report, with_bar};
use crate::files::{load, load_plan, open_blocks};
use crate::memory;
use crate::operands::{Content, Given, Tables, expand_bundles, left_out_json, read_whole, settle};
use crate::output::Output;

/// The rest of a longer file is no part of a key for parts.
const MOST_KEY_BYTES: u64 = 4096;

pub fn eval(args: &args::Eval, limits: Limits) -> Result<Report> {
    let operands = args.encrypted.iter().chain(&args.plain).map(Named::file);
    let inputs = Vec::from_iter(
        operands
            .chain([&*args.plan, &args.public])
            .chain(args.parts_key.as_deref()),
    );
    let output = Output::new(&args.output, FileKind::Ciphertext, &inputs, args.force)?;
    let mut plan = load_plan(&args.plan, limits)?;
    if args.hide_plain {
        plan = plan.require_hidden_plain()?;
    }
    if args.public_plain {
        plan = plan.accept_public_plain();
    }
    plan.check_replies()?;
    let hasher = args
        .blocks
        .is_some()
        .then(|| version_hasher(args))
        .transpose()?;
    let formula = Formula::parse(plan.formula(), limits)?;
    let plain_files = expand_bundles(&formula, &args.encrypted, &args.plain, limits)?;
    let tables = Tables::new(&plain_files, &args.tables, Some(&plan), limits)?;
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
    for named in &plain_files {
        operands.push(tables.plain(named)?);
    }
    settle(&formula, &tables, &mut operands)?;
    let left_out = left_out_json(&operands);
    let unplanned = operands
        .iter()
        .filter_map(|given| headers::unplanned(&plan, given.name, given.names()));
    let unplanned = Vec::from_iter(unplanned.filter(|_| !args.no_header));
    let plain = read_plain(&plan, operands)?;
    let inputs = match args.blocks.clone().zip(hasher) {
        Some((blocks, hasher)) => {
            InputBlocks::share(readers, blocks, version(hasher, &plain).as_bytes())?
        }
        None => InputBlocks::new(readers)?,
    };
    let (server, prepare) = stages::prepare(&plan, plain)?;

    let part = inputs.part();
    let total = inputs.total();
    let mut eval = 0.0;
    let mut names = None;
    output.write(|writer| {
        for (index, block) in part.clone().zip(inputs) {
            let block = block?;
            let (result, taken) = with_bar(stages::label("eval", index, total), |progress| {
                server.with_progress(progress).eval_block(&keys, &block)
            })?;
            let names = names.get_or_insert_with(|| headers::agreed(&unplanned, result.shape()));
            result
                .with_columns(names)
                .context(headers::HEADER_REFUSED)?
                .write_to(&mut *writer)?;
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

/// Reads those of the `operands` that are tables.
fn read_plain<'a>(plan: &Plan, operands: Vec<Given<'a>>) -> Result<Vec<(&'a str, ArrayD<f64>)>> {
    let mut plain = Vec::new();
    for given in operands {
        let name = given.name;
        let names = given.names();
        let Some(source) = given.into_source() else {
            continue;
        };
        let values = read_whole(&format!("`{name}`"), source)?;
        // The server checks them too, but could not call a column by a name that the plan lacks.
        if !names.is_empty() && plan.own_computed_names(name).is_none() {
            plan.check_rows(name, &values, 0, &names)?;
        }
        plain.push((name, values));
    }
    Ok(plain)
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
            args.public_plain || args.plain.is_empty(),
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

/// A hash of the plain operands' values, on which the parts of one result must agree.
fn version(mut hasher: blake3::Hasher, plain: &Operands<ArrayD<f64>>) -> blake3::Hash {
    let mut tables = Vec::from_iter(plain);
    tables.sort_by_key(|(name, _)| name);
    for value in tables.into_iter().flat_map(|(_, values)| values) {
        // -0 hashes as 0, so that the format of a table does not matter.
        hasher.update(&(value + 0.0).to_le_bytes());
    }
    hasher.finalize()
}
