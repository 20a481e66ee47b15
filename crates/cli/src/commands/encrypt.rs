//! `encrypt`, which holds one row block at a time.

use anyhow::{Context, Result};
use cipherblas::{Client, Cut, Encryptor, FileKind, Limits, PublicKeys};
use serde_json::json;

use super::columns;
use super::stages::{self, Sender};
use super::tables::Tables;
use crate::console::{Report, Warnings};
use crate::files::{self, load, load_plan};
use crate::output::Output;
use crate::{args, memory};

pub fn encrypt(args: &args::Encrypt, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let name = &args.operand.name;
    let inputs = [&args.plan, &args.key, args.operand.file()];
    let output = Output::new(&args.output, FileKind::Ciphertext, &inputs, args.force)?;
    let mut plan = load_plan(&args.plan, limits)?;
    if args.public_plain {
        plan = plan.accept_public_plain();
    }
    if args.private_result {
        plan = plan.accept_private_result();
    }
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
        memory::PLAN_FOR_LESS,
    )?;
    let sender = load(&args.key, |file| match files::kind(&args.key) {
        Some(FileKind::PublicKeys) => {
            Encryptor::new(&plan, &PublicKeys::read_from(&plan, file)?).map(Sender::Anyone)
        }
        _ => Client::read_secret_key(&plan, file).map(Sender::Owner),
    })?;

    let blocks = cut.blocks().len();
    let mut seconds = 0.0;
    // Names go only where the result can use them.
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
            let (mut block, taken) = stages::encrypt_block(&sender, &cut, index, &rows)?;
            // A sender with only the public keys cannot seal names, and so sends none.
            if let (Sender::Owner(client), 0) = (&sender, index) {
                block = client
                    .seal_columns(block, &sent_names)
                    .context(columns::HEADER_REFUSED)?;
            }
            block.write_to(&mut *writer)?;
            seconds += taken;
        }
        Ok(())
    })?;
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
