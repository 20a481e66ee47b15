//! Numbers as people write them.

use crate::table::hints::Decimal;

/// The minus sign, and the dashes and hyphens that word processors put in its place.
const MINUS_SIGNS: [char; 8] = ['−', '–', '—', '‐', '‑', '‒', '﹣', '－'];
/// Marks that group thousands under either decimal mark: spaces of any width, and Swiss apostrophes.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    /// It is infinite if it is too large.
    pub value: f64,
    /// Whether it is written with no fraction and no exponent.
    pub is_integer: bool,
}

/// What a cell means under each decimal mark. It has a meaning under at least one.
#[derive(Clone, Copy)]
pub struct Readings {
    pub with_point: Option<Number>,
    pub with_comma: Option<Number>,
    pub currency: Option<char>,
}

impl Readings {
    pub fn of(cell: &str) -> Option<Self> {
        if let Some(number) = plain(cell) {
            let with_comma = if cell.contains('.') {
                grouped(cell, ',', '.')
            } else {
                Some(number)
            };
            return Some(Self {
                with_point: Some(number),
                with_comma,
                currency: None,
            });
        }
        if !cell.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (text, currency) = undressed(cell);
        let with_point = grouped(&text, '.', ',');
        let with_comma = grouped(&text, ',', '.');
        with_point.or(with_comma).map(|_| Self {
            with_point,
            with_comma,
            currency,
        })
    }

    pub fn under(self, mark: Decimal) -> Option<Number> {
        match mark {
            Decimal::Point => self.with_point,
            Decimal::Comma => self.with_comma,
        }
    }
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    Readings::of(cell).is_some()
}

/// Whether `text` is a sign and digits, with no point or exponent.
pub fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number as programs write it. Words such as `nan` and `inf` are none.
fn plain(text: &str) -> Option<Number> {
    let ends_in_digits = text.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    Some(Number {
        value: text.parse().ok().filter(|_| ends_in_digits)?,
        is_integer: is_integer(text),
    })
}

/// The cell with a plain sign in front, and without its sign of currency. Accountants write a negative
/// number as `(3.75)` or `3.75-`.
fn undressed(cell: &str) -> (String, Option<char>) {
    let cell = cell.replace(MINUS_SIGNS, "-");
    let currency = cell.chars().find(|c| CURRENCIES.contains(c));
    let (before, after) = currency
        .and_then(|sign| cell.split_once(sign))
        .unwrap_or((&cell, ""));
    let is_inside = [before, after]
        .iter()
        .all(|part| part.contains(|c: char| c.is_ascii_digit()));
    let text = if is_inside {
        cell.clone()
    } else {
        format!("{}{}", before.trim(), after.trim())
    };
    let bracketed = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let magnitude = bracketed
        .or(text.strip_suffix('-'))
        .or(text.strip_prefix("- "));
    (
        magnitude.map_or(text.clone(), |magnitude| format!("-{}", magnitude.trim())),
        currency,
    )
}

/// The number with this `decimal_mark`, whose thousands may be grouped by the `other_mark`.
fn grouped(text: &str, decimal_mark: char, other_mark: char) -> Option<Number> {
    let (whole, fraction) = match text.split_once(decimal_mark) {
        Some((whole, fraction)) if fraction.starts_with(|c: char| c.is_ascii_digit()) => {
            (whole, Some(fraction))
        }
        Some(_) => return None,
        None => (text, None),
    };
    let mut digits = match whole
        .chars()
        .find(|c| *c == other_mark || GROUP_MARKS.contains(c))
    {
        Some(mark) if is_grouped(whole, mark) => whole.replace(mark, ""),
        Some(_) => return None,
        None => whole.into(),
    };
    if let Some(fraction) = fraction {
        digits.push('.');
        digits.push_str(fraction);
    }
    plain(&digits)
}

/// Whether `text` is an integer with `mark` between its thousands, as 1.200 may be and 0.125 not. In
/// India, commas set off two digits at a time above the thousands.
fn is_grouped(text: &str, mark: char) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let Some((leading, rest)) = digits.split_once(mark) else {
        return false;
    };
    let has_digits = |group: &str, count: usize| {
        group.len() == count && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    let has_groups_of = |count: usize| {
        let mut groups = rest.rsplit(mark);
        (1..=count).any(|len| has_digits(leading, len))
            && groups.next().is_some_and(|last| has_digits(last, 3))
            && groups.all(|group| has_digits(group, count))
    };
    !leading.starts_with('0') && (has_groups_of(3) || mark == ',' && has_groups_of(2))
}
