//! `encrypt`, which holds one row block at a time.

use std::io::Write;

use anyhow::{Context, Result};
use cipherblas::{BadRows, Client, Cut, Encryptor, Error, FileKind, Limits, Plan, PublicKeys};
use serde_json::json;

use super::headers;
use super::stages::{self, Sender};
use crate::console::{Report, Warnings, timed};
use crate::files::{self, load, load_plan};
use crate::operands::{Given, Tables, left_out_json, note_bad_rows};
use crate::output::Output;
use crate::table::Source;
use crate::{args, memory};

pub fn encrypt(args: &args::Encrypt, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let name = &args.operand.name;
    let inputs = [&args.plan, &args.key, args.operand.file()];
    let mut plan = load_plan(&args.plan, limits)?;
    let kind = if plan.uses_kept_data() {
        FileKind::Kept
    } else {
        FileKind::Ciphertext
    };
    let output = Output::new(&args.output, kind, &inputs, args.force)?;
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
    let table = Table::new(given)?;
    let Sent {
        blocks,
        bad_rows,
        seconds,
    } = if plan.uses_kept_data() {
        keep(args, &plan, table, &output)?
    } else {
        warnings.add(plan.input_warnings(name, &table.shape));
        send(args, &plan, table, &output)?
    };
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

/// The table of an operand that is about to be encrypted.
pub struct Table<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    /// Those of its columns, or none.
    names: Vec<String>,
    source: Source,
}

impl<'a> Table<'a> {
    pub fn new(given: Given<'a>) -> Result<Self> {
        given.settle()?;
        Ok(Self {
            name: given.name,
            shape: given.shape(),
            names: given.names(),
            source: given.into_source().context("the operand is no table")?,
        })
    }

    /// Cuts it into row blocks, if there is memory to encrypt one.
    pub fn cut(&self, plan: &Plan) -> Result<Cut> {
        let cut = Cut::new(plan, self.name, &self.shape)?;
        let first = cut.blocks().next().filter(|_| plan.is_row_wise(self.name));
        check_memory(plan, first.map(|rows| rows.len()))?;
        Ok(cut)
    }
}

#[derive(Default)]
pub struct Sent {
    pub blocks: usize,
    pub bad_rows: Vec<usize>,
    pub seconds: f64,
}

/// Encrypts tables for one plan.
pub struct Encrypting<'a> {
    pub plan: &'a Plan,
    pub sender: Sender,
    pub bad_rows: BadRows,
    /// Whether to send the column names that the plan lacks.
    pub sends_header: bool,
}

/// Refuses to encrypt this many `block_rows` at a time if there is no memory for that.
fn check_memory(plan: &Plan, block_rows: Option<usize>) -> Result<()> {
    memory::check(
        "encrypting",
        plan.memory(block_rows)?.encrypt,
        memory::PLAN_FOR_LESS,
    )
}

fn sender(args: &args::Encrypt, plan: &Plan) -> Result<Sender> {
    let policy = args.rows.bad_rows;
    if files::kind(&args.key) == Some(FileKind::PublicKeys) {
        let encryptor = load(&args.key, |file| {
            Encryptor::new(plan, &PublicKeys::read_from(plan, file)?)
        })?;
        return Ok(Sender::Anyone(encryptor.with_bad_rows(policy)?));
    }
    let client = Client::borrow_key_file(plan, &args.key)?;
    Ok(Sender::Owner(client.with_bad_rows(policy)))
}

/// Encrypts for one plan.
fn send(args: &args::Encrypt, plan: &Plan, table: Table, output: &Output) -> Result<Sent> {
    let cut = table.cut(plan)?;
    let encrypting = Encrypting {
        plan,
        sender: sender(args, plan)?,
        bad_rows: args.rows.bad_rows,
        sends_header: !args.no_header,
    };
    let mut sent = Sent::default();
    output.write(|writer| {
        sent = encrypting.write(table, &cut, writer)?;
        Ok(())
    })?;
    Ok(sent)
}

impl Encrypting<'_> {
    /// Writes the ciphertext of `table`, a block of its `cut` at a time.
    pub fn write(&self, mut table: Table, cut: &Cut, writer: &mut dyn Write) -> Result<Sent> {
        let plan = self.plan;
        let mut sent = Sent {
            blocks: cut.blocks().len(),
            ..Sent::default()
        };
        let header =
            headers::unplanned(plan, table.name, table.names.clone()).filter(|_| self.sends_header);
        for (index, range) in cut.blocks().enumerate() {
            let rows = table.source.read(range.clone())?;
            let encrypted = stages::encrypt_block(&self.sender, cut, index, &rows);
            if self.bad_rows == BadRows::Refuse && matches!(encrypted, Err(Error::OutOfBounds(_))) {
                // The table's own names may say more than the plan's.
                plan.check_rows(table.name, &rows, range.start, &table.names)
                    .map_err(stages::with_remedy_for_rows)?;
            }
            let (mut block, taken) = encrypted?;
            // A sender with only the public keys cannot seal names, and so sends none.
            if let (Sender::Owner(client), Some(header), 0) = (&self.sender, &header, index) {
                block = client
                    .seal_columns(block, &header.names)
                    .context(headers::HEADER_REFUSED)?;
            }
            block.write_to(&mut *writer)?;
            sent.bad_rows.extend_from_slice(block.bad_rows());
            sent.seconds += taken;
        }
        Ok(sent)
    }
}

/// Encrypts for the server to keep. The seconds include reading and writing.
fn keep(args: &args::Encrypt, plan: &Plan, table: Table, output: &Output) -> Result<Sent> {
    let Table {
        name,
        shape,
        mut names,
        mut source,
    } = table;
    check_memory(plan, None)?;
    let sender = sender(args, plan)?;
    if args.no_header || plan.column_names(name).is_some() {
        names.clear();
    }
    let read = |rows| source.read(rows).map_err(stages::as_library_error);
    let mut bad_rows = Vec::new();
    let ((), seconds) = timed(|| {
        output.write(|writer| {
            let kept = match &sender {
                Sender::Owner(client) => client.keep_to(name, &shape, &names, read, writer),
                Sender::Anyone(encryptor) => encryptor.keep_to(name, &shape, read, writer),
            };
            bad_rows = kept.map_err(stages::with_remedy_for_rows)?;
            Ok(())
        })
    })?;
    let skipped = if args.rows.bad_rows == BadRows::Skip {
        bad_rows.len()
    } else {
        0
    };
    let rows = shape.first().map_or(1, |rows| rows - skipped);
    Ok(Sent {
        blocks: plan.kept_blocks_of(name, rows)?,
        bad_rows,
        seconds,
    })
}
