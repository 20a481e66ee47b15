//! `keygen`, which checks a plan against the client's demands and makes keys for it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cipherblas::{Client, FileKind, Limits};
use serde_json::json;

use super::stages;
use crate::console::{Report, with_bar};
use crate::files::load_plan;
use crate::output::{self, Output, Staged};
use crate::{args, memory};

pub fn keygen(args: &args::Keygen, limits: Limits) -> Result<Report> {
    let inputs = Vec::from_iter([&*args.plan].into_iter().chain(args.reuse.as_deref()));
    let secret = args
        .secret
        .as_ref()
        .map(|path| Output::new(path, FileKind::SecretKey, &inputs, args.force))
        .transpose()?;
    let public = Output::new(&args.public, FileKind::PublicKeys, &inputs, args.force)?;
    ensure!(
        !secret
            .as_ref()
            .is_some_and(|secret| secret.collides_with(&public)),
        "--secret and --public name the same file; give two names"
    );
    let plan = args.terms.accept(load_plan(&args.plan, limits)?)?;
    memory::check(
        "making the keys",
        plan.memory(None)?.keygen,
        "plan again with --max-keys",
    )?;
    if let Some(secret) = &secret {
        ensure!(
            secret.file().is_some() || !plan.needs_count() || args.terms.private_result,
            "this key needs a count of shown values in a file beside it, and {secret} is no file; give --secret a file's \
             name. If results are never shown or encrypted again, pass --private-result"
        );
    }
    let (client, seconds) = match &args.reuse {
        Some(path) => with_bar("keygen".into(), |progress| {
            Client::reuse_key_file(&plan, path, progress)
        }),
        None => stages::keygen(&plan),
    }?;
    let key = client.fingerprint().to_string();
    let write_public = |writer: &mut dyn Write| Ok(client.public_keys().write_to(writer)?);
    let staged_public = public.stage(Box::new(write_public))?;
    let mut count = None;
    let mut made = if let Some(secret) = &secret {
        count = store_secret(&client, secret, staged_public)?;
        format!("Made key {key}. Keep {secret} to yourself, and give {public} to the server.")
    } else {
        staged_public.commit()?;
        format!("Made new public keys for key {key}. Give {public} to the server.")
    };
    if let Some(count) = &count {
        made += &format!(
            "\nThe values that are shown under this key are counted in {}. Keep that file in the key's folder.",
            count.display()
        );
    }
    Ok(Report {
        text: format!("{}\n{made}", stages::terms(&plan)),
        json: json!({
            "key": key,
            "count": count.map(|path| path.display().to_string()),
            "formula": plan.formula(),
            "error_bound": plan.error_bound(),
            "measured_error": plan.measured_error(),
            "seconds": { "keygen": seconds },
        }),
    })
}

/// Puts the `public` keys, the secret key and any count in place, all or none. It gives the count's file.
fn store_secret(client: &Client, secret: &Output, public: Staged) -> Result<Option<PathBuf>> {
    let staged = secret.stage(Box::new(|writer| Ok(client.write_secret_key(writer)?)))?;
    let count = match secret.file() {
        Some(path) => client.save_count_beside(path)?,
        None => None,
    };
    // The secret goes last, so that an old one is lost only when nothing more can fail.
    let committed = output::commit_both(public, staged);
    if let (Err(_), Some(count)) = (&committed, &count) {
        // The first failure is the one to report.
        fs::remove_file(count).ok();
    }
    committed.map(|()| count)
}
