//! What the cells of one column have shown.

use super::cells::{Cell, is_among, is_like_date, is_numeric};
use super::number::{Readings, is_number};
use super::units::is_unit;
use crate::table::sheet::Role;

/// Labels of a row that sums up others.
const TOTALS: [&str; 9] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totaal",
    "totale",
];
/// Labels that sum up the rows above them only in the last row.
const AVERAGES: [&str; 3] = ["mean", "average", "avg"];

/// Something that a cell can be. One cell may be several.
#[derive(Clone, Copy)]
pub enum Sign {
    Number,
    /// True, False or an infinity.
    Word,
    Missing,
    Infinite,
    Text,
    /// Text with digits and no letters that is no date, such as `12%` or `1 2`.
    Garbled,
    /// Text that is not a date.
    NoDate,
    /// Text that is not a number with a unit.
    NoAmount,
    Total,
    OtherCurrency,
    /// A number only under a decimal point, such as 1.5.
    PointOnly,
    CommaOnly,
    /// A number that its point makes ambiguous, such as 1.200.
    DoubtfulPoint,
    DoubtfulComma,
    /// A doubtful point before digits that end in 0, which the shortest form of a real never does.
    TrailingZero,
    /// An integer with no mark.
    Integer,
    RealUnderPoint,
    RealUnderComma,
}

const SIGNS: usize = Sign::RealUnderComma as usize + 1;

#[derive(Clone, Default)]
pub struct Tally {
    /// The first line with each sign, or 0. A table may have millions of columns, so these are narrow.
    first_lines: [u32; SIGNS],
    currency: Option<char>,
    /// What follows the number in the first cell of text.
    suffix: Option<Box<str>>,
    /// Whether the last cell is the label of an average.
    pub ends_with_average: bool,
}

impl Tally {
    /// The first line with this sign.
    pub fn line(&self, sign: Sign) -> Option<usize> {
        Some(self.first_lines[sign as usize] as usize).filter(|&line| line > 0)
    }

    pub fn has(&self, sign: Sign) -> bool {
        self.line(sign).is_some()
    }

    pub fn note(&mut self, sign: Sign, line: usize) {
        let first = &mut self.first_lines[sign as usize];
        if *first == 0 {
            *first = line.try_into().unwrap_or(u32::MAX);
        }
    }

    /// Counts a cell, and gives whether it is a number that is not written as an integer.
    pub fn push(&mut self, line: usize, cell: &str) -> bool {
        self.ends_with_average = false;
        match Cell::of(cell) {
            Cell::Number(readings) => {
                self.push_number(line, cell, readings);
                return readings.with_point.is_none_or(|number| !number.is_integer);
            }
            Cell::Word(value) => {
                self.note(Sign::Word, line);
                if value.is_infinite() {
                    self.note(Sign::Infinite, line);
                }
            }
            Cell::Missing => self.note(Sign::Missing, line),
            Cell::Text => self.push_text(line, cell),
        }
        false
    }

    fn push_number(&mut self, line: usize, cell: &str, readings: Readings) {
        let Readings {
            with_point,
            with_comma,
            currency,
        } = readings;
        let is_doubtful = with_point
            .zip(with_comma)
            .is_some_and(|(one, other)| one != other);
        let has_doubtful_point = is_doubtful && cell.contains('.');
        let first_currency = currency.map(|own| *self.currency.get_or_insert(own));
        let signs = [
            (Sign::Number, true),
            (
                Sign::Infinite,
                with_point
                    .or(with_comma)
                    .is_some_and(|number| number.value.is_infinite()),
            ),
            (Sign::OtherCurrency, currency != first_currency),
            (Sign::PointOnly, with_comma.is_none()),
            (Sign::CommaOnly, with_point.is_none()),
            (Sign::DoubtfulPoint, has_doubtful_point),
            (Sign::DoubtfulComma, is_doubtful && !has_doubtful_point),
            (
                Sign::TrailingZero,
                has_doubtful_point && cell.ends_with('0'),
            ),
            (
                Sign::Integer,
                with_point == with_comma && with_point.is_some_and(|number| number.is_integer),
            ),
            (
                Sign::RealUnderPoint,
                with_point.is_some_and(|number| !number.is_integer),
            ),
            (
                Sign::RealUnderComma,
                with_comma.is_some_and(|number| !number.is_integer),
            ),
        ];
        for (sign, _) in signs.into_iter().filter(|(_, holds)| *holds) {
            self.note(sign, line);
        }
    }

    fn push_text(&mut self, line: usize, cell: &str) {
        let label = cell.trim_end_matches(':');
        self.ends_with_average = is_among(&AVERAGES, label);
        let is_date = is_like_date(cell);
        let signs = [
            (Sign::Text, true),
            (
                Sign::Garbled,
                is_numeric(cell) && !is_date && !cell.starts_with('#'),
            ),
            (Sign::NoDate, !is_date),
            (
                Sign::NoAmount,
                self.has(Sign::NoAmount) || !self.is_amount(cell),
            ),
            (Sign::Total, is_among(&TOTALS, label)),
        ];
        for (sign, _) in signs.into_iter().filter(|(_, holds)| *holds) {
            self.note(sign, line);
        }
    }

    /// Whether a cell is a number and then a unit, a comment, or the same word as in the first cell.
    fn is_amount(&mut self, cell: &str) -> bool {
        let (number, suffix) = cell.split_at(
            cell.find(|c: char| c.is_alphabetic() || "#°".contains(c))
                .unwrap_or(0),
        );
        let is_word = suffix.chars().all(char::is_alphabetic);
        let is_repeated = **self.suffix.get_or_insert_with(|| suffix.into()) == *suffix;
        is_number(number.trim())
            && (is_unit(suffix) || suffix.starts_with('#') || is_word && is_repeated)
    }

    /// A column is text only if none of its cells is a number, or an attempt at one.
    pub fn role(&self) -> Role {
        if self.has(Sign::Number) {
            Role::Data
        } else if !self.has(Sign::Text) {
            if self.has(Sign::Word) {
                Role::Data
            } else {
                Role::Empty
            }
        } else if !self.has(Sign::NoDate) {
            Role::Date
        } else if self.has(Sign::Garbled) || !self.has(Sign::NoAmount) {
            Role::Data
        } else {
            Role::Text
        }
    }
}
