//! The public data on which a network's ranges and its measured error are found.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cipherblas::Job;
use cipherblas::ndarray::ArrayD;
use cipherblas_formula::names::quoted;

use super::given::{Content, Given};
use super::opening::Tables;
use super::sampling::read_whole;
use crate::args::Named;
use crate::{memory, table};

/// Gives the job the tables of `--sample`, if there are any. A plain table is its own sample.
///
/// The columns of the `operands` must be settled, because those of a sample are put in their order.
pub fn with_samples(
    mut job: Job,
    samples: &[Named],
    tables: &Tables,
    operands: &mut [Given],
) -> Result<Job> {
    if samples.is_empty() {
        return Ok(job);
    }
    for sample in samples {
        ensure!(
            operands.iter().any(|given| given.name == sample.name),
            "--sample names {}, which is not an operand",
            quoted(&sample.name)
        );
    }
    for given in operands {
        let name = given.name;
        let own = Vec::from_iter(samples.iter().filter(|sample| sample.name == name));
        let values = match (&own[..], &mut given.content) {
            ([sample], _) => read_sample(sample, given, tables)?,
            ([], Content::Table(source)) if !given.encrypted => {
                memory::check(
                    &format!("reading `{name}`"),
                    table::bytes(&source.shape()),
                    "use a smaller table",
                )?;
                source.read_all()?
            }
            ([], _) => bail!("`{name}` needs a sample too; pass --sample {name}=FILE"),
            _ => bail!("--sample names `{name}` twice; put its rows into one table"),
        };
        job = job.sample(name, &values);
    }
    Ok(job)
}

/// Reads a `sample` under the options for its `operand`, with that operand's columns.
fn read_sample(sample: &Named, operand: &Given, tables: &Tables) -> Result<ArrayD<f64>> {
    let shown = sample.value.display();
    let given = tables.plain(sample)?;
    let mut source = given.into_source().context("the sample is no table")?;
    let names = operand.names();
    let goes_by_name = !tables.options.by_position && !names.is_empty();
    if let Some(frame) = source.frame_mut()
        && goes_by_name
        && !frame.available_names().is_empty()
    {
        frame.pick(&names).map_err(|cause| {
            anyhow!(
                "{shown}: {}; give it the columns of `{}`, or pass --by-position",
                cause.explain("the sample", "column"),
                operand.name
            )
        })?;
    }
    source.fit(&operand.shape());
    let values = read_whole(&format!("the sample of `{}`", operand.name), source)?;
    ensure!(
        values.iter().all(|value| value.is_finite()),
        "{shown}: the sample has a value that is missing or infinite; leave that row out"
    );
    Ok(values)
}
