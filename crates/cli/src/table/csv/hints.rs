//! What the user says about a CSV table, where its text could mean two things.

/// The settings of `--header-row` and `--decimal` for one table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// The operand that the table is for, so that a refusal can spell out the option to pass.
    pub operand: &'a str,
    pub header_row: Option<HeaderRow>,
    /// Whether `header_row` was given for several tables at once, and so may not be meant for this.
    pub header_row_is_shared: bool,
    pub decimal: Option<Decimal>,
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

impl Hints<'_> {
    /// The option that makes `line` the header of this table.
    pub fn header_option(&self, line: impl std::fmt::Display) -> String {
        format!("--header-row {}={line}", self.operand)
    }

    /// The remedy for a number whose point or comma is in doubt.
    pub fn decimal_options(&self) -> String {
        let operand = self.operand;
        format!(
            "pass --decimal {operand}=point for the form 1,234.5, or --decimal {operand}=comma for 1.234,5"
        )
    }
}
