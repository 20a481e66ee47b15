//! Naming one tensor of a file that holds many.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, bail};

use crate::console::{listed, quoted};

/// Splits `model.safetensors:layer.weight` into a file and a name. Either may hold a colon too.
pub fn locate(argument: &Path) -> (&Path, Option<&str>) {
    let split = |text| {
        let splits = str::match_indices(text, ':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        splits
            .map(|(file, name): (_, &str)| (Path::new(file), Some(name)))
            .find(|(file, _)| {
                let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
                (extension == "safetensors" || extension == "npz") && !file.is_dir()
            })
    };
    argument
        .to_str()
        .filter(|_| !argument.exists())
        .and_then(split)
        .unwrap_or((argument, None))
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
        // In a large model, the list would otherwise seldom reach the tensor that was meant.
        let shared = |name: &str| {
            name.bytes()
                .zip(wanted.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        names.sort_by_cached_key(|name| {
            (!name.contains(wanted), Reverse(shared(name)), name.clone())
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
