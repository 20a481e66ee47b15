//! Operands declared as `DIMS:LO..HI`, with perhaps norms and names after that.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cipherblas::Operand;

use crate::table::csv::is_integer;
use crate::table::locate;

/// Names may hold anything, so they come last.
const NAMES: &str = ":names=";

pub struct Spec {
    pub operand: Operand,
    pub shape: Vec<usize>,
    /// The names of its columns, or none.
    pub names: Vec<String>,
}

/// The operand that `argument` declares, or `None` if it names a table. One of `any_size` needs no range.
pub fn parse(argument: &Path, any_size: bool) -> Result<Option<Spec>> {
    let text = argument.to_string_lossy();
    let (bounds, names) = text.split_once(NAMES).unwrap_or((&text, ""));
    if argument.exists()
        || locate(Path::new(bounds)).1.is_some()
        || !text.starts_with(|c: char| c.is_ascii_digit())
        || Path::new(bounds).extension().is_some_and(is_word)
    {
        return Ok(None);
    }
    let hint = || {
        format!(
            "`{text}` is neither a file nor DIMS:LO..HI[:norm=R], such as 2048x768:-2.0..2.0:norm=8"
        )
    };
    declared(bounds, split_names(names), any_size)
        .map(Some)
        .with_context(hint)
}

/// Tells an extension such as `npy` from the digits after a decimal point.
fn is_word(extension: &std::ffi::OsStr) -> bool {
    !extension.is_empty()
        && extension
            .as_encoded_bytes()
            .iter()
            .all(u8::is_ascii_alphabetic)
}

fn declared(text: &str, names: Vec<String>, any_size: bool) -> Result<Spec> {
    let parts = Vec::from_iter(text.split(':'));
    let shape: Vec<usize> = parts[0]
        .split('x')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .context("bad dimensions")?;
    let (range, norms) = match (&parts[1..], any_size) {
        ([], true) => {
            return Ok(Spec {
                operand: Operand::any_size(shape.clone()),
                shape,
                names,
            });
        }
        (_, true) => bail!("under --any-size it has only dimensions"),
        ([range, norms @ ..], false) => (range, norms),
        ([], false) => bail!("it needs dimensions and a range"),
    };
    // In `0...5`, either end could own the third dot.
    let (low, high) = range
        .split_once("..")
        .filter(|_| !range.contains("..."))
        .context("the range needs two dots")?;
    let mut operand = if is_integer(low) && is_integer(high) {
        Operand::integer(
            shape.clone(),
            low.parse().context("bad range")?..=high.parse().context("bad range")?,
        )
    } else {
        Operand::real(
            shape.clone(),
            low.parse().context("bad range")?..=high.parse().context("bad range")?,
        )
    };
    for norm in norms {
        let (kind, limit) = norm.split_once('=').unwrap_or_default();
        if kind == "limits" {
            let limits = limit
                .split(',')
                .map(str::parse)
                .collect::<Result<Vec<_>, _>>();
            operand = operand.column_limits(limits.context("bad limits")?);
            continue;
        }
        let declare = match kind {
            "norm" => Operand::norm,
            "spectral" => Operand::spectral_norm,
            "norm1" => Operand::column_one_norm,
            _ => {
                bail!(
                    "a part after the range must start with norm=, limits=, spectral=, norm1= or names="
                )
            }
        };
        operand = declare(operand, limit.parse().context("bad norm")?);
    }
    Ok(Spec {
        operand,
        shape,
        names,
    })
}

/// The names in a list, which is written as a line of CSV.
pub fn split_names(list: &str) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(list.as_bytes());
    let record = reader
        .records()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    record.iter().map(|name| name.trim().into()).collect()
}

/// The argument that declares an operand with these `bounds` and `names`, as a shell takes it.
pub fn argument(operand: &str, bounds: &str, names: &[String]) -> Result<String> {
    let declaration = format!("{operand}={bounds}");
    if names.is_empty() {
        return Ok(declaration);
    }
    let mut list = csv::Writer::from_writer(Vec::new());
    list.write_record(names)?;
    let list = String::from_utf8(list.into_inner()?)?;
    Ok(shlex::try_quote(&format!("{declaration}{NAMES}{}", list.trim_end()))?.into())
}
