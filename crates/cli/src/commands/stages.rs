//! Each stage of a job, on objects in memory. Those that take time return their seconds too.

use anyhow::Result;
use cipherblas::ndarray::ArrayD;
use cipherblas::{Ciphertext, Client, Cut, Element, Encryptor, Job, Operand, Plan, Server};
use serde_json::{Value, json};

use crate::args::{Goal, Method, PlanOptions, Scheme};
use crate::console::{self, Warnings, timed, with_bar};
use crate::memory;
use crate::table::{Table, with_array};

/// Operands by name.
pub type Operands<'a, T> = [(&'a str, T)];

pub fn like(table: &Table) -> Result<Operand> {
    memory::check(
        "measuring a table",
        table.widened_bytes(),
        "use a smaller table",
    )?;
    Ok(with_array!(table, array => Operand::like(array)))
}

/// The job with its operands and its options.
pub fn describe(
    mut job: Job,
    encrypted: &Operands<Operand>,
    plain: &Operands<Operand>,
    options: &PlanOptions,
) -> Job {
    for (name, operand) in encrypted {
        job = job.encrypted(name, operand.clone());
    }
    for (name, operand) in plain {
        job = job.plain(name, operand.clone());
    }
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
    ];
    job = switches.into_iter().fold(
        job,
        |job, (is_on, switch)| if is_on { switch(job) } else { job },
    );
    job = options
        .relative_tolerance
        .into_iter()
        .fold(job, Job::relative_tolerance);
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
            Method::Schoolbook => cipherblas::Method::Schoolbook,
            Method::Strassen => cipherblas::Method::Strassen,
            Method::Cussen => cipherblas::Method::Cussen,
            Method::BosCoster => cipherblas::Method::BosCoster,
            Method::Table => cipherblas::Method::Table,
        });
    }
    job
}

pub fn plan(job: &Job, options: &PlanOptions, warnings: &mut Warnings) -> Result<Plan> {
    if options.explain {
        console::note(job.explain()?);
    }
    let plan = crate::files::with_one_result(job.plan()?)?;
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
        "formula": plan.formula(),
        "protects_replies": plan.protects_replies(),
        "protects_results": plan.protects_results(),
        "hides_plain": plan.hides_plain(),
        "shareable": plan.is_shareable(),
        "bytes": { "keys": sizes.keys, "input": sizes.input, "output": sizes.output },
    })
}

/// What a side agrees to when it uses a plan that it may not have made.
pub fn terms(plan: &Plan) -> String {
    let accuracy = if plan.is_exact() {
        "exactly".into()
    } else {
        format!("within {:.2e}", plan.error_bound())
    };
    format!(
        "Plan {} computes {}, {accuracy}.",
        plan.fingerprint(),
        plan.formula().escape_debug()
    )
}

/// Whoever encrypts.
pub enum Sender {
    Owner(Client),
    Anyone(Encryptor),
}

pub fn encrypt(sender: &Sender, name: &str, table: &Table) -> Result<(Ciphertext, f64)> {
    Ok(with_bar("encrypt".into(), |progress| {
        with_array!(table, array => match sender {
            Sender::Owner(client) => client.with_progress(progress).encrypt(name, array),
            Sender::Anyone(encryptor) => encryptor.with_progress(progress).encrypt(name, array),
        })
    })?)
}

pub fn encrypt_block(
    sender: &Sender,
    cut: &Cut,
    index: usize,
    rows: &Table,
) -> Result<(Ciphertext, f64)> {
    Ok(with_bar(
        label("encrypt", index, cut.blocks().len()),
        |progress| {
            with_array!(rows, rows => match sender {
                Sender::Owner(key) => key.with_progress(progress).encrypt_block(cut, index, rows),
                Sender::Anyone(key) => key.with_progress(progress).encrypt_block(cut, index, rows),
            })
        },
    )?)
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
pub fn prepare(plan: &Plan, plain: Vec<(&str, Table)>) -> Result<(Server, f64)> {
    timed(|| {
        let mut builder = Server::builder(plan);
        for (name, table) in plain {
            builder = builder.plain_owned(name, table.into_reals()?)?;
        }
        Ok(builder.prepare()?)
    })
}

pub fn decrypt<T: Element>(
    label: String,
    client: &Client,
    result: &Ciphertext,
    warnings: &mut Warnings,
) -> Result<(ArrayD<T>, f64)> {
    let ((values, found), seconds) = with_bar(label, |progress| {
        client.with_progress(progress).decrypt_with_warnings(result)
    })?;
    warnings.add(found);
    Ok((values, seconds))
}
