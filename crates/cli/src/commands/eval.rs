//! `eval`, which holds one row block at a time.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use cipherblas::{BlockReader, FileKind, InputBlocks, Limits, Plan, PublicKeys};
use serde_json::json;

use super::columns;
use super::stages::{self, Operands};
use super::tables::{Outline, Tables};
use crate::args::{self, Named};
use crate::console::{Report, with_bar};
use crate::files::{load, load_plan, open_blocks};
use crate::memory;
use crate::output::Output;
use crate::table::Table;

pub fn eval(args: &args::Eval, limits: Limits) -> Result<Report> {
    let operands = args.encrypted.iter().chain(&args.plain).map(Named::file);
    let inputs = Vec::from_iter(operands.chain([&*args.plan, &args.public]));
    let output = Output::new(&args.output, FileKind::Ciphertext, &inputs, args.force)?;
    let mut plan = load_plan(&args.plan, limits)?;
    if args.hide_plain {
        plan = plan.require_hidden_plain()?;
    }
    let tables = Tables::new(&args.plain, &args.tables, Some(&plan), limits)?;
    let mut readers = Vec::new();
    let mut outlines = Vec::new();
    for operand in &args.encrypted {
        let reader = open_operand(&plan, operand)?;
        let columns = reader.columns().to_vec();
        outlines.push(Outline {
            columns,
            ..Outline::new(&operand.name, reader.shape())
        });
        readers.push(reader);
    }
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
    let plain = tables.read_all(&args.plain, &mut outlines)?;
    columns::check_order(plan.formula(), &outlines)?;
    if args.no_header {
        outlines.clear();
    }
    let inputs = match args.blocks.clone() {
        Some(blocks) => InputBlocks::share(readers, blocks, &version(&plan, &plain))?,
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
            let names =
                names.get_or_insert_with(|| columns::kept(&plan, &outlines, result.shape()));
            result
                .with_columns(names)
                .context(columns::HEADER_REFUSED)?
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
            "Prepared in {prepare:.3} s, and evaluated{share} in {eval:.3} s. Wrote {output}"
        ),
        json: json!({
            "method": server.method().to_string(),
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

/// A hash of the plain operands' values, on which the parts of one result must agree.
///
/// It would let the client test guesses at them. So it is left out where results do not reveal
/// them already.
fn version(plan: &Plan, plain: &Operands<Table>) -> Vec<u8> {
    if plan.hides_plain() {
        return Vec::new();
    }
    let mut tables = Vec::from_iter(plain);
    tables.sort_by_key(|(name, _)| name);
    let mut hasher = blake3::Hasher::new();
    // Integers hash as reals, and -0 as 0, so that the format of a table does not matter.
    let mut add = |value: f64| {
        hasher.update(&(value + 0.0).to_le_bytes());
    };
    for (_, table) in tables {
        match table {
            Table::Real(values) => values.iter().for_each(|&value| add(value)),
            Table::Integer(values) => values.iter().for_each(|&value| add(value as f64)),
        }
    }
    hasher.finalize().as_bytes().into()
}
