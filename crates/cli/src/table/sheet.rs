//! What CSV and Parquet have in common: columns that have names, and need not hold numbers.

use anyhow::Result;
use cipherblas_formula::names::quoted;

/// A file of columns, which can be read any number of times.
pub trait Sheet {
    fn columns(&self) -> &[Column];

    fn rows(&self) -> usize;

    /// Starts to read the `picked` columns as numbers. It refuses what is wrong with them, and with any
    /// other column that is not `dropped`.
    fn numbers(&self, picked: &[usize], dropped: &[usize]) -> Result<Numbers>;

    /// The cells of one column, as they are written.
    fn texts(&self, column: usize) -> Result<Texts>;
}

/// The rows of some columns. A missing value is NaN, if the table may have any.
pub struct Numbers {
    /// Whether all are written or stored as integers.
    pub are_integers: bool,
    pub next_row: NextRow,
}

/// Adds the next row to a list of values.
pub type NextRow = Box<dyn FnMut(&mut Vec<f64>) -> Result<()>>;

pub type Texts = Box<dyn Iterator<Item = Result<String>>>;

pub struct Column {
    /// It is empty if the table has no header.
    pub name: String,
    pub role: Role,
}

/// Whether a column is read when nothing selects it, and why not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Data,
    Text,
    Date,
    Empty,
    Index,
    Id,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Data => "not selected",
            Self::Text => "text",
            Self::Date => "dates",
            Self::Empty => "empty",
            Self::Index => "an index",
            Self::Id => "ids",
        }
    }
}

impl Column {
    /// A column whose cells suggest this `role`. Its name may say that it only labels the rows.
    pub fn new(name: String, role: Role) -> Self {
        // pandas makes these up for an index that has no name, and so does R's readr.
        let is_index =
            name.starts_with("Unnamed: 0") || name.starts_with("__index_level_") || name == "...1";
        let role = match role {
            _ if is_index => Role::Index,
            Role::Data if is_identifier(&name) => Role::Id,
            role => role,
        };
        Self { name, role }
    }

    /// Its number and its name, as a message gives them.
    pub fn shown(&self, place: usize) -> String {
        if self.name.is_empty() {
            format!("column {}", place + 1)
        } else {
            format!("column {} ({})", place + 1, quoted(&self.name))
        }
    }
}

/// Whether a name is like `id`, `patient_id`, `Sample ID` or `userId`.
fn is_identifier(name: &str) -> bool {
    let last_word = name.rsplit([' ', '_', '.', '-']).next().unwrap_or_default();
    let stem = name.strip_suffix("Id").or(name.strip_suffix("ID"));
    last_word.eq_ignore_ascii_case("id")
        || stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
}
