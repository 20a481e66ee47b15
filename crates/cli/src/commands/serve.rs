//! `serve`, which prepares plans and answers requests for them until it is stopped.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use cipherblas::{Limits, Prepared};
use cipherblas_service::{Listener, ListenerBuilder, Service};
use serde_json::json;

use super::prepare::{Plain, PlainFiles, as_declared, noted_headers};
use super::signals::{Order, Signals};
use super::{headers, stages, tokens};
use crate::console::{self, Report, Warnings};
use crate::files::load_plan;
use crate::{args, memory};

/// The files of one plan that is served.
struct Entry<'a> {
    name: String,
    plan: &'a Path,
    prepared: Option<&'a Path>,
}

pub fn serve(args: &args::Serve, limits: Limits, warnings: &mut Warnings) -> Result<Report> {
    let entries = entries(args)?;
    let service_limits = args.serving.limits();
    let builder = listener(args)?.stall(service_limits.stall);
    builder.check()?;
    let service = Service::new(service_limits);
    for entry in &entries {
        entry.publish(&service, args, limits)?;
    }
    let mut signals = Signals::new()?;
    let listener = builder.start(service.router())?;
    if !args.listen.ip().is_loopback() && args.tls_cert.is_none() {
        warnings.say("without TLS, anyone on the way can read the tokens; pass --tls-cert and --tls-key, or put a proxy in front");
    }
    let url = listener.url();
    console::note(format_args!("Listening on {url}"));

    while signals.wait()? == Order::Reload {
        for entry in &entries {
            if let Err(error) = entry.publish(&service, args, limits) {
                warnings.say_again(format_args!("`{}` stays as it was: {error:#}", entry.name));
            }
        }
    }
    console::note("Finishing open requests");
    if let Err(error) = listener.stop(args.serving.grace) {
        warnings.say(error);
    }
    Ok(Report {
        text: format!("Stopped serving at {url}"),
        json: json!({
            "url": url,
            "plans": Vec::from_iter(entries.iter().map(|entry| &entry.name)),
        }),
    })
}

/// Names each plan, and finds its prepared weights.
fn entries(args: &args::Serve) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::<Entry>::new();
    for plan in &args.plans {
        let mut name = plan.name.clone();
        if name.is_empty() {
            let stem = plan.value.file_stem().unwrap_or_default();
            name = stem.to_string_lossy().into();
        }
        ensure!(
            entries.iter().all(|earlier| earlier.name != name),
            "two plans have the name `{name}`; name each, as in NAME=PLAN"
        );
        entries.push(Entry {
            name,
            plan: &plan.value,
            prepared: None,
        });
    }
    let has_one_plan = entries.len() == 1;
    ensure!(
        has_one_plan || args.plain.is_empty(),
        "-p does not say which plan an operand is for; run `prepare` for each plan, and pass --prepared NAME=FILE"
    );
    for prepared in &args.prepared {
        let is_meant = |entry: &&mut Entry| {
            entry.name == prepared.name || has_one_plan && prepared.name.is_empty()
        };
        let Some(entry) = entries.iter_mut().find(is_meant) else {
            bail!(
                "--prepared names no plan for {}; give it as NAME=FILE, with the name of a plan",
                prepared.value.display()
            );
        };
        let earlier = entry.prepared.replace(&prepared.value);
        ensure!(
            earlier.is_none(),
            "--prepared is given twice for `{}`",
            entry.name
        );
    }
    Ok(entries)
}

fn listener(args: &args::Serve) -> Result<ListenerBuilder> {
    let mut builder = Listener::builder(args.listen);
    for token in tokens::read(args.token_file.as_deref())? {
        builder = builder.token(&token)?;
    }
    if let Some(most) = args.serving.max_connections {
        builder = builder.connections(most);
    }
    match (&args.tls_cert, &args.tls_key) {
        (Some(certificate), Some(key)) => with_tls(builder, certificate, key),
        _ => Ok(builder),
    }
}

#[cfg(feature = "tls")]
fn with_tls(builder: ListenerBuilder, certificate: &Path, key: &Path) -> Result<ListenerBuilder> {
    use crate::files::read_small;

    Ok(builder.tls(&read_small(certificate)?, &read_small(key)?)?)
}

#[cfg(not(feature = "tls"))]
fn with_tls(_: ListenerBuilder, _: &Path, _: &Path) -> Result<ListenerBuilder> {
    bail!("--tls-cert needs a build with the feature `tls`")
}

impl Entry<'_> {
    /// Reads the plan and its weights, and serves them in place of any earlier ones.
    fn publish(&self, service: &Service, args: &args::Serve, limits: Limits) -> Result<()> {
        let plan = args.terms.accept(load_plan(self.plan, limits)?)?;
        let memory = plan.memory(Some(1))?;
        memory::check("serving", memory.eval, memory::PLAN_FOR_LESS)?;
        let files = PlainFiles {
            files: &args.plain,
            options: &args.tables,
            limits,
        };
        let Plain {
            builder,
            headers: mut unplanned,
            ..
        } = files.read(&plan, as_declared(&plan))?;
        let server = if let Some(path) = self.prepared {
            let prepared =
                Prepared::map(&plan, path).with_context(|| path.display().to_string())?;
            unplanned.extend(noted_headers(prepared.notes())?);
            builder.prepare_from(&prepared)?
        } else {
            let server = builder.prepare();
            server.with_context(|| format!("cannot prepare `{}`", self.name))?
        };
        unplanned.retain(|_| !args.no_header);
        let columns = headers::agreed(&unplanned, &plan.source().targets[0].shape);
        service.publish_with_columns(&self.name, server, &columns)?;
        console::note(format_args!(
            "Loaded `{}`. {} Each client's keys take up to {} of memory.",
            self.name,
            stages::terms(&plan),
            ByteSize(memory.loaded_keys).display().si()
        ));
        Ok(())
    }
}
