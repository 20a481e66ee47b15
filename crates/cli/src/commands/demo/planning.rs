//! Plans a job of the demo from tables in memory.

use anyhow::{Context, Result};
use cipherblas::ndarray::ArrayD;
use cipherblas::{BadRows, Job, Plan};

use crate::operands::Sampled;
use crate::table::Source;

type Plain<'a> = Vec<(&'a str, ArrayD<f64>)>;

/// The job on these tables, of which the first is encrypted. Returns its plan, and the tables as a trial takes them.
pub fn planned<'a>(
    job: Job,
    tables: Vec<(&'a str, Source)>,
) -> Result<(Plan, Sampled<'a>, Plain<'a>)> {
    let mut tables = tables
        .into_iter()
        .map(|(name, source)| Sampled::new(name, source, BadRows::Refuse, None));
    let mut secret = tables.next().context("the job has no operand")??;
    let mut job = job
        .public_bounds()
        .encrypted(secret.name, secret.measure_kept()?);
    let mut plain = Vec::new();
    for table in tables {
        let mut table = table?;
        job = job.plain(table.name, table.measure_kept()?);
        plain.push((table.name, table.source.into_array()?));
    }
    Ok((job.plan()?, secret, plain))
}
