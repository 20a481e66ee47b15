//! `keygen`, which checks a plan against the client's demands and makes keys for it.

use anyhow::{Result, ensure};
use cipherblas::{Client, FileKind, Limits};
use serde_json::json;

use super::stages;
use crate::console::{Report, timed};
use crate::files::load_plan;
use crate::output::{self, Output};
use crate::{args, memory};

pub fn keygen(args: &args::Keygen, limits: Limits) -> Result<Report> {
    let secret = Output::new(&args.secret, FileKind::SecretKey, &[&args.plan], args.force)?;
    let public = Output::new(
        &args.public,
        FileKind::PublicKeys,
        &[&args.plan],
        args.force,
    )?;
    ensure!(
        !secret.collides_with(&public),
        "--secret and --public name the same file; give two names"
    );

    let mut plan = load_plan(&args.plan, limits)?.require_security(args.required.security)?;
    let exactness = args.required.exact.then_some(0.0);
    if let Some(tolerance) = args.required.tolerance.or(exactness) {
        plan = plan.require_tolerance(tolerance)?;
    }
    if args.required.share_result {
        plan = plan.require_shareable()?;
    }
    if args.private_result {
        plan = plan.accept_private_result();
    }
    memory::check(
        "making the keys",
        plan.memory(None)?.keygen,
        "plan again with --max-keys",
    )?;
    let (client, seconds) = timed(|| Client::generate(&plan))?;
    let keys = client.public_keys();
    let staged_secret = secret.stage(Box::new(|writer| Ok(client.write_secret_key(writer)?)))?;
    let staged_public = public.stage(Box::new(|writer| Ok(keys.write_to(writer)?)))?;
    // The secret goes last, so that an old one is lost only when nothing more can fail.
    output::commit_both(staged_public, staged_secret)?;

    let key = keys.fingerprint().to_string();
    Ok(Report {
        text: format!(
            "{}\nMade key {key}. Keep {secret} to yourself, and give {public} to the server.",
            stages::terms(&plan)
        ),
        json: json!({
            "key": key,
            "formula": plan.formula(),
            "error_bound": plan.error_bound(),
            "seconds": { "keygen": seconds },
        }),
    })
}
