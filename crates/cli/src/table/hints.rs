//! What the user says about a table, where its text could mean two things.

use cipherblas::BadRows;

/// The options for one table.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The operand that the table is for, so that a refusal can spell out the option to pass. A table of
    /// ids has none.
    pub operand: Option<String>,
    pub header_row: Option<HeaderRow>,
    /// Whether `header_row` was given for several tables at once, and so may not be meant for this.
    pub header_row_is_shared: bool,
    pub decimal: Option<Decimal>,
    pub separator: Option<Separator>,
    /// `None` if `--bad-rows` cannot apply to this table.
    pub bad_rows: Option<BadRows>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeaderRow {
    /// The names are on this line, counting from 1. Whatever is above it is skipped.
    Line(usize),
    /// Every line is data.
    Absent,
}

/// The mark before a number's fraction. The other of the two may then group its thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

/// What stands between two cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Comma,
    Semicolon,
    Tab,
    Bar,
    /// Any run of spaces and tabs.
    Spaces,
    /// Each line is one cell.
    Absent,
}

impl Hints {
    /// An option with this value for this table alone. `joint` follows the operand's name.
    fn option(&self, name: &str, joint: char, value: impl std::fmt::Display) -> String {
        match &self.operand {
            Some(operand) => format!("--{name} {operand}{joint}{value}"),
            None => format!("--{name} {value}"),
        }
    }

    /// The option that makes `line` the header of this table.
    pub fn header_option(&self, line: impl std::fmt::Display) -> String {
        self.option("header-row", '=', line)
    }

    pub fn separator_option(&self, word: &str) -> String {
        self.option("separator", '=', word)
    }

    /// The option that drops the column with this name at this place.
    pub fn drop_option(&self, name: &str, place: usize) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if !name.is_empty() && name.chars().all(is_plain) {
            self.option("drop", ':', name)
        } else {
            self.option("drop", ':', place + 1)
        }
    }

    /// The remedy for a number whose point or comma is in doubt.
    pub fn decimal_options(&self) -> String {
        let [point, comma] = ["point", "comma"].map(|mark| self.option("decimal", '=', mark));
        format!("pass {point} for the form 1,234.5, or {comma} for 1.234,5")
    }

    pub fn takes_missing(&self) -> bool {
        self.bad_rows == Some(BadRows::Skip)
    }

    /// The remedy for a missing value.
    pub fn missing_remedy(&self) -> &'static str {
        match self.bad_rows {
            Some(_) => "fill it in, or pass --bad-rows skip",
            None => "fill it in",
        }
    }
}
