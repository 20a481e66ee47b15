//! Each stage of a job, on objects in memory. Those that take time return their seconds too.

use anyhow::Result;
use cipherblas::ndarray::IxDyn;
use cipherblas::{Ciphertext, Client, Encryptor, Job, Operand, Plan, PublicKeys, Server};
use serde_json::{Value, json};

use crate::args::{Method, PlanOptions, Scheme};
use crate::console::{self, timed, with_bar};
use crate::table::{Table, with_array};

/// Operands by name.
pub type Operands<'a, T> = [(&'a str, T)];

pub fn like(table: &Table) -> Operand {
    with_array!(table, array => Operand::like(array))
}

pub fn plan(
    mut job: Job,
    encrypted: &Operands<Operand>,
    plain: &Operands<Operand>,
    options: &PlanOptions,
) -> Result<Plan> {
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
    if options.guarantees.exact {
        job = job.exact();
    }
    if options.public_encryption {
        job = job.public_encryption();
    }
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
            Method::Schoolbook => cipherblas::Method::Schoolbook,
            Method::Strassen => cipherblas::Method::Strassen,
            Method::Cussen => cipherblas::Method::Cussen,
            Method::BosCoster => cipherblas::Method::BosCoster,
            Method::Table => cipherblas::Method::Table,
        });
    }
    if options.explain {
        console::note(job.explain()?);
    }
    Ok(job.plan()?)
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
        "bytes": { "keys": sizes.keys, "input": sizes.input, "output": sizes.output },
    })
}

/// Whoever encrypts.
pub enum Sender {
    Owner(Client),
    Anyone(Encryptor),
}

pub fn encrypt(sender: &Sender, name: &str, table: &Table) -> Result<(Ciphertext, f64)> {
    Ok(with_bar("encrypt", |progress| {
        with_array!(table, array => match sender {
            Sender::Owner(client) => client.with_progress(progress).encrypt(name, array),
            Sender::Anyone(encryptor) => encryptor.with_progress(progress).encrypt(name, array),
        })
    })?)
}

pub fn prepare(plan: &Plan, plain: &Operands<Table>) -> Result<(Server, f64)> {
    Ok(timed(|| {
        let mut builder = Server::builder(plan);
        for (name, table) in plain {
            builder = with_array!(table, array => builder.plain(name, array))?;
        }
        builder.prepare()
    })?)
}

pub fn eval(
    server: &Server,
    keys: &PublicKeys,
    inputs: &[Ciphertext],
) -> Result<(Ciphertext, f64)> {
    Ok(with_bar("eval", |progress| server.with_progress(progress).eval(keys, inputs))?)
}

pub fn decrypt(plan: &Plan, client: &Client, result: &Ciphertext) -> Result<(Table, f64)> {
    Ok(with_bar("decrypt", |progress| {
        let client = client.with_progress(progress);
        match plan.is_exact() {
            true => client.decrypt::<i64, IxDyn>(result).map(Table::Integer),
            false => client.decrypt::<f64, IxDyn>(result).map(Table::Real),
        }
    })?)
}
