//! The values of options, read from their text.

use std::ops::Range;
use std::path::{Path, PathBuf};

use cipherblas::{Limits, Security};
use cipherblas_formula::language::is_name_char;

use crate::table::{holds_tensors, locate};

/// One field of the limits, and its value.
pub type Limit = (fn(&mut Limits) -> &mut u64, u64);

/// An argument of the form `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Named {
    /// It is empty for a file that gives plain operands by the names of its tensors.
    pub name: String,
    pub value: PathBuf,
}

impl Named {
    /// The file that the value names, without the name of a tensor in it.
    pub fn file(&self) -> &Path {
        locate(&self.value).0
    }
}

pub fn named(text: &str) -> Result<Named, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok(Named {
            name: name.into(),
            value: value.into(),
        }),
        _ => Err("give a name, `=` and a value, such as x=data.npy"),
    }
}

/// `NAME=VALUE`, or a file of tensors alone. A path such as `runs/lr=0.1/model.npz` has no name in front.
pub fn named_or_tensors(text: &str) -> Result<Named, &'static str> {
    let has_name = text
        .split_once('=')
        .is_some_and(|(name, _)| !name.contains(['/', '\\', '.']));
    if has_name || !holds_tensors(Path::new(text)) {
        return named(text);
    }
    Ok(Named {
        name: String::new(),
        value: text.into(),
    })
}

/// The two parts of an output that may be `NAME=FILE`.
pub fn split_output(argument: &Path) -> Option<(&str, &Path)> {
    let (name, file) = argument.to_str()?.split_once('=')?;
    name.chars()
        .all(is_name_char)
        .then_some((name, Path::new(file)))
}

pub fn blocks(text: &str) -> Result<Range<usize>, &'static str> {
    let end = |text: &str, open| {
        if text.is_empty() {
            Some(open)
        } else {
            text.parse().ok()
        }
    };
    let range = text
        .split_once("..")
        .and_then(|(a, b)| Some(end(a, 0)?..end(b, usize::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("give A..B with A below B, or A.. for the rest")
}

pub fn tolerance(text: &str) -> Result<f64, &'static str> {
    let positive = text
        .parse()
        .ok()
        .filter(|value: &f64| *value > 0.0 && value.is_finite());
    positive.ok_or("give a positive number, or use --exact")
}

/// The multiplications in a row that kept data has room for.
#[derive(Clone, Copy, Debug)]
pub enum Depth {
    Limited(u32),
    Unlimited,
}

pub fn depth(text: &str) -> Result<Depth, &'static str> {
    if text == "unlimited" {
        return Ok(Depth::Unlimited);
    }
    text.parse()
        .map(Depth::Limited)
        .map_err(|_| "give a number of multiplications, or `unlimited`")
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text).map_err(|_| "give a number of bytes, such as 500kB or 2GiB")
}

pub fn limit(text: &str) -> Result<Limit, &'static str> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    let field: fn(&mut Limits) -> &mut u64 = match name {
        "file" => |limits| &mut limits.file_bytes,
        "memory" => |limits| &mut limits.memory_bytes,
        "entries" => |limits| &mut limits.entries,
        "rows" => |limits| &mut limits.rows,
        "formula" => |limits| &mut limits.formula_bytes,
        "nesting" => |limits| &mut limits.formula_depth,
        _ => {
            return Err(
                "give file, memory, entries, rows, formula or nesting, then `=` and a number",
            );
        }
    };
    Ok((field, size(value)?))
}

pub fn security(text: &str) -> Result<Security, &'static str> {
    text.parse()
        .ok()
        .and_then(Security::from_bits)
        .ok_or("give 128, 192 or 256")
}
