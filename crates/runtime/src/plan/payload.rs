//! The bytes of a plan's one block, in each format version.

use cipherblas_base::Result;
use cipherblas_formula::statement::Statement;
use cipherblas_program::parameters::Parameters;
use cipherblas_program::schedule::Schedule;
use cipherblas_program::stored;
use serde::de::DeserializeOwned;

use super::version1;

/// Version 1 starts with the length of its formula, which is never 0. So no bytes are a plan in two
/// versions, and a fingerprint names one plan.
const VERSION_2: [u8; 2] = [0, 2];

pub(super) fn version(bytes: &[u8]) -> u16 {
    if bytes.starts_with(&VERSION_2) { 2 } else { 1 }
}

pub(super) fn encode(statement: &Statement, schedule: &Schedule) -> Result<Vec<u8>> {
    stored::encode(&(VERSION_2, statement, schedule))
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Statement, Schedule)> {
    match bytes.strip_prefix(&VERSION_2) {
        Some(rest) => decode_as::<Statement>(rest),
        None => decode_as::<version1::Statement>(bytes),
    }
}

fn decode_as<S: DeserializeOwned + Into<Statement>>(bytes: &[u8]) -> Result<(Statement, Schedule)> {
    // The steps of a feature that is off do not decode, so that cause is looked for first.
    if let Ok(((_, parameters), _)) = postcard::take_from_bytes::<(S, Parameters)>(bytes) {
        parameters.check_feature()?;
    }
    let (statement, schedule): (S, Schedule) = stored::decode(bytes)?;
    Ok((statement.into(), schedule))
}
