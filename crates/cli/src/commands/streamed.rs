//! `encrypt`, `eval` and `decrypt`, which hold one row block at a time.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use cipherblas::{
    BlockReader, Client, Cut, Element, Encryptor, FileKind, InputBlocks, Limits, Parts, Plan,
    PublicKeys,
};
use npyz::AutoSerialize;
use serde_json::json;

use super::columns;
use super::stages::{self, Operands, Sender};
use super::tables::{Outline, Tables};
use crate::args::{self, Named};
use crate::console::{self, Report, Warnings, with_bar};
use crate::files::{self, load, load_plan, open_blocks};
use crate::memory;
use crate::output::Output;
use crate::table::{Format, Table};

const HEADER_REFUSED: &str = "the header cannot be kept, so pass --no-header";
const NEEDS_LESS_MEMORY: &str = "plan again with --max-memory, or for smaller operands";

pub fn encrypt(args: &args::Encrypt, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let name = &args.operand.name;
    let inputs = [&args.plan, &args.key, args.operand.file()];
    let output = Output::new(&args.output, FileKind::Ciphertext, inputs, args.force)?;
    let plan = load_plan(&args.plan, limits)?;
    let tables = Tables::new([&args.operand], &args.tables, Some(&plan), limits)?;
    let mut source = tables.open(&args.operand)?;
    let cut = Cut::new(&plan, name, &source.shape)?;
    warnings.add(plan.input_warnings(name, &source.shape));
    let block_rows = cut
        .blocks()
        .next()
        .filter(|_| plan.is_row_wise(name))
        .map(|rows| rows.len());
    memory::check(
        "encrypting",
        plan.memory(block_rows)?.encrypt,
        NEEDS_LESS_MEMORY,
    )?;
    let sender = load(&args.key, |file| match files::kind(&args.key) {
        Some(FileKind::PublicKeys) => {
            Encryptor::new(&plan, &PublicKeys::read_from(&plan, file)?).map(Sender::Anyone)
        }
        _ => Client::read_secret_key(&plan, file).map(Sender::Owner),
    })?;

    let (blocks, mut seconds) = (cut.blocks().len(), 0.0);
    // The server sees the names, so they go only where the result can use them.
    let is_cut_across = blocks > 1 && source.shape.len() == 1;
    let sends_names = !args.no_header && columns::is_source(&plan, name) && !is_cut_across;
    let sent_names = if sends_names {
        source.columns.clone()
    } else {
        Vec::new()
    };
    output.write(|writer| {
        for (index, range) in cut.blocks().enumerate() {
            let rows = source.read(range.clone())?;
            let known_names = if is_cut_across {
                &[]
            } else {
                &source.columns[..]
            };
            tables.check_named_columns(name, &rows, range.start, known_names)?;
            let (block, taken) = stages::encrypt_block(&sender, &cut, index, &rows)?;
            block
                .with_columns(&sent_names)
                .context(HEADER_REFUSED)?
                .write_to(&mut *writer)?;
            seconds += taken;
        }
        Ok(())
    })?;
    if !sent_names.is_empty() {
        console::note(
            "note: the server sees the column names. Pass --no-header to leave them out.",
        );
    }
    let noun = if blocks == 1 {
        "row block"
    } else {
        "row blocks"
    };
    Ok(Report {
        text: format!("Encrypted {name} as {blocks} {noun} in {seconds:.3} s. Wrote {output}"),
        json: json!({ "blocks": blocks, "seconds": { "encrypt": seconds } }),
    })
}

pub fn eval(args: &args::Eval, limits: Limits) -> Result<Report> {
    let operands = args.encrypted.iter().chain(&args.plain).map(Named::file);
    let inputs = operands.chain([&*args.plan, &args.public]);
    let output = Output::new(&args.output, FileKind::Ciphertext, inputs, args.force)?;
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
        .filter(|of| of.operand().is_some_and(|of| plan.is_row_wise(of)));
    let block_rows = row_wise.map(BlockReader::block_rows).max();
    memory::check(
        "evaluating",
        plan.memory(block_rows)?.eval,
        NEEDS_LESS_MEMORY,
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

    let (part, total, mut eval, mut names) = (inputs.part(), inputs.total(), 0.0, None);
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
                .context(HEADER_REFUSED)?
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

pub fn decrypt(args: &args::Decrypt, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let inputs = args.parts.iter().chain([&args.plan, &args.secret]);
    let (output, format) = Output::table(&args.output, inputs, args.force)?;
    let plan = load_plan(&args.plan, limits)?;
    let parts = args.parts.iter().map(|path| open_blocks(&plan, path));
    let parts = Parts::new(parts.collect::<Result<Vec<_>>>()?)?;
    memory::check(
        "decrypting",
        plan.memory(Some(parts.block_rows()))?.decrypt,
        NEEDS_LESS_MEMORY,
    )?;
    let mut client = load(&args.secret, |file| Client::read_secret_key(&plan, file))?;
    if let Some(tolerance) = args.tolerance {
        client = client.with_tolerance(tolerance)?;
    }

    let (shape, blocks, mut seconds) = (parts.shape().to_vec(), parts.total(), 0.0);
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
    let accuracy = match plan.is_exact() {
        true => "exact".into(),
        false => format!("within {:.2e}", plan.error_bound()),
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
    let (shape, total, mut seconds) = (parts.shape().to_vec(), parts.total(), 0.0);
    let blocks = parts.enumerate().map(|(index, block)| {
        let label = stages::label("decrypt", index, total);
        let (rows, taken) = stages::decrypt::<T>(label, client, &block?, warnings)?;
        seconds += taken;
        Ok(rows)
    });
    format.write(&shape, names, blocks, writer)?;
    Ok(seconds)
}
