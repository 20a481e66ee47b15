//! What one cell holds: a number, something that stands in a number's place, or a name.

use std::borrow::Cow;
use std::ops::Range;

use csv::StringRecord;

use super::hints::Decimal;

/// Words with which statistics programs and spreadsheets mark a missing value.
const MISSING: [&str; 5] = ["na", "n/a", "null", "none", "?"];
/// Words that stand for a value in a table of measurements. Any one could also name a column.
const PLACEHOLDERS: [&str; 12] = [
    "nd", "n.d.", "n/d", "n.a.", "bdl", "bql", "blq", "nil", "tbd", "missing", "true", "false",
];
/// Words that people put before an amount.
const QUALIFIERS: [&str; 9] = [
    "about", "approx", "around", "ca", "circa", "chf", "eur", "gbp", "usd",
];
/// Numbers that may be years where they label columns.
const YEARS: Range<usize> = 1900..2100;

/// The cells of a record, without their padding.
pub fn cells(record: &StringRecord) -> impl DoubleEndedIterator<Item = &str> {
    record.iter().map(bare)
}

/// A cell without its padding. The parser leaves the quotes on one that starts with a space.
pub fn bare(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted
        .filter(|_| cell.starts_with(char::is_whitespace))
        .map_or(trimmed, str::trim)
}

/// The number of cells up to the last one that is not empty.
pub fn used_len(record: &StringRecord) -> usize {
    record.len()
        - cells(record)
            .rev()
            .take_while(|cell| cell.is_empty())
            .count()
}

/// Whether `text` is a sign and digits, with no point or exponent.
pub fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A finite number from a cell.
pub struct Number {
    pub value: f64,
    /// Whether it is written with no fraction and no exponent.
    pub is_integer: bool,
}

/// Reads a cell. Thousands may be grouped only if `decimal` says which mark is which.
pub fn number(cell: &str, decimal: Option<Decimal>) -> Option<Number> {
    let text = match decimal {
        None => Cow::Borrowed(cell),
        Some(Decimal::Point) => ungrouped(cell, '.', ',')?,
        Some(Decimal::Comma) => ungrouped(cell, ',', '.')?,
    };
    let value = text.parse().ok().filter(|value: &f64| value.is_finite())?;
    Some(Number {
        value,
        is_integer: is_integer(&text),
    })
}

/// Whether a cell is a number under either decimal mark.
pub fn could_be_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma]
        .into_iter()
        .any(|mark| number(cell, Some(mark)).is_some())
}

/// The cell in the form 1234.5, or `None` if a group mark stands in the wrong place.
fn ungrouped(cell: &str, decimal_mark: char, group_mark: char) -> Option<Cow<'_, str>> {
    if !cell.contains([',', group_mark]) {
        return Some(cell.into());
    }
    let (whole, fraction) = cell.split_once(decimal_mark).unwrap_or((cell, ""));
    let is_misplaced = whole.contains(group_mark) && !is_grouped(whole, group_mark);
    if is_misplaced || fraction.contains(group_mark) {
        return None;
    }
    Some(
        cell.replace(group_mark, "")
            .replace(decimal_mark, ".")
            .into(),
    )
}

/// Whether `text` is an integer with `mark` between its thousands, as 1.200 may be and 0.125 not.
pub fn is_grouped(text: &str, mark: char) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let Some((leading, rest)) = digits.split_once(mark) else {
        return false;
    };
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&leading.len())
        && is_digits(leading)
        && !leading.starts_with('0')
        && rest
            .split(mark)
            .all(|group| group.len() == 3 && is_digits(group))
}

fn is_among(words: &[&str], cell: &str) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell marks a missing value, or holds a spreadsheet's error such as `#DIV/0!`.
pub fn is_missing(cell: &str) -> bool {
    let is_error = cell.strip_prefix('#').is_some_and(|code| {
        let is_shouted = !code.contains(|c: char| c.is_lowercase() || c == ' ');
        is_shouted && (code.ends_with(['!', '?']) || code.contains(['/', '#']))
    });
    is_error || is_among(&MISSING, cell) || cell.parse().is_ok_and(f64::is_nan)
}

/// Whether a cell is a number, or an attempt at one. A row with such a cell is no header.
/// An apostrophe in front marks text, as it does in a spreadsheet.
pub fn looks_like_data(cell: &str) -> bool {
    let is_numeric = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
    !cell.starts_with('\'') && (is_numeric || cell.parse::<f64>().is_ok() || is_missing(cell))
}

/// Whether a cell such as `72kg`, `about 12`, `<LOD`, `ND` or `-` may stand for a value. A row with nothing
/// but such cells is not trusted as a header.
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
    !cell.starts_with('\'') && (is_quantity || is_placeholder || from_first_word.is_empty())
}

/// Whether a line is a remark that a program put above its table: numpy's `# …` or Excel's `sep=;`.
pub fn is_comment(line: &str) -> bool {
    line == "#" || line.starts_with("# ") || line.starts_with("sep=")
}

/// Whether a row of numbers reads like the labels of columns: pandas' 0, 1, 2, … or a run of years.
pub fn are_labels(row: impl IntoIterator<Item: AsRef<str>>) -> bool {
    let mut row = row.into_iter().peekable();
    let first = row
        .peek()
        .and_then(|cell| cell.as_ref().parse::<usize>().ok());
    first.is_some_and(|first| {
        let is_start = first == 0 || YEARS.contains(&first);
        is_start
            && row
                .zip(first..)
                .all(|(cell, label)| cell.as_ref() == label.to_string())
    })
}

/// Whether the first of several rows may be a header. pandas labels a single column 0, but a single
/// year is far more often data than a label.
pub fn are_doubted(row: &[impl AsRef<str>]) -> bool {
    are_labels(row) && (row.len() > 1 || row[0].as_ref() == "0")
}
