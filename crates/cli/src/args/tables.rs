//! The options that say how tables are read, and what is taken from them.

use cipherblas::BadRows;

use super::values::{Named, named};
use crate::table::{Decimal, HeaderRow, Separator};

/// What the help of each command that reads tables ends with.
pub const TABLES: &str = "A table is a .npy or Parquet file, text such as CSV, or a tensor of a .safetensors or .npz file, \
    such as model.safetensors:layer.weight. It may be compressed by gzip, and - is standard input. \
    `-p model.npz` with no name gives every plain operand that the file has, and so does `-p model.onnx`.";

/// Which columns of the tables are data.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Table options")]
pub struct TableOptions {
    /// Read only these columns, in this order, from one operand's table or from all that have them
    #[arg(long, value_name = "[NAME:]A,B,...")]
    pub columns: Vec<String>,
    /// Leave these columns out of one operand's table, or of all that have them
    #[arg(long, value_name = "[NAME:]A,B,...")]
    pub drop: Vec<String>,
    /// Take columns in the order in which they stand, whatever their names. A plan then holds no names
    #[arg(long)]
    pub by_position: bool,
    /// Read this operand's single row or column as a vector, and not as a matrix
    #[arg(long, value_name = "NAME")]
    pub vector: Vec<String>,
    #[command(flatten)]
    pub text: TextOptions,
}

/// What settles a table of text that could be read in two ways.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Table options")]
pub struct TextOptions {
    /// The line that holds the column names, counting from 1, in one operand's table or in all
    #[arg(long, value_name = "[NAME=]N|none", value_parser = header_row)]
    pub header_row: Vec<Setting<HeaderRow>>,
    /// The decimal mark, in one operand's table or in all. The other mark may group thousands
    #[arg(long, value_name = "[NAME=]point|comma", value_parser = decimal)]
    pub decimal: Vec<Setting<Decimal>>,
    /// What stands between cells: comma, semicolon, tab, bar, space or none
    #[arg(long, value_name = "[NAME=]WORD", value_parser = separator)]
    pub separator: Vec<Setting<Separator>>,
}

/// How the bounds of tables are set.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Table options")]
pub struct BoundsOptions {
    /// Let the rows of this secret table have any size, so that it needs no range. The tolerance is then relative to each row's norm
    #[arg(long, value_name = "NAME")]
    pub any_size: Option<String>,
    /// Widen the bounds that are read from data by this share. With 1, later data may be twice as large
    #[arg(long, value_name = "F", default_value = "0", allow_hyphen_values = true, value_parser = margin)]
    pub margin: f64,
    /// Limit each of this operand's columns to the largest magnitude that FILE has for it
    #[arg(long, value_name = "NAME=FILE", value_parser = named)]
    pub column_limits: Vec<Named>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Table options")]
pub struct BadRowsOption {
    /// What to do with a secret row that has a missing value, or one out of range. A skipped row is NaN in
    /// the result, and sums leave it out
    #[arg(long, value_name = "refuse|skip|clip", default_value = "refuse", value_parser = bad_rows)]
    pub bad_rows: BadRows,
}

/// An option's value for the table of one operand, or for all tables.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    pub operand: Option<String>,
    pub value: T,
}

fn setting<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Setting<T>> {
    let (operand, value) = match text.split_once('=') {
        Some((operand, value)) => (Some(operand.into()), value),
        None => (None, text),
    };
    parse(value).map(|value| Setting { operand, value })
}

fn header_row(text: &str) -> Result<Setting<HeaderRow>, &'static str> {
    let parse = |value: &str| match value {
        "none" => Some(HeaderRow::Absent),
        _ => value
            .parse()
            .ok()
            .filter(|&line| line > 0)
            .map(HeaderRow::Line),
    };
    setting(text, parse).ok_or("give a line from 1 on or `none`, such as 1 or x=none")
}

fn decimal(text: &str) -> Result<Setting<Decimal>, &'static str> {
    let parse = |value: &str| match value {
        "point" => Some(Decimal::Point),
        "comma" => Some(Decimal::Comma),
        _ => None,
    };
    setting(text, parse).ok_or("give `point` or `comma`, such as comma or x=point")
}

fn separator(text: &str) -> Result<Setting<Separator>, &'static str> {
    let parse = |value: &str| match value {
        "comma" => Some(Separator::Comma),
        "semicolon" => Some(Separator::Semicolon),
        "tab" => Some(Separator::Tab),
        "bar" => Some(Separator::Bar),
        "space" => Some(Separator::Spaces),
        "none" => Some(Separator::Absent),
        _ => None,
    };
    setting(text, parse)
        .ok_or("give comma, semicolon, tab, bar, space or none, such as tab or x=space")
}

fn bad_rows(text: &str) -> Result<BadRows, &'static str> {
    match text {
        "refuse" => Ok(BadRows::Refuse),
        "skip" => Ok(BadRows::Skip),
        "clip" => Ok(BadRows::Clip),
        _ => Err("give refuse, skip or clip"),
    }
}

/// The policy for rows that a witness refuses, which cannot be clipped.
pub fn refused_rows(text: &str) -> Result<BadRows, &'static str> {
    let policy = bad_rows(text).ok().filter(|&own| own != BadRows::Clip);
    policy.ok_or("give refuse or skip")
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share: &f64| *share >= 0.0 && share.is_finite());
    share.ok_or("give a share from 0 up, such as 0.5 for half as much again")
}

impl BoundsOptions {
    pub fn is_any_size(&self, operand: &str) -> bool {
        self.any_size.as_deref() == Some(operand)
    }

    /// Refuses `--any-size` for a name that is none of the `encrypted` operands.
    pub fn check_any_size(&self, encrypted: &[Named]) -> anyhow::Result<()> {
        let is_known =
            self.any_size.is_none() || encrypted.iter().any(|named| self.is_any_size(&named.name));
        anyhow::ensure!(
            is_known,
            "--any-size takes the name of an encrypted operand"
        );
        Ok(())
    }
}
