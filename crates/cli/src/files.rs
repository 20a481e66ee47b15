//! Reading plans, keys and ciphertexts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::{BlockReader, FileKind, Limits, Plan};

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
    with_one_result(load(path, |file| Plan::read_within(file, limits))?)
}

/// The copy of its plan in the secret key at `path`. A pipe has none, because it can be read only once.
pub fn plan_in_key(path: &Path, limits: Limits) -> Result<Plan> {
    ensure!(path.is_file(), "{} is not a file", path.display());
    let plan = Plan::read_from_secret_key(File::open(path)?, limits);
    with_one_result(plan.with_context(|| path.display().to_string())?)
}

/// Refuses a plan with several results, because each command writes one table.
pub fn with_one_result(plan: Plan) -> Result<Plan> {
    let count = plan.results();
    ensure!(
        count == 1,
        "the formula has {count} results, and this program writes one; plan each by itself, or use the Rust library"
    );
    Ok(plan)
}

/// Opens a ciphertext, to read it a row block at a time.
pub fn open_blocks(plan: &Plan, path: &Path) -> Result<BlockReader<File>> {
    let file = File::open(path).with_context(|| path.display().to_string())?;
    Ok(BlockReader::new(plan, path.display(), file)?)
}

/// The kind of cipherblas file at `path`, if it is one.
pub fn kind(path: &Path) -> Option<FileKind> {
    // Opening a pipe would block, or use up its data.
    path.is_file()
        .then(|| cipherblas::file_kind(File::open(path).ok()?).ok())?
}
