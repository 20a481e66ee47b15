//! A sheet, with the choice of which of its columns are data.

use anyhow::{Result, ensure};
use cipherblas_formula::names::{Unmatched, comparable, places};

use super::sheet::{Numbers, Role, Sheet, Texts};

/// Longer columns of text are not searched for the names of rows.
const MOST_LABELS: usize = 1 << 20;

pub struct Frame {
    sheet: Box<dyn Sheet>,
    /// The columns that are read, in the order in which they are.
    picked: Vec<usize>,
    /// Those that the user has ruled out.
    dropped: Vec<usize>,
}

impl Frame {
    pub fn new(sheet: Box<dyn Sheet>) -> Self {
        let columns = sheet.columns();
        Self {
            picked: (0..columns.len())
                .filter(|&place| columns[place].role == Role::Data)
                .collect(),
            dropped: Vec::new(),
            sheet,
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.sheet.rows(), self.picked.len()]
    }

    fn names_at(&self, places: &[usize]) -> Vec<String> {
        let columns = self.sheet.columns();
        if columns.iter().all(|column| column.name.is_empty()) {
            return Vec::new();
        }
        places
            .iter()
            .map(|&place| columns[place].name.clone())
            .collect()
    }

    /// The names of the columns that are read, or none if there is no header.
    pub fn names(&self) -> Vec<String> {
        self.names_at(&self.picked)
    }

    fn available(&self) -> Vec<usize> {
        let mut is_available = vec![true; self.sheet.columns().len()];
        self.dropped
            .iter()
            .for_each(|&place| is_available[place] = false);
        (0..is_available.len())
            .filter(|&place| is_available[place])
            .collect()
    }

    /// The names of all columns that could be read.
    pub fn available_names(&self) -> Vec<String> {
        self.names_at(&self.available())
    }

    /// The places of the columns with this name. If there are none and `by_number`, a number counts
    /// columns from 1.
    pub fn find(&self, name: &str, by_number: bool) -> Vec<usize> {
        let columns = self.sheet.columns();
        let wanted = comparable(name);
        let named = Vec::from_iter(
            (0..columns.len()).filter(|&place| comparable(&columns[place].name) == wanted),
        );
        let number = wanted
            .parse::<usize>()
            .ok()
            .filter(|number| (1..=columns.len()).contains(number));
        match number.filter(|_| by_number && named.is_empty()) {
            Some(number) => vec![number - 1],
            None => named,
        }
    }

    pub fn drop_column(&mut self, place: usize) {
        self.picked.retain(|&own| own != place);
        self.dropped.push(place);
    }

    /// Reads these columns in this order, even if they have been dropped.
    pub fn choose(&mut self, places: Vec<usize>) {
        self.dropped.retain(|place| !places.contains(place));
        self.picked = places;
    }

    /// Reads the columns with the `wanted` names, in that order. Gives whether that changes their order.
    pub fn pick(&mut self, wanted: &[String]) -> Result<bool, Unmatched> {
        let among = |own: &[usize]| {
            let found = places(wanted, &self.names_at(own))?;
            Ok((
                found.iter().map(|&index| own[index]).collect(),
                !found.is_sorted(),
            ))
        };
        let (picked, has_moved) = among(&self.picked).or_else(|_| among(&self.available()))?;
        self.picked = picked;
        Ok(has_moved)
    }

    /// The cells of the first column that is not read, and whose cells are `wanted`.
    pub fn labels(&self, wanted: impl Fn(&[String]) -> bool) -> Result<Option<Vec<String>>> {
        let columns = self.sheet.columns();
        let may_label = |&place: &usize| {
            matches!(columns[place].role, Role::Text | Role::Index | Role::Id)
                && !self.picked.contains(&place)
        };
        for place in self
            .available()
            .into_iter()
            .filter(may_label)
            .take_while(|_| self.sheet.rows() <= MOST_LABELS)
        {
            let labels = self.sheet.texts(place)?.collect::<Result<Vec<_>>>()?;
            if wanted(&labels) {
                return Ok(Some(labels));
            }
        }
        Ok(None)
    }

    /// The name and the cells of a column.
    pub fn texts(&self, place: usize) -> Result<(String, Texts)> {
        Ok((
            self.sheet.columns()[place].name.clone(),
            self.sheet.texts(place)?,
        ))
    }

    /// Each column that is not read: its name or else its number, and why.
    pub fn left_out(&self) -> Vec<(String, &'static str)> {
        let mut columns = Vec::from_iter(self.sheet.columns().iter().enumerate().map(Some));
        self.picked.iter().for_each(|&place| columns[place] = None);
        let left_out = columns.into_iter().flatten().map(|(place, column)| {
            let name = if column.name.is_empty() {
                format!("column {}", place + 1)
            } else {
                column.name.clone()
            };
            let why = if self.dropped.contains(&place) {
                "as asked"
            } else {
                column.role.word()
            };
            (name, why)
        });
        left_out.collect()
    }

    pub fn numbers(&self) -> Result<Numbers> {
        ensure!(
            !self.picked.is_empty(),
            "the file has no rows of numbers, apart from columns that are left out"
        );
        self.sheet.numbers(&self.picked, &self.dropped)
    }
}
