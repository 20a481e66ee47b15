//! `ask`, which takes tables to a service and back. Its secret key lives only as long as the process.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::{BadRows, Client, Limits, Plan};
use cipherblas_formula::language::Formula;
use cipherblas_formula::names::listed;
use cipherblas_service::Remote;
use serde_json::json;

use super::answers::planned_names;
use super::decrypt::{Replies, ResultOptions, write_results};
use super::destinations::Destinations;
use super::encrypt::{Encrypting, Table};
use super::stages::{self, Sender};
use super::{ids, tokens};
use crate::args::{self, Named};
use crate::console::{Report, Warnings, timed};
use crate::files::{load_plan, read_small};
use crate::memory;
use crate::operands::{Tables, left_out_json, note_bad_rows, plan_operands, settle};

const NO_TEMPORARY_FILE: &str = "cannot write a temporary file; set TMPDIR to a folder with room";

pub fn ask(args: &args::Ask, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let remote = remote(args, limits)?;
    let name = args.name.clone().map_or_else(|| only_name(&remote), Ok)?;
    let plan = args.terms.accept(match &args.plan {
        Some(path) => load_plan(path, limits)?,
        None => remote.plan(&name)?,
    })?;
    check_operands(&plan, &args.encrypted)?;
    let settings = [&args.plan, &args.token_file, &args.tls_ca];
    let inputs = args.encrypted.iter().map(Named::file);
    let inputs = Vec::from_iter(inputs.chain(settings.into_iter().filter_map(Option::as_deref)));
    let destinations = Destinations::new(&args.output, planned_names(&plan), &inputs, args.force)?;
    let result_for_ids = destinations.result_for_ids(&args.id)?;

    let policy = args.rows.bad_rows;
    let formula = Formula::parse(plan.formula(), limits)?;
    let tables =
        Tables::new(&args.encrypted, &args.tables, Some(&plan), limits)?.with_ids(&args.id);
    let secret = args
        .encrypted
        .iter()
        .map(|named| tables.secret(named, policy));
    let mut operands = secret.collect::<Result<Vec<_>>>()?;
    // The shapes of the plain operands tell which axes meet.
    operands.extend(
        plan_operands(&plan)
            .into_iter()
            .filter(|own| !own.encrypted),
    );
    settle(&formula, &tables, &mut operands)?;
    let id_columns = tables.id_columns(&operands);
    let ids = ids::of_operands(&formula, &operands, id_columns, result_for_ids)?;
    operands.retain(|given| given.encrypted);
    let left_out = left_out_json(&operands);

    let (client, keygen_seconds) = new_client(args, &plan)?;
    let encrypting = Encrypting {
        plan: &plan,
        sender: Sender::Owner(client.clone()),
        bad_rows: policy,
        sends_header: !args.no_header,
    };
    let mut files = Vec::new();
    let mut clipped = Vec::new();
    let mut encrypt_seconds = 0.0;
    for given in operands {
        let table = Table::new(given)?;
        let operand = table.name;
        warnings.add(plan.input_warnings(operand, &table.shape));
        let cut = table.cut(&plan)?;
        let (file, sent) = temporary(|writer| encrypting.write(table, &cut, writer))?;
        // Skipped rows come back with the reply, and are told of then.
        if policy == BadRows::Clip {
            note_bad_rows(operand, policy, &sent.bad_rows);
            clipped.push((operand, sent.bad_rows));
        }
        encrypt_seconds += sent.seconds;
        files.push(file);
    }

    let (reply, service_seconds) = timed(|| exchange(&remote, &name, &client, files))?;
    let options = ResultOptions {
        destinations,
        ids,
        bad_rows: policy,
        by_position: args.tables.by_position,
        no_header: args.no_header,
    };
    let Report { text, mut json } =
        write_results(&client, Replies::received(&plan, reply)?, options, warnings)?;
    for (operand, rows) in clipped {
        json["bad_rows"][operand] = json!(rows);
    }
    json["name"] = name.into();
    json["formula"] = plan.formula().into();
    json["left_out"] = left_out;
    json["seconds"]["keygen"] = keygen_seconds.into();
    json["seconds"]["encrypt"] = encrypt_seconds.into();
    json["seconds"]["service"] = service_seconds.into();
    Ok(Report {
        text: format!(
            "{}\nThe service answered in {service_seconds:.3} s. {text}",
            stages::terms(&plan)
        ),
        json,
    })
}

fn remote(args: &args::Ask, limits: Limits) -> Result<Remote> {
    let mut builder = Remote::builder(&args.url)
        .timeout(args.timeout)
        .limits(limits);
    match &tokens::read(args.token_file.as_deref())?[..] {
        [] => {}
        [token] => builder = builder.token(token),
        _ => bail!("there are several tokens; give only your own"),
    }
    if args.plain_http {
        builder = builder.plain_http();
    }
    if let Some(path) = &args.tls_ca {
        builder = builder.authorities(&read_small(path)?);
    }
    Ok(builder.build()?)
}

fn only_name(remote: &Remote) -> Result<String> {
    match &remote.names()?[..] {
        [only] => Ok(only.clone()),
        [] => bail!("the service has no plan"),
        names => bail!(
            "the service has the plans {}; choose one with --name",
            listed(names)
        ),
    }
}

/// Refuses any tables but one for each encrypted operand, before the work of encrypting starts.
fn check_operands(plan: &Plan, given: &[Named]) -> Result<()> {
    let encrypted = plan_operands(plan).into_iter().filter(|own| own.encrypted);
    let needed = Vec::from_iter(encrypted.map(|own| own.name.to_owned()));
    let is_given = |name: &String| given.iter().any(|named| named.name == *name);
    ensure!(
        given.len() == needed.len() && needed.iter().all(is_given),
        "the plan computes {} and encrypts {}; give each of those once with -e, and no other",
        plan.formula().escape_debug(),
        listed(&needed)
    );
    Ok(())
}

/// A client with new keys, and the seconds that they took.
fn new_client(args: &args::Ask, plan: &Plan) -> Result<(Client, f64)> {
    let estimate = plan.memory(None)?;
    // The keys' file is held whole while it is sent.
    let sending = estimate.loaded_keys + plan.sizes().keys;
    memory::check(
        "making the keys",
        estimate.keygen.max(sending),
        "ask for a plan that was made with --max-keys",
    )?;
    let (mut client, seconds) = stages::keygen(plan)?;
    client = client.with_bad_rows(args.rows.bad_rows);
    if let Some(tolerance) = args.terms.required.tolerance {
        client = client.with_tolerance(tolerance)?;
    }
    Ok((client, seconds))
}

/// Sends the keys and the encrypted `operands`, and stores the reply. The service would not wait for it to be decrypted.
fn exchange(remote: &Remote, name: &str, client: &Client, mut operands: Vec<File>) -> Result<File> {
    let server = remote.register(name, client.plan(), client.public_keys())?;
    let stored = temporary(|writer| {
        let mut reply = server.eval_files(&mut operands)?;
        io::copy(&mut reply, writer).context("cannot receive the service's reply")
    });
    let (reply, _) = stored?;
    // Nobody will use these keys again. If this fails, the service forgets them when it needs the room.
    server.unregister().ok();
    Ok(reply)
}

/// A file with no name that holds what `write` has written, ready to be read.
fn temporary<T>(write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<(File, T)> {
    let mut writer = BufWriter::new(tempfile::tempfile().context(NO_TEMPORARY_FILE)?);
    let outcome = write(&mut writer)?;
    let mut file = writer.into_inner().context(NO_TEMPORARY_FILE)?;
    file.rewind()?;
    Ok((file, outcome))
}
