//! How large a table is, and whether that is within the limits.

use anyhow::{Context, Result, ensure};
use cipherblas::Limits;

/// numpy has no more either. The library's own limit is lower, and comes with its operand's name.
const MOST_AXES: usize = 64;

/// The memory that a table of this shape takes.
pub fn bytes(shape: &[usize]) -> u64 {
    entries(shape).saturating_mul(size_of::<f64>() as u64)
}

/// The number of entries in a table of this shape. It saturates, since a file may declare anything.
pub fn entries(shape: &[usize]) -> u64 {
    shape
        .iter()
        .fold(1, |total: u64, &len| total.saturating_mul(len as u64))
}

/// Refuses a shape with too many axes or entries.
pub fn check_entries(shape: &[usize], limits: Limits) -> Result<()> {
    let most = limits.entries;
    ensure!(
        shape.len() <= MOST_AXES,
        "the table has {} axes",
        shape.len()
    );
    ensure!(
        entries(shape) <= most,
        "the table passes the limit of {most} entries"
    );
    Ok(())
}

/// Refuses an array that is too large to be read whole.
pub fn check_memory(shape: &[usize], limits: Limits) -> Result<()> {
    let bytes = bytes(shape);
    let most = limits.memory_bytes;
    ensure!(
        bytes <= most,
        "the table takes {bytes} bytes, and the limit is {most}; raise --limit memory"
    );
    Ok(())
}

/// Room for `count` values. Reserved pages cost nothing until a file really fills them.
pub fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let reserved = values.try_reserve_exact(count).ok();
    reserved
        .map(|()| values)
        .with_context(|| format!("{count} entries do not fit in memory"))
}
