//! Finds the character between a table's cells.

use std::io::Read;

use anyhow::{Result, bail};

use super::cells::{bare, could_be_number, is_comment, looks_like_data};
use super::header::MOST_TEXT_BYTES;
use super::hints::{Decimal, HeaderRow, Hints};

/// Enough to reach the numbers below the longest text that may stand above them.
const SAMPLE_BYTES: u64 = MOST_TEXT_BYTES + (1 << 16);

/// The separator of the table that `text` starts with.
pub fn find(text: impl Read, hints: Hints) -> Result<u8> {
    let mut bytes = Vec::new();
    text.take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
    let sample = String::from_utf8_lossy(&bytes)
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n");
    let numbered = sample.split(['\n', '\r']).map(str::trim).zip(1..);
    let mut lines = Vec::from_iter(numbered.filter(|(text, _)| !text.is_empty()));
    // The last line of a full sample is cut short. It still serves if it is the longer one.
    if let [.., (before, _), (cut, _)] = lines[..]
        && bytes.len() as u64 == SAMPLE_BYTES
        && cut.len() <= before.len()
    {
        lines.pop();
    }
    let separator = lines.last().map_or(b',', |(text, _)| separator_of(text));
    // A table of one column has no separator, so any but the comma will do.
    Ok(
        if separator == b',' && commas_are_in_numbers(&lines, hints)? {
            b';'
        } else {
            separator
        },
    )
}

/// The separator in a line of numbers.
fn separator_of(line: &str) -> u8 {
    // A tab beside a comma is only spacing.
    let has_tabs = line.contains('\t') && !line.contains(",\t") && !line.contains("\t,");
    // Spaces also group digits, but then only the last group has a point.
    let is_real = |cell: &str| cell.contains('.') && cell.parse::<f64>().is_ok();
    if line.contains(';') {
        b';'
    } else if has_tabs {
        b'\t'
    } else if line.contains(' ') && line.split(' ').all(is_real) {
        b' '
    } else {
        b','
    }
}

/// Whether a line such as `1,5` or `1,200` is one number and not two. `lines` has the text and the
/// number of each line that is not blank.
fn commas_are_in_numbers(lines: &[(&str, usize)], hints: Hints) -> Result<bool> {
    let start = lines
        .iter()
        .position(|&(text, line)| match hints.header_row {
            Some(HeaderRow::Line(header)) => line > header,
            Some(HeaderRow::Absent) => true,
            None => text.split(',').map(bare).any(looks_like_data),
        });
    let (above, rows) = lines.split_at(start.unwrap_or(lines.len()));
    let Some(&(first_with_comma, line)) = rows.iter().find(|(text, _)| text.contains(',')) else {
        return Ok(false);
    };
    if !rows.iter().all(|(text, _)| could_be_number(text)) {
        return Ok(false);
    }

    let header = above.last().filter(|(text, _)| !is_comment(text));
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
    let (sign, other_remedy) = match header {
        Some((_, header)) => (
            format!("line {header} names one column"),
            format!("remove line {header} if it is a title"),
        ),
        None if is_ragged => (
            "the rows differ in length".into(),
            "make them equally long".into(),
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
fn ends_with_several_cells(lines: &[(&str, usize)]) -> bool {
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
