//! The tokens of `serve` and `ask`. They are never arguments, which other users of the machine can see.

use std::env;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::files::read_small;

const VARIABLE: &str = "CIPHERBLAS_TOKEN";

/// The lines of `file`, or else of the environment variable. There are none only if neither is given.
pub fn read(file: Option<&Path>) -> Result<Vec<String>> {
    let (bytes, source) = match (file, env::var_os(VARIABLE)) {
        (Some(path), _) => (read_small(path)?, path.display().to_string()),
        (None, Some(value)) => (value.into_encoded_bytes(), VARIABLE.into()),
        (None, None) => return Ok(Vec::new()),
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let tokens = Vec::from_iter(lines.map(String::from));
    ensure!(
        !tokens.is_empty(),
        "{source} holds no token; `openssl rand -hex 16` makes one"
    );
    Ok(tokens)
}
