//! Reading formulas, plans, keys and ciphertexts.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::{BlockReader, FileKind, Kept, Limits, Plan};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::table::STDIN;

/// Reads the one object in a file. There is no buffer, which would keep a copy of a secret key.
pub fn load<T>(path: &Path, read: impl FnOnce(&mut File) -> cipherblas::Result<T>) -> Result<T> {
    let attempt = || {
        let mut file = File::open(path)?;
        let object = read(&mut file)?;
        ensure!(
            file.read(&mut [0])? == 0,
            "the file is damaged: more bytes follow its end"
        );
        Ok(object)
    };
    attempt().with_context(|| path.display().to_string())
}

pub fn load_plan(path: &Path, limits: Limits) -> Result<Plan> {
    load(path, |file| Plan::read_within(file, limits))
}

/// The copy of its plan in the secret key at `path`. A pipe has none, because it can be read only once.
pub fn plan_in_key(path: &Path, limits: Limits) -> Result<Plan> {
    ensure!(path.is_file(), "{} is not a file", path.display());
    let plan = Plan::read_from_secret_key(File::open(path)?, limits);
    plan.with_context(|| path.display().to_string())
}

/// The text of a FORMULA, which may name a file.
pub fn formula_text(argument: &str, limits: Limits) -> Result<String> {
    if !argument.ends_with(".formula") {
        return Ok(argument.into());
    }
    // The parser refuses a text past the limit, so no more than that needs to be read.
    let most = limits
        .formula_bytes
        .min(cipherblas_base::limits::FORMULA_BYTES)
        + 1;
    let mut text = String::new();
    let read = File::open(argument).and_then(|file| {
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(file)
            .take(most)
            .read_to_string(&mut text)
    });
    read.with_context(|| format!("cannot read the formula in {argument}"))?;
    Ok(text)
}

/// Opens a ciphertext, to read it a row block at a time.
pub fn open_blocks(plan: &Plan, path: &Path) -> Result<BlockReader<File>> {
    let file = File::open(path).with_context(|| path.display().to_string())?;
    Ok(BlockReader::new(plan, path.display(), file)?)
}

/// Opens kept data. A file is read later, a block at a time.
pub fn open_kept(path: &Path) -> Result<Kept> {
    let kept = if path == Path::new(STDIN) {
        Kept::read_from(io::stdin().lock())
    } else {
        Kept::open(path)
    };
    kept.with_context(|| path.display().to_string())
}

/// The kind of cipherblas file at `path`, if it is one.
pub fn kind(path: &Path) -> Option<FileKind> {
    // Opening a pipe would block, or use up its data.
    path.is_file()
        .then(|| cipherblas::file_kind(File::open(path).ok()?).ok())?
}

/// The bytes of a file of tokens or certificates.
pub fn read_small(path: &Path) -> Result<Vec<u8>> {
    const MOST_BYTES: u64 = 1 << 24;
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    let count = read.with_context(|| path.display().to_string())?;
    ensure!(
        count as u64 <= MOST_BYTES,
        "{} is too long to hold tokens or certificates",
        path.display()
    );
    Ok(bytes)
}
