//! What one cell holds: a number, something that stands in a number's place, or a name.

use std::ops::Range;

use super::number::{Readings, is_number};

/// Words with which statistics programs and spreadsheets mark a missing value.
const MISSING: [&str; 9] = [
    "na", "n/a", "<na>", "nan", "-nan", "null", "none", "?", "\\n",
];
const INFINITE: [&str; 2] = ["inf", "infinity"];
/// Words that stand for a value in a table of measurements. Any one could also name a column.
const PLACEHOLDERS: [&str; 10] = [
    "nd", "n.d.", "n/d", "n.a.", "bdl", "bql", "blq", "nil", "tbd", "missing",
];
/// Words that people put before an amount.
const QUALIFIERS: [&str; 9] = [
    "about", "approx", "around", "ca", "circa", "chf", "eur", "gbp", "usd",
];
/// Numbers that may be years where they label columns.
const YEARS: Range<usize> = 1900..2100;

pub enum Cell {
    Number(Readings),
    /// True, False or an infinity, which are values only among other values.
    Word(f64),
    Missing,
    Text,
}

impl Cell {
    pub fn of(cell: &str) -> Self {
        if let Some(readings) = Readings::of(cell) {
            return Self::Number(readings);
        }
        if cell.eq_ignore_ascii_case("true") {
            Self::Word(1.0)
        } else if cell.eq_ignore_ascii_case("false") {
            Self::Word(0.0)
        } else if is_among(&INFINITE, cell.trim_start_matches(['-', '+'])) {
            Self::Word(if cell.starts_with('-') {
                f64::NEG_INFINITY
            } else {
                f64::INFINITY
            })
        } else if cell.is_empty() || is_among(&MISSING, cell) || is_error_code(cell) {
            Self::Missing
        } else {
            Self::Text
        }
    }

    pub fn is_value(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Word(_))
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text)
    }
}

pub fn is_among(words: &[&str], cell: &str) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell holds a spreadsheet's error, such as `#DIV/0!`.
pub fn is_error_code(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|code| {
        let is_shouted = !code.contains(|c: char| c.is_lowercase() || c == ' ');
        is_shouted && (code.ends_with(['!', '?']) || code.contains(['/', '#']))
    })
}

/// Whether a cell has digits and no letters, as numbers and dates do.
pub fn is_numeric(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic)
}

/// Whether a cell that is no number has digits on both sides of a dash, a slash, a colon or a point.
/// Dates and times do, and so do telephone numbers.
pub fn is_like_date(cell: &str) -> bool {
    let is_joint = |bytes: &[u8]| {
        bytes[0].is_ascii_digit() && b"-/:.".contains(&bytes[1]) && bytes[2].is_ascii_digit()
    };
    let joints = cell.as_bytes().windows(3).filter(|bytes| is_joint(bytes));
    let (points, others): (Vec<_>, Vec<_>) = joints.partition(|bytes| bytes[1] == b'.');
    (points.len() > 1 || !others.is_empty())
        && !cell.contains([',', ';', '|', '\t'])
        && !cell.split_whitespace().all(is_number)
}

/// Whether a cell such as `72kg`, `about 12`, `<LOD`, `ND` or `-` may stand for a value. A row with nothing
/// but such cells is not trusted as a header. An apostrophe in front marks text, as in a spreadsheet.
pub fn may_be_data(cell: &str) -> bool {
    let from_first_word = cell.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, rest) = from_first_word.split_once(' ').unwrap_or_default();
    let amount = if is_among(&QUALIFIERS, word.trim_end_matches('.')) {
        rest
    } else {
        from_first_word
    };
    let is_quantity = amount.starts_with(char::is_numeric);
    let is_placeholder = is_among(&PLACEHOLDERS, cell) || cell.starts_with(['<', '>']);
    !cell.starts_with('\'')
        && (is_quantity
            || is_placeholder
            || from_first_word.is_empty()
            || !Cell::of(cell).is_text())
}

/// Whether two cells of text are of one kind: equal, or with digits in the same places.
pub fn are_alike(one: &str, other: &str) -> bool {
    let pattern = |cell: &str| {
        let mut pattern = Vec::from_iter(
            cell.chars()
                .map(|c| if c.is_ascii_digit() { '0' } else { c }),
        );
        pattern.dedup_by(|one, other| *one == '0' && *other == '0');
        pattern
    };
    !one.is_empty() && pattern(one) == pattern(other)
}

/// Whether numbers read like the labels of columns: pandas' 0, 1, 2, … or a run of years.
pub fn are_labels(row: &[impl AsRef<str>]) -> bool {
    let first = row
        .first()
        .and_then(|cell| cell.as_ref().parse::<usize>().ok());
    first.is_some_and(|first| {
        let is_start = first == 0 || YEARS.contains(&first);
        is_start
            && row
                .iter()
                .zip(first..)
                .all(|(cell, label)| cell.as_ref() == label.to_string())
    })
}

/// Whether the first of several rows may be a header. pandas labels a single column 0, but a single
/// year is far more often data than a label.
pub fn are_doubted(row: &[impl AsRef<str>]) -> bool {
    are_labels(row) && (row.len() > 1 || row[0].as_ref() == "0")
}

/// Whether integers beside a column of text may name their columns: years, or three or more in equal steps.
pub fn may_name_columns(row: &[&str]) -> bool {
    let Ok(numbers) = row
        .iter()
        .map(|cell| cell.parse::<i32>())
        .collect::<Result<Vec<_>, _>>()
    else {
        return false;
    };
    let steps = Vec::from_iter(
        numbers
            .windows(2)
            .map(|pair| i64::from(pair[1]) - i64::from(pair[0])),
    );
    let is_even = steps.len() > 1 && steps.iter().all(|&step| step == steps[0] && step != 0);
    let is_year = |&number: &i32| usize::try_from(number).is_ok_and(|year| YEARS.contains(&year));
    are_doubted(row) || is_even || numbers.iter().all(is_year)
}
