//! `encrypt`, which holds one row block at a time.

use anyhow::{Context, Result};
use cipherblas::{BadRows, Client, Cut, Encryptor, Error, FileKind, Limits, PublicKeys};
use serde_json::json;

use super::headers;
use super::stages::{self, Sender};
use crate::console::{Report, Warnings};
use crate::files::{self, load, load_plan};
use crate::operands::{Tables, left_out_json, note_bad_rows};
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
    let policy = args.rows.bad_rows;
    let operands = [tables.secret(&args.operand, policy)?];
    tables.check_names(&operands)?;
    let left_out = left_out_json(&operands);
    let [given] = operands;
    given.settle()?;
    let shape = given.shape();
    let names = given.names();
    let mut source = given.into_source().context("the operand is no table")?;

    let cut = Cut::new(&plan, name, &shape)?;
    warnings.add(plan.input_warnings(name, &shape));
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
    let sender = match sender {
        Sender::Owner(client) => Sender::Owner(client.with_bad_rows(policy)),
        Sender::Anyone(encryptor) => Sender::Anyone(encryptor.with_bad_rows(policy)?),
    };

    let blocks = cut.blocks().len();
    let mut seconds = 0.0;
    let mut bad_rows = Vec::new();
    let header = headers::unplanned(&plan, name, names.clone()).filter(|_| !args.no_header);
    output.write(|writer| {
        for (index, range) in cut.blocks().enumerate() {
            let rows = source.read(range.clone())?;
            let encrypted = stages::encrypt_block(&sender, &cut, index, &rows);
            if policy == BadRows::Refuse && matches!(encrypted, Err(Error::OutOfBounds(_))) {
                // The table's own names may say more than the plan's.
                plan.check_rows(name, &rows, range.start, &names)
                    .map_err(stages::with_remedy_for_rows)?;
            }
            let (mut block, taken) = encrypted?;
            // A sender with only the public keys cannot seal names, and so sends none.
            if let (Sender::Owner(client), Some(header), 0) = (&sender, &header, index) {
                block = client
                    .seal_columns(block, &header.names)
                    .context(headers::HEADER_REFUSED)?;
            }
            block.write_to(&mut *writer)?;
            bad_rows.extend_from_slice(block.bad_rows());
            seconds += taken;
        }
        Ok(())
    })?;
    note_bad_rows(name, policy, &bad_rows);
    let noun = if blocks == 1 {
        "row block"
    } else {
        "row blocks"
    };
    Ok(Report {
        text: format!("Encrypted {name} as {blocks} {noun} in {seconds:.3} s. Wrote {output}"),
        json: json!({
            "blocks": blocks,
            "left_out": left_out,
            "bad_rows": { name: bad_rows },
            "seconds": { "encrypt": seconds },
        }),
    })
}
