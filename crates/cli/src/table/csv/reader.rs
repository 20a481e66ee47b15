//! A table of text that has been surveyed, and is read again for its cells.

use anyhow::{Context, Result, bail, ensure};
use cipherblas::{BadRows, Limits};

use super::body::{Body, Row};
use super::cells::Cell;
use super::header::{self, Header};
use super::marks::{Doubt, Marks};
use super::records::{Records, Text};
use super::separator;
use super::survey::Survey;
use super::tally::{Sign, Tally};
use crate::table::hints::{Decimal, Hints, Separator};
use crate::table::input::Input;
use crate::table::sheet::{Column, Numbers, Role, Sheet, Texts};

const CHANGED: &str = "the file changed while it was read";

pub struct Csv {
    text: Text,
    separator: Separator,
    header: Header,
    survey: Survey,
    columns: Vec<Column>,
    hints: Hints,
}

impl Csv {
    /// Surveys the whole file. `note` is told of the lines that are not data.
    pub fn open(
        input: Input,
        hints: Hints,
        limits: Limits,
        note: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let text = Text::new(input)?;
        let separator = separator::find(text.reader()?, &hints)?;
        let header = header::read(Records::new(text.reader()?, separator), &hints, note)?;
        let body = Body::new(Records::new(text.reader()?, separator), &header);
        let survey = Survey::of(body, &header, &hints, limits, note)?;
        Ok(Self {
            columns: survey.columns(&header),
            text,
            separator,
            header,
            survey,
            hints,
        })
    }

    fn body(&self) -> Result<Body> {
        Ok(Body::new(
            Records::new(self.text.reader()?, self.separator),
            &self.header,
        ))
    }

    /// The first cell of a column that cannot be read, whatever its decimal mark.
    fn first_fault(&self, place: usize) -> Option<Doubt> {
        let hints = &self.hints;
        let tally = &self.survey.tallies[place];
        let dropping = hints.drop_option(&self.columns[place].name, place);
        let form = if hints.decimal == Some(Decimal::Comma) {
            "1234,5"
        } else {
            "1234.5"
        };
        let refuses_infinite = hints
            .bad_rows
            .is_none_or(|policy| policy == BadRows::Refuse);
        let faults = [
            (Sign::Text, true),
            (Sign::OtherCurrency, true),
            (Sign::Missing, !hints.takes_missing()),
            (Sign::Infinite, refuses_infinite),
        ];
        let faults = faults.into_iter().filter(|(_, counts)| *counts);
        let (line, sign) = faults
            .filter_map(|(sign, _)| Some((tally.line(sign)?, sign)))
            .min_by_key(|(line, _)| *line)?;
        let cause = match sign {
            Sign::Missing => format!(
                "the cell is empty or marked as missing; {}",
                hints.missing_remedy()
            ),
            Sign::Infinite => "the number is infinite, or too large; replace it".into(),
            Sign::OtherCurrency => {
                "the currency differs from that of an earlier row; convert it".into()
            }
            _ => format!(
                "the cell is not a number; write one number in the form {form}, with no units, or pass {dropping}"
            ),
        };
        Some((line, cause))
    }

    /// Refuses rows and columns that may not be data, although they hold numbers.
    fn check_is_all_data(&self, picked: &[usize], dropped: &[usize]) -> Result<()> {
        let Self { survey, hints, .. } = self;
        if let Some(line) = survey.empty_line.filter(|_| !hints.takes_missing()) {
            bail!(
                "line {line} is empty, so a row is missing; remove it, or {}",
                hints.missing_remedy()
            );
        }
        let has_no_header = self.header.names.is_empty() && hints.header_row.is_none();
        ensure!(
            !(has_no_header && survey.may_start_with_index() && picked.contains(&0)),
            "from line {} on, the first column counts 0, 1, … beside reals, so it may be an index; pass {} if it is, or {} if it is data",
            survey.first_line,
            hints.drop_option("", 0),
            hints.header_option("none")
        );
        for (place, (column, tally)) in self.columns.iter().zip(&survey.tallies).enumerate() {
            let average = (tally.ends_with_average && survey.rows > 2).then_some(survey.last_line);
            if let Some(line) = tally.line(Sign::Total).or(average)
                && !dropped.contains(&place)
                && (column.role != Role::Data || !picked.contains(&place))
            {
                bail!(
                    "line {line}, {}: this label says that the row sums up others, so it may not be data; remove the row, or pass {} if it is data",
                    column.shown(place),
                    hints.drop_option(&column.name, place)
                );
            }
        }
        Ok(())
    }

    /// The decimal mark of each picked column, or the refusal for the first line that has a fault.
    fn decimal_marks(&self, picked: &[usize]) -> Result<Vec<Decimal>> {
        let Self {
            survey,
            header,
            hints,
            ..
        } = self;
        let tallies = Vec::from_iter(picked.iter().map(|&place| &survey.tallies[place]));
        let has_names = !header.names.is_empty() && !header.is_comment;
        let marks = Marks::new(
            &tallies,
            self.columns.len(),
            self.separator,
            has_names,
            hints,
        );
        let mut found = Vec::new();
        let mut first: Option<(Doubt, usize)> = None;
        for (&place, tally) in picked.iter().zip(tallies) {
            match self.first_fault(place).map_or_else(|| marks.of(tally), Err) {
                Ok(mark) => found.push(mark),
                Err(doubt) if first.as_ref().is_none_or(|((line, _), _)| doubt.0 < *line) => {
                    first = Some((doubt, place))
                }
                Err(_) => {}
            }
        }
        if let Some(((line, cause), place)) = first {
            bail!(
                "line {line}, {}: {cause}{}",
                self.columns[place].shown(place),
                survey.aside(line, header, hints)
            );
        }
        Ok(found)
    }
}

impl Sheet for Csv {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.survey.rows
    }

    fn numbers(&self, picked: &[usize], dropped: &[usize]) -> Result<Numbers> {
        let marks = self.decimal_marks(picked)?;
        self.check_is_all_data(picked, dropped)?;
        let columns = Vec::from_iter(picked.iter().copied().zip(marks));
        let are_integers = columns
            .iter()
            .all(|&(place, mark)| has_only_integers(&self.survey.tallies[place], mark));
        let mut body = self.body()?;
        let next_row = move |values: &mut Vec<f64>| {
            let row = body.next()?.context(CHANGED)?;
            for &(place, mark) in &columns {
                let value = match &row {
                    Row::Cells(line) => value(line.cell(place), mark),
                    Row::Empty(_) => Some(f64::NAN),
                };
                values.push(value.context(CHANGED)?);
            }
            Ok(())
        };
        Ok(Numbers {
            are_integers,
            next_row: Box::new(next_row),
        })
    }

    fn texts(&self, column: usize) -> Result<Texts> {
        let mut body = self.body()?;
        let cells = (0..self.rows()).map(move |_| match body.next()?.context(CHANGED)? {
            Row::Cells(line) => Ok(line.cell(column).into()),
            Row::Empty(_) => Ok(String::new()),
        });
        Ok(Box::new(cells))
    }
}

fn has_only_integers(tally: &Tally, mark: Decimal) -> bool {
    !tally.has(match mark {
        Decimal::Point => Sign::RealUnderPoint,
        Decimal::Comma => Sign::RealUnderComma,
    })
}

fn value(cell: &str, mark: Decimal) -> Option<f64> {
    match Cell::of(cell) {
        Cell::Number(readings) => Some(readings.under(mark)?.value),
        Cell::Word(value) => Some(value),
        Cell::Missing => Some(f64::NAN),
        Cell::Text => None,
    }
}
