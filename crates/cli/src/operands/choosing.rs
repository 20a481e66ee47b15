//! The options `--columns` and `--drop`.

use anyhow::{Result, bail};
use cipherblas_formula::names::{Unmatched, places, quoted};

use super::given::Given;
use crate::spec::split_names;
use crate::table::{Frame, Source};

/// The value of one such option.
pub struct ColumnList<'a> {
    /// The operand that it is limited to.
    pub operand: Option<&'a str>,
    pub names: Vec<String>,
}

impl<'a> ColumnList<'a> {
    /// A column's own name may hold a colon, so only one of the `operands` counts before one.
    pub fn parse(text: &'a str, operands: &[&str]) -> Self {
        let (operand, list) = match text
            .split_once(':')
            .filter(|(name, _)| operands.contains(name))
        {
            Some((operand, list)) => (Some(operand), list),
            None => (None, text),
        };
        Self {
            operand,
            names: split_names(list),
        }
    }

    /// Reads an option that names one column, whose name may then hold commas.
    pub fn parse_one(text: &'a str, operands: &[&str]) -> Self {
        let operand = Self::parse(text, operands).operand;
        let name = &text[operand.map_or(0, |operand| operand.len() + 1)..];
        Self {
            operand,
            names: vec![name.into()],
        }
    }

    pub fn applies_to(&self, operand: &str) -> bool {
        self.operand.is_none_or(|own| own == operand)
    }

    /// The places of each name in a table. A number counts columns only where one table is meant.
    pub fn find(&self, frame: &Frame, is_only_table: bool) -> Vec<Vec<usize>> {
        let by_number = self.operand.is_some() || is_only_table;
        self.names
            .iter()
            .map(|name| frame.find(name, by_number))
            .collect()
    }

    /// Refuses a name that none of the tables has, since it may be misspelt. A list for an operand that
    /// is not among them is for another command.
    pub fn check_is_used(
        &self,
        option: &str,
        operands: &[Given],
        is_only_table: bool,
    ) -> Result<()> {
        let meant = operands.iter().filter(|given| self.applies_to(given.name));
        let sources = Vec::from_iter(meant.filter_map(Given::source));
        if self.operand.is_some() && sources.is_empty() {
            return Ok(());
        }
        let frames = Vec::from_iter(sources.into_iter().filter_map(Source::frame));
        let found = Vec::from_iter(frames.iter().map(|frame| self.find(frame, is_only_table)));
        let is_unknown = |&index: &usize| found.iter().all(|places| places[index].is_empty());
        if let Some(index) = (0..self.names.len()).find(is_unknown) {
            let known = Vec::from_iter(frames.iter().flat_map(|frame| frame.available_names()));
            let cause = missing(&self.names[index], &known).explain("the input", "column");
            bail!(
                "{cause}, which {option} names; correct it, or give its number from 1, as in {option} NAME:3"
            );
        }
        Ok(())
    }
}

fn missing(name: &String, known: &[String]) -> Unmatched {
    places(std::slice::from_ref(name), known)
        .err()
        .unwrap_or_else(|| Unmatched::Repeated(name.clone()))
}

/// Reads only the columns of the `lists` for this operand, if it has any of them.
pub fn choose_columns(
    frame: &mut Frame,
    operand: &str,
    lists: &[ColumnList],
    is_only_table: bool,
) -> Result<()> {
    let is_own = |list: &&ColumnList| list.operand == Some(operand);
    let has_own = lists.iter().any(|list| is_own(&list));
    let mut chosen = Vec::new();
    for list in lists.iter().filter(|list| {
        if has_own {
            is_own(list)
        } else {
            list.operand.is_none()
        }
    }) {
        let found = list.find(frame, is_only_table);
        if found.iter().all(Vec::is_empty) {
            continue;
        }
        for (name, places) in list.names.iter().zip(found) {
            match places[..] {
                [place] if !chosen.contains(&place) => chosen.push(place),
                [_] => bail!("--columns names {} twice", quoted(name)),
                _ => bail!(
                    "{}, which --columns names; correct it, or limit the option to one operand, as in --columns NAME:A,B",
                    missing(name, &frame.available_names()).explain("the table", "column")
                ),
            }
        }
    }
    if !chosen.is_empty() {
        frame.choose(chosen);
    }
    Ok(())
}
