//! Matching two lists of names, and showing names in messages.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cipherblas_base::{Error, Result, limits};

/// The names along one axis. It is empty if there are none.
pub type Names = Arc<[String]>;

/// A name without what does not count: its case, the spaces around it, and the apostrophe that marks
/// text in a spreadsheet.
pub fn comparable(name: &str) -> String {
    name.trim().trim_start_matches('\'').to_lowercase()
}

/// Whether two lists have the same names in the same order.
pub fn are_equal(one: &[String], other: &[String]) -> bool {
    let [one, other] = [one, other].map(|names| names.iter().map(|name| comparable(name)));
    one.eq(other)
}

/// Whether two lists have a name in common.
pub fn overlap(one: &[String], other: &[String]) -> bool {
    let known = HashSet::<String>::from_iter(one.iter().map(|name| comparable(name)));
    let mut others = other.iter().map(|name| comparable(name));
    others.any(|name| !name.is_empty() && known.contains(&name))
}

/// Why names cannot be matched.
#[derive(Debug, PartialEq)]
pub enum Unmatched {
    Missing {
        name: String,
        nearest: Option<String>,
    },
    Repeated(String),
}

impl Unmatched {
    /// The cause, for a `subject` whose `line`, such as a column, was looked for.
    pub fn explain(&self, subject: &str, line: &str) -> String {
        match self {
            Self::Missing { name, nearest } => {
                let hint = nearest
                    .as_ref()
                    .map(|nearest| format!(" (the nearest is {})", quoted(nearest)));
                format!(
                    "{subject} has no {line} {}{}",
                    quoted(name),
                    hint.unwrap_or_default()
                )
            }
            Self::Repeated(name) => format!(
                "the name {} stands for more than one {line} of {subject}",
                quoted(name)
            ),
        }
    }
}

/// The place in `given` of each name that is `wanted`. Equal lists match even if a name repeats.
pub fn places(wanted: &[String], given: &[String]) -> Result<Vec<usize>, Unmatched> {
    if are_equal(wanted, given) {
        return Ok((0..given.len()).collect());
    }
    let mut known = HashMap::<String, Vec<usize>>::new();
    for (place, name) in given.iter().enumerate() {
        known.entry(comparable(name)).or_default().push(place);
    }
    let mut taken = HashSet::new();
    let place = |name: &String| match known.get(&comparable(name)).map(Vec::as_slice) {
        Some(&[place]) if taken.insert(place) => Ok(place),
        Some(_) => Err(Unmatched::Repeated(name.clone())),
        None => Err(Unmatched::Missing {
            name: name.clone(),
            nearest: nearest(name, wanted, given),
        }),
    };
    wanted.iter().map(place).collect()
}

/// The name in `given` that is most like a `missing` one. Those that are not `wanted` go first.
fn nearest(missing: &str, wanted: &[String], given: &[String]) -> Option<String> {
    /// Comparing takes quadratic time, so it sees only this many characters.
    const COMPARED: usize = 64;
    let start = |name: &str| String::from_iter(comparable(name).chars().take(COMPARED));
    let wanted = HashSet::<String>::from_iter(wanted.iter().map(|name| comparable(name)));
    let missing = start(missing);
    let rank = |name: &&String| {
        // Floats that are not negative have the same order as their bits.
        let likeness = strsim::normalized_damerau_levenshtein(&missing, &start(name)).to_bits();
        (!wanted.contains(&comparable(name)), likeness)
    };
    given
        .iter()
        .filter(|name| !name.is_empty())
        .max_by_key(rank)
        .cloned()
}

/// Refuses names that do not suit the last axis of this shape, or that take too many bytes.
pub fn check_fit(names: &[String], shape: &[usize]) -> Result<()> {
    let columns = shape.last().copied().unwrap_or(0);
    if !names.is_empty() && names.len() != columns {
        return Err(Error::Invalid(format!(
            "{} names do not fit {columns} columns",
            names.len()
        )));
    }
    // A name's length takes up to three bytes.
    let bytes = names.iter().map(|name| name.len() as u64 + 3).sum();
    limits::check(
        "the size of the column names in bytes",
        bytes,
        limits::NAME_BYTES,
    )
}

/// A name from a file, cut short and with its control characters escaped.
pub fn quoted(name: &str) -> String {
    const MOST: usize = 120;
    let shown: String = name.chars().take(MOST).collect();
    let rest = if shown.len() < name.len() { "…" } else { "" };
    format!("`{}{rest}`", shown.escape_debug())
}

/// The first few of some items, and the number of the others.
pub fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 20;
    let count = items.len();
    let shown = Vec::from_iter(items.take(MOST)).join(", ");
    if count > MOST {
        format!("{shown} and {} more", count - MOST)
    } else {
        shown
    }
}

/// The first few of some names, each of them [`quoted`].
pub fn listed(names: &[String]) -> String {
    first_few(names.iter().map(|name| quoted(name)))
}
