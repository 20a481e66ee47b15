//! Finds the character between a table's cells.

use std::io::{Cursor, Read};

use anyhow::{Result, bail};

use super::cells::Cell;
use super::header::MOST_TEXT_BYTES;
use super::number::is_number;
use super::records::{Line, Records, bare};
use crate::table::hints::{Decimal, HeaderRow, Hints, Separator};

/// Enough to reach the numbers below the longest text that may stand above them.
const SAMPLE_BYTES: u64 = MOST_TEXT_BYTES + (1 << 16);
/// Each separator is tried on this many lines, or on as many as first pass these bytes.
const TRIED_LINES: usize = 64;
const TRIED_BYTES: usize = 1 << 16;

/// In a tie, an earlier one wins, since commas and spaces also occur inside numbers.
const MARKS: [Separator; 4] = [
    Separator::Semicolon,
    Separator::Tab,
    Separator::Bar,
    Separator::Comma,
];

/// The text and the number of a line that is not blank.
type Numbered<'a> = (&'a str, usize);

/// The separator of the table that `text` starts with. It is the one that leaves the most digits in numbers.
pub fn find(text: impl Read, hints: &Hints) -> Result<Separator> {
    if let Some(separator) = hints.separator {
        return Ok(separator);
    }
    let mut bytes = Vec::new();
    text.take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
    let sample = String::from_utf8_lossy(&bytes)
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n");
    let numbered = sample.split(['\n', '\r']).zip(1..);
    let mut lines =
        Vec::from_iter(numbered.filter(|(text, _)| !text.trim().is_empty() && !is_remark(text)));
    // The last line of a full sample is cut short. It still serves if it is the longer one.
    if let [.., (before, _), (cut, _)] = lines[..]
        && bytes.len() as u64 == SAMPLE_BYTES
        && cut.len() <= before.len()
    {
        lines.pop();
    }

    let trials = MARKS.map(|separator| Trial::new(&lines, separator));
    let splitting = trials.iter().rev().filter(|trial| trial.width > 1);
    let best = splitting
        .max_by_key(|trial| trial.digits)
        .unwrap_or(&trials[MARKS.len() - 1]);
    if best.separator != Separator::Tab && are_split_by_spaces(&lines, best, hints)? {
        return Ok(Separator::Spaces);
    }
    if best.separator == Separator::Comma && commas_are_in_numbers(&lines, hints)? {
        return Ok(Separator::Absent);
    }
    Ok(best.separator)
}

fn is_remark(line: &str) -> bool {
    ["# ", "% ", "// ", "sep="]
        .iter()
        .any(|mark| line.trim_start().starts_with(mark))
}

/// How one separator splits a sample.
struct Trial {
    separator: Separator,
    /// The last lines, from the end.
    tail: Vec<Line>,
    /// The cells in the last line that has a number, or else in the last line.
    width: usize,
    /// The digits in all cells of the tail that are numbers.
    digits: usize,
    /// Whether the last line above the numbers has as many cells as they do.
    fits_header: bool,
}

impl Trial {
    fn new(lines: &[Numbered], separator: Separator) -> Self {
        let split = |&(text, number): &Numbered| {
            let start = &text.as_bytes()[..text.len().min(TRIED_BYTES * 4)];
            let start = String::from_utf8_lossy(start).into_owned();
            let mut records = Records::new(Box::new(Cursor::new(start)), separator);
            let mut line = records
                .advance()
                .ok()
                .filter(|&is_read| is_read)
                .map(|_| records.line)?;
            line.number = number;
            Some(line)
        };
        let mut bytes = 0;
        let has_room = |(text, _): &&Numbered| {
            bytes += text.len();
            bytes - text.len() < TRIED_BYTES
        };
        let tail = Vec::from_iter(
            lines
                .iter()
                .rev()
                .take(TRIED_LINES)
                .take_while(has_room)
                .filter_map(split),
        );
        let last = tail
            .iter()
            .find(|line| digits_in(line) > 0)
            .or(tail.first());
        let width = last.map_or(0, Line::len);
        let above = lines
            .iter()
            .take(TRIED_LINES)
            .filter_map(split)
            .take_while(|line| digits_in(line) == 0);
        Self {
            separator,
            width,
            digits: tail.iter().map(digits_in).sum(),
            fits_header: above.last().is_some_and(|header| header.len() == width),
            tail,
        }
    }
}

/// The digits in the values of a line. True and False count as one.
fn digits_in(line: &Line) -> usize {
    let values = line.cells().filter(|cell| Cell::of(cell).is_value());
    values
        .map(|cell| cell.bytes().filter(u8::is_ascii_digit).count().max(1))
        .sum()
}

/// Whether spaces do better than the `best` of the other separators. They also group digits and stand
/// between words, so only a run of equally long lines counts for them.
fn are_split_by_spaces(lines: &[Numbered], best: &Trial, hints: &Hints) -> Result<bool> {
    let spaces = Trial::new(lines, Separator::Spaces);
    // An address can have more digits than the numbers beside it, but then the header has no such columns.
    let has_own_header =
        best.width > 1 && best.fits_header && best.digits > 0 && !spaces.fits_header;
    if spaces.width < 2 || has_own_header {
        return Ok(false);
    }
    let from_last_number = spaces.tail.iter().skip_while(|line| digits_in(line) == 0);
    let run = Vec::from_iter(
        from_last_number.take_while(|line| line.len() == spaces.width && digits_in(line) > 0),
    );
    let digits: usize = run.iter().map(|line| digits_in(line)).sum();
    let are_numbers = run.iter().all(|line| line.cells().all(is_number));
    if digits != best.digits || !are_numbers || run.is_empty() {
        return Ok(digits > best.digits);
    }
    // Each line, such as `10 200`, is a number as a whole too.
    let has_padded_group = run
        .iter()
        .any(|line| line.cells().skip(1).any(is_zero_padded));
    let has_one_name = spaces
        .tail
        .get(run.len())
        .is_some_and(|header| header.len() == 1);
    if has_padded_group || has_one_name {
        return Ok(false);
    }
    bail!(
        "line {}: the spaces may separate columns or group thousands; pass {} if they separate columns, or else {}",
        run[run.len() - 1].number,
        hints.separator_option("space"),
        hints.separator_option(if best.width > 1 { "comma" } else { "none" })
    );
}

/// Whether a line such as `1,5` or `1,200` is one number and not two.
fn commas_are_in_numbers(lines: &[Numbered], hints: &Hints) -> Result<bool> {
    let start = lines
        .iter()
        .position(|&(text, line)| match hints.header_row {
            Some(HeaderRow::Line(header)) => line > header,
            Some(HeaderRow::Absent) => true,
            None => text.split(',').map(bare).any(is_number),
        });
    let (above, rows) = lines.split_at(start.unwrap_or(lines.len()));
    let Some(&(first_with_comma, line)) = rows.iter().find(|(text, _)| text.contains(',')) else {
        return Ok(false);
    };
    if !rows
        .iter()
        .all(|(text, _)| !Cell::of(text.trim()).is_text())
    {
        return Ok(false);
    }

    let header = above.last();
    if header.is_some() && ends_with_several_cells(above) {
        return Ok(false);
    }
    let commas = first_with_comma.matches(',').count();
    let is_ragged = rows
        .iter()
        .any(|(text, _)| text.matches(',').count() != commas);
    let has_padded_cell = rows
        .iter()
        .any(|(text, _)| text.split(',').skip(1).any(is_zero_padded));
    let has_grouping_space = rows
        .iter()
        .any(|(text, _)| text.trim().contains(char::is_whitespace));
    let (sign, other_remedy) = match header {
        // A title above two columns could look like that header, but its rows would not look like these.
        Some(_) if is_ragged || has_padded_cell || has_grouping_space => return Ok(true),
        Some((_, header)) => (
            format!("line {header} names one column"),
            format!("remove line {header} if it is a title"),
        ),
        None if is_ragged => (
            "the rows differ in length".into(),
            "make them equally long".into(),
        ),
        None if has_grouping_space => (
            "spaces group the digits before it".into(),
            "add a header with two names".into(),
        ),
        None if has_padded_cell => (
            "digits after a comma start with 0".into(),
            "add a header with two names".into(),
        ),
        None => return Ok(hints.decimal == Some(Decimal::Comma)),
    };
    if hints.decimal.is_none() {
        bail!(
            "line {line}: the comma may be a decimal comma or a thousands separator, since {sign}; {}, or {other_remedy}",
            hints.decimal_options()
        );
    }
    Ok(true)
}

/// Whether the last record in `lines` has a comma outside quotes. A quoted cell may span lines.
fn ends_with_several_cells(lines: &[Numbered]) -> bool {
    let mut is_quoted = false;
    for (text, _) in lines.iter().rev() {
        for byte in text.bytes().rev() {
            is_quoted ^= byte == b'"';
            if byte == b',' && !is_quoted {
                return true;
            }
        }
        if !is_quoted {
            break;
        }
    }
    false
}

/// Whether digits start like `05`, as a fraction or a group does and a number of its own does not.
fn is_zero_padded(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..])
}
