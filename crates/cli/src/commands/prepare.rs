//! `prepare`, and the reading of a server's plain operands, which `eval` shares.

use anyhow::Result;
use cipherblas::{FileKind, Limits, Plan, Server, ServerBuilder};
use cipherblas_formula::language::Formula;
use serde_json::{Value, json};

use super::headers::{self, Header};
use super::stages;
use crate::args::{self, Named, TableOptions};
use crate::console::{Report, timed};
use crate::files::load_plan;
use crate::memory;
use crate::operands::{Content, Given, Tables, expand_bundles, left_out_json, read_whole, settle};
use crate::output::Output;

/// A server's tables, once they have been read.
pub struct Plain {
    /// It has taken the tables over, so that they are not held twice.
    pub builder: ServerBuilder<'static>,
    /// The names that a result may take, from tables and ciphertexts.
    pub headers: Vec<Header>,
    /// The columns that were left out, for the report.
    pub left_out: Value,
}

/// The plain operands as the command line has them.
pub struct PlainFiles<'a> {
    pub files: &'a [Named],
    pub options: &'a TableOptions,
    pub limits: Limits,
}

impl PlainFiles<'_> {
    /// Reads them, with their columns matched to those of the `encrypted` operands.
    pub fn read(&self, plan: &Plan, encrypted: Vec<Given>) -> Result<Plain> {
        let formula = Formula::parse(plan.formula(), self.limits)?;
        let is_encrypted = |name: &str| {
            plan.source()
                .statement
                .operands
                .iter()
                .any(|own| own.encrypted && own.name == name)
        };
        let files = expand_bundles(&formula, &is_encrypted, self.files, self.limits)?;
        let tables = Tables::new(&files, self.options, Some(plan), self.limits)?;
        let mut operands = Vec::from_iter(encrypted);
        for named in &files {
            operands.push(tables.plain(named)?);
        }
        settle(&formula, &tables, &mut operands)?;

        let left_out = left_out_json(&operands);
        let headers = operands
            .iter()
            .filter_map(|given| headers::unplanned(plan, given.name, given.names()));
        let headers = Vec::from_iter(headers);
        let mut builder = Server::builder(plan);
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
            builder = builder.plain_owned(name, values)?;
        }
        Ok(Plain {
            builder,
            headers,
            left_out,
        })
    }
}

/// The headers that `prepare` has noted in its file.
pub fn noted_headers(notes: &[u8]) -> Result<Vec<Header>> {
    if notes.is_empty() {
        return Ok(Vec::new());
    }
    let noted: Vec<(String, Vec<String>)> = serde_json::from_slice(notes)?;
    Ok(noted
        .into_iter()
        .map(|(operand, names)| Header { operand, names })
        .collect())
}

/// The encrypted operands, whose shapes say which axes of the plain ones meet.
pub fn as_declared(plan: &Plan) -> Vec<Given<'_>> {
    let operands = plan.source().statement.operands.iter();
    let encrypted = operands
        .filter(|operand| operand.encrypted)
        .map(|operand| Given {
            name: &operand.name,
            encrypted: true,
            content: Content::Encrypted {
                shape: operand.bounds.shape.clone(),
                names: Vec::new(),
            },
        });
    encrypted.collect()
}

pub fn prepare(args: &args::Prepare, limits: Limits) -> Result<Report> {
    let inputs = Vec::from_iter(args.plain.iter().map(Named::file).chain([&*args.plan]));
    let output = Output::new(&args.output, FileKind::Prepared, &inputs, args.force)?;
    let mut plan = load_plan(&args.plan, limits)?;
    if args.public_plain {
        plan = plan.accept_public_plain();
    }
    if args.client_steps {
        plan = plan.accept_client_steps();
    }
    plan.check_for_server()?;
    memory::check(
        "preparing",
        plan.memory(Some(1))?.eval,
        memory::PLAN_FOR_LESS,
    )?;
    let files = PlainFiles {
        files: &args.plain,
        options: &args.tables,
        limits,
    };
    let Plain {
        builder,
        headers,
        left_out,
    } = files.read(&plan, as_declared(&plan))?;
    let notes = Vec::from_iter(
        headers
            .iter()
            .map(|header| (&header.operand, &header.names)),
    );
    let builder = builder.with_notes(serde_json::to_vec(&notes)?);
    let ((), seconds) =
        timed(|| output.write(|writer| Ok(builder.prepare_to(writer).map(drop)?)))?;
    Ok(Report {
        text: format!(
            "{}\nPrepared and stored in {seconds:.3} s. Wrote {output}",
            stages::terms(&plan)
        ),
        json: json!({
            "method": plan.method().to_string(),
            "formula": plan.formula(),
            "left_out": left_out,
            "seconds": { "prepare": seconds },
        }),
    })
}
