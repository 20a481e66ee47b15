//! Decides what the points and commas in a column's numbers mean.

use super::tally::{Sign, Tally};
use crate::table::hints::{Decimal, Hints, Separator};

/// What the columns that are read say together.
pub struct Marks<'a> {
    hints: &'a Hints,
    separator: Separator,
    has_columns: bool,
    /// Whether the table has a header that is not a comment.
    has_names: bool,
    shows_point: bool,
    shows_comma: bool,
}

/// A line whose number cannot be read, and why.
pub type Doubt = (usize, String);

impl<'a> Marks<'a> {
    pub fn new(
        read: &[&Tally],
        width: usize,
        separator: Separator,
        has_names: bool,
        hints: &'a Hints,
    ) -> Self {
        Self {
            hints,
            separator,
            has_columns: width > 1,
            has_names,
            shows_point: read.iter().any(|tally| tally.has(Sign::PointOnly)),
            shows_comma: read.iter().any(|tally| tally.has(Sign::CommaOnly)),
        }
    }

    /// The decimal mark of a column. A number that has only one reading settles it, first in the column
    /// itself and then in the others.
    pub fn of(&self, tally: &Tally) -> Result<Decimal, Doubt> {
        let doubt =
            |line, cause: &str| Err((line, format!("{cause}; {}", self.hints.decimal_options())));
        match (
            self.hints.decimal,
            tally.line(Sign::PointOnly),
            tally.line(Sign::CommaOnly),
        ) {
            (Some(Decimal::Point), _, Some(line)) | (Some(Decimal::Comma), Some(line), _) => {
                return doubt(line, "the number does not fit the setting of --decimal");
            }
            (Some(mark), ..) => return Ok(mark),
            (None, Some(point), Some(comma)) => {
                let cause = format!(
                    "lines {point} and {comma} have different decimal marks; write all numbers of a column alike"
                );
                return Err((point.max(comma), cause));
            }
            (None, Some(_), None) => return Ok(Decimal::Point),
            (None, None, Some(_)) => return Ok(Decimal::Comma),
            (None, None, None) => {}
        }
        let doubtful_point = tally.line(Sign::DoubtfulPoint);
        let doubtful_comma = tally.line(Sign::DoubtfulComma);
        // Commas between cells go with a decimal point, whatever another column has.
        let is_contradicted = self.separator == Separator::Comma && doubtful_point.is_some();
        match (
            self.shows_point,
            self.shows_comma,
            doubtful_comma,
            doubtful_point,
        ) {
            (true, false, ..) | (.., None, None) => Ok(Decimal::Point),
            (false, true, ..) if !is_contradicted => Ok(Decimal::Comma),
            (.., Some(line), _) => doubt(
                line,
                "a comma before three digits may be a decimal comma or separate thousands",
            ),
            (false, false, ..) if self.trusts_point(tally) => Ok(Decimal::Point),
            (.., Some(line)) => doubt(line, "a point before three digits may separate thousands"),
        }
    }

    /// Whether numbers such as 1.234 are reals, where nothing else tells. Commas between cells go with a
    /// decimal point, and semicolons with the opposite. In any other table, a point is trusted if a
    /// program would have written reals that way: with a point in every cell of the column, and in their
    /// shortest form if they stand under names.
    fn trusts_point(&self, tally: &Tally) -> bool {
        match self.separator {
            Separator::Comma if self.has_columns => true,
            Separator::Semicolon => false,
            _ => !(tally.has(Sign::Integer) || self.has_names && tally.has(Sign::TrailingZero)),
        }
    }
}
