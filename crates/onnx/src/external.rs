//! Weights that lie in a file beside the model.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use cipherblas_base::{Error, Result};

use crate::proto::Tensor;
use crate::refusal::{damaged, quoted};

/// The `len` bytes of a tensor whose data is external to a model in this `folder`.
pub(crate) fn read(tensor: &Tensor, len: usize, folder: Option<&Path>) -> Result<Vec<u8>> {
    let name = quoted(&tensor.name);
    let folder = folder.ok_or_else(|| {
        Error::Invalid(format!(
            "the weight {name} is external data, so the model must be read from its file"
        ))
    })?;
    let entry = |key| {
        let found = tensor.external_data.iter().find(|entry| entry.key == key);
        found.map(|entry| &entry.value[..])
    };
    let number = |key, default| {
        let parsed = entry(key).map_or(Ok(default), str::parse::<u64>);
        parsed.map_err(|_| damaged(format_args!("the {key} of {name} is no number")))
    };
    let location =
        entry("location").ok_or_else(|| damaged(format_args!("{name} names no file")))?;
    let offset = number("offset", 0)?;
    if number("length", len as u64)? != len as u64 {
        return Err(damaged(format_args!(
            "the data of {name} does not fit its shape"
        )));
    }

    let labelled =
        |error: Error| error.labelled(format_args!("the external data {}", quoted(location)));
    let path = confined(folder, Path::new(location)).map_err(labelled)?;
    read_range(&path, offset, len).map_err(labelled)
}

/// The real path of a regular file within the `folder`.
fn confined(folder: &Path, location: &Path) -> Result<PathBuf> {
    let outside = || Error::Damaged("it must be a file within the model's folder".into());
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !location.components().all(descends) {
        return Err(outside());
    }
    let folder = folder.canonicalize()?;
    let path = folder.join(location).canonicalize()?;
    // Opening a named pipe would wait for a writer.
    if !path.starts_with(&folder) || !path.is_file() {
        return Err(outside());
    }
    Ok(path)
}

fn read_range(path: &Path, offset: u64, len: usize) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    if offset.saturating_add(len as u64) > file.metadata()?.len() {
        return Err(Error::Damaged("it ends before the weights do".into()));
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = vec![0; len];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
