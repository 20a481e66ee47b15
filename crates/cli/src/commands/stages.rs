//! Each stage of a job, on objects in memory. Those that take time return their seconds too.

use anyhow::{Result, anyhow};
use cipherblas::ndarray::ArrayD;
use cipherblas::{Answer, Ciphertext, Client, Cut, Encryptor, Job, Plan, Server};
use serde_json::{Value, json};

use crate::args::{Goal, Method, PlanOptions, Scheme};
use crate::console::{self, Warnings, timed, with_bar};

/// The job with its options.
pub fn with_options(mut job: Job, options: &PlanOptions) -> Job {
    job = job.security(options.guarantees.security);
    if let Some(tolerance) = options.guarantees.tolerance {
        job = job.tolerance(tolerance);
    }
    let switches = [
        (options.guarantees.exact, Job::exact as fn(Job) -> Job),
        (options.guarantees.share_result, Job::share_result),
        (options.public_encryption, Job::public_encryption),
        (options.hide_plain, Job::hide_plain),
        (options.public_plain, Job::public_plain),
        (options.private_result, Job::private_result),
        (options.client_steps, Job::client_steps),
    ];
    job = switches.into_iter().fold(
        job,
        |job, (is_on, switch)| if is_on { switch(job) } else { job },
    );
    job = options
        .relative_tolerance
        .into_iter()
        .fold(job, Job::relative_tolerance);
    job = options
        .measured_tolerance
        .into_iter()
        .fold(job, Job::measured_tolerance);
    job = options.requests.into_iter().fold(job, Job::requests);
    job = options.max_keys.into_iter().fold(job, Job::max_key_bytes);
    job = options
        .max_memory
        .into_iter()
        .fold(job, Job::max_memory_bytes);
    job = job.least(match options.least {
        None => cipherblas::Goal::Overall,
        Some(Goal::Time) => cipherblas::Goal::Time,
        Some(Goal::Traffic) => cipherblas::Goal::Traffic,
    });
    job = match options.scheme {
        None => job,
        Some(Scheme::Ckks) => job.scheme(cipherblas::Scheme::Ckks),
        Some(Scheme::Bfv) => job.scheme(cipherblas::Scheme::Bfv),
        Some(Scheme::Ristretto) => job.scheme(cipherblas::Scheme::Ristretto),
        Some(Scheme::P256) => job.scheme(cipherblas::Scheme::P256),
        Some(Scheme::Paillier) => job.scheme(cipherblas::Scheme::Paillier),
        Some(Scheme::Any) => job.any_scheme(),
    };
    if let Some(method) = options.method {
        job = job.method(match method {
            Method::Blas => cipherblas::Method::Blas,
            Method::Diagonal => cipherblas::Method::Diagonal,
            Method::Bicyclic => cipherblas::Method::Bicyclic,
            Method::Tensor => cipherblas::Method::Tensor,
            Method::Network => cipherblas::Method::Network,
            Method::Schoolbook => cipherblas::Method::Schoolbook,
            Method::Strassen => cipherblas::Method::Strassen,
            Method::Cussen => cipherblas::Method::Cussen,
            Method::BosCoster => cipherblas::Method::BosCoster,
            Method::Table => cipherblas::Method::Table,
        });
    }
    job
}

pub fn plan(job: Job, options: &PlanOptions, warnings: &mut Warnings) -> Result<Plan> {
    let job = with_options(job, options);
    if options.explain {
        console::note(job.explain()?);
    }
    let plan = job.plan()?;
    warnings.add(plan.warnings());
    Ok(plan)
}

/// The JSON keys that describe a plan.
pub fn plan_json(plan: &Plan) -> Value {
    let sizes = plan.sizes();
    json!({
        "method": plan.method().to_string(),
        "scheme": plan.scheme().to_string(),
        "ring_degree": plan.ring_degree(),
        "log_q": plan.log_q(),
        "security_bits": plan.security().bits(),
        "error_bound": plan.error_bound(),
        "measured_error": plan.measured_error(),
        "formula": plan.formula(),
        "bootstraps": plan.bootstraps(),
        "counted_values": plan.counted_values(),
        "protects_replies": plan.protects_replies(),
        "protects_results": plan.protects_results(),
        "shows_more_than_results": plan.shows_more_than_results(),
        "hides_plain": plan.hides_plain(),
        "shareable": plan.is_shareable(),
        "keeps_results": plan.keeps_results(),
        "bytes": { "keys": sizes.keys, "input": sizes.input, "output": sizes.output },
    })
}

/// What a side agrees to when it uses a plan that it may not have made.
pub fn terms(plan: &Plan) -> String {
    let accuracy = if plan.is_exact() {
        "exactly".into()
    } else {
        format!("within {:.2e}{}", plan.error_bound(), measured(plan))
    };
    format!(
        "Plan {} computes {}, {accuracy}.",
        plan.fingerprint(),
        plan.formula().escape_debug()
    )
}

/// A remark to follow an error bound, if the plan has a measured error.
pub fn measured(plan: &Plan) -> String {
    plan.measured_error()
        .map(|error| format!(" (the error measured on its sample is {error:.2e})"))
        .unwrap_or_default()
}

pub fn keygen(plan: &Plan) -> cipherblas::Result<(Client, f64)> {
    with_bar("keygen".into(), |progress| {
        Client::generate_with_progress(plan, progress)
    })
}

/// Whoever encrypts.
pub enum Sender {
    Owner(Client),
    Anyone(Encryptor),
}

pub fn encrypt_block(
    sender: &Sender,
    cut: &Cut,
    index: usize,
    rows: &ArrayD<f64>,
) -> cipherblas::Result<(Ciphertext, f64)> {
    with_bar(
        label("encrypt", index, cut.blocks().len()),
        |progress| match sender {
            Sender::Owner(key) => key.with_progress(progress).encrypt_block(cut, index, rows),
            Sender::Anyone(key) => key.with_progress(progress).encrypt_block(cut, index, rows),
        },
    )
}

/// Adds the option that would let a refused row pass.
pub fn with_remedy_for_rows(error: cipherblas::Error) -> anyhow::Error {
    match error {
        cipherblas::Error::OutOfBounds(entry) if entry.row.is_some() => {
            anyhow!("{entry}. To go on without it, pass --bad-rows skip")
        }
        other => other.into(),
    }
}

/// An error of the program, for a function that the library calls.
pub fn as_library_error(error: anyhow::Error) -> cipherblas::Error {
    std::io::Error::other(format!("{error:#}")).into()
}

/// Names the progress bar of one row block.
pub fn label(stage: &str, index: usize, total: usize) -> String {
    if total == 1 {
        stage.into()
    } else {
        format!("{stage} {}/{total}", index + 1)
    }
}

/// The server takes the tables over, so that they are not held twice.
pub fn prepare(plan: &Plan, plain: Vec<(&str, ArrayD<f64>)>) -> Result<(Server, f64)> {
    timed(|| {
        let mut builder = Server::builder(plan);
        for (name, table) in plain {
            builder = builder.plain_owned(name, table)?;
        }
        Ok(builder.prepare()?)
    })
}

pub fn decrypt(
    label: String,
    client: &Client,
    replies: &[Ciphertext],
    warnings: &mut Warnings,
) -> Result<(Vec<Answer>, f64)> {
    let (answers, seconds) = with_bar(label, |progress| {
        client.with_progress(progress).decrypt_all(replies)
    })?;
    warnings.add(answers.iter().flat_map(Answer::warnings));
    Ok((answers, seconds))
}
