//! `keygen`, which checks a plan against the client's demands and makes keys for it.

use std::io::Write;

use anyhow::{Result, ensure};
use cipherblas::{Client, FileKind, Limits};
use serde_json::json;

use super::stages;
use crate::console::{Report, timed};
use crate::files::{load, load_plan};
use crate::output::{self, Output};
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
    let (client, seconds) = timed(|| match &args.reuse {
        Some(path) => load(path, |file| Client::reuse_secret_key(&plan, file)),
        None => Ok(Client::generate(&plan)?),
    })?;
    let keys = client.public_keys();
    let key = keys.fingerprint().to_string();
    let write_public = |writer: &mut dyn Write| Ok(keys.write_to(writer)?);
    let made = if let Some(secret) = secret {
        let staged_secret =
            secret.stage(Box::new(|writer| Ok(client.write_secret_key(writer)?)))?;
        // The secret goes last, so that an old one is lost only when nothing more can fail.
        output::commit_both(public.stage(Box::new(write_public))?, staged_secret)?;
        format!("Made key {key}. Keep {secret} to yourself, and give {public} to the server.")
    } else {
        public.write(write_public)?;
        format!("Made new public keys for key {key}. Give {public} to the server.")
    };
    Ok(Report {
        text: format!("{}\n{made}", stages::terms(&plan)),
        json: json!({
            "key": key,
            "formula": plan.formula(),
            "error_bound": plan.error_bound(),
            "measured_error": plan.measured_error(),
            "seconds": { "keygen": seconds },
        }),
    })
}
