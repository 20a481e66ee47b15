//! Naming one tensor of a file that holds many.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, bail};
use cipherblas_formula::names::{listed, quoted};

/// Whether a file holds tensors with names, by its own name.
pub fn holds_tensors(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    extension == "safetensors" || extension == "npz" || is_model(file)
}

/// Whether a file is an ONNX model, by its name.
pub fn is_model(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// Splits `model.safetensors:layer.weight` into a file and a name. Either may hold a colon too.
pub fn locate(argument: &Path) -> (&Path, Option<&str>) {
    let Some(text) = argument.to_str().filter(|_| !argument.exists()) else {
        return (argument, None);
    };
    for (colon, _) in text.match_indices(':') {
        let file = Path::new(&text[..colon]);
        if holds_tensors(file) && !file.is_dir() {
            return (file, Some(&text[colon + 1..]));
        }
    }
    (argument, None)
}

/// The tensor that an argument asks for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub name: Option<&'a str>,
    pub operand: &'a str,
    /// The names of all the job's operands.
    pub operands: &'a [&'a str],
    /// Whether another operand is read from the same file.
    pub shares_file: bool,
}

impl Wanted<'_> {
    /// Without a name, it is the tensor that is named like the operand. Failing that it is the only
    /// one, unless that may be meant for another operand.
    pub fn choose(self, mut names: Vec<String>) -> Result<String> {
        let wanted = self.name.unwrap_or(self.operand);
        if names.iter().any(|name| name == wanted) {
            return Ok(wanted.into());
        }
        // Only the first few are listed, so the nearest names go first.
        names.sort_by_cached_key(|name| {
            // Floats that are not negative have the same order as their bits.
            let likeness = strsim::jaro_winkler(name, wanted).to_bits();
            (!name.contains(wanted), Reverse(likeness), name.clone())
        });
        match (self.name, &names[..]) {
            (_, []) => bail!("the file holds no tensor"),
            (None, [only]) if self.shares_file || self.operands.contains(&&only[..]) => bail!(
                "the file has no tensor `{wanted}`, and its only one, {}, may be another operand's; give another file, or put a colon and that name after the file's",
                quoted(only)
            ),
            (None, [only]) => Ok(only.clone()),
            (None, _) => bail!(
                "the file holds {} tensors; put a colon and one of these names after the file's: {}",
                names.len(),
                listed(&names)
            ),
            (Some(name), _) => {
                bail!(
                    "the file has no tensor {}; it holds {}",
                    quoted(name),
                    listed(&names)
                )
            }
        }
    }
}
