//! What a suite has found. It is printed as it comes, as Markdown that reads well as plain text.

mod chart;
pub mod page;
mod race;
pub mod units;

use std::iter::repeat;

pub use race::Race;
use serde::{Deserialize, Serialize};

const TARGET_HEADING: &str = "Figure                                                            | Measured | Target         | Verdict";

pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Deserialize, Serialize)]
struct Target {
    row: String,
    met: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Section {
    /// The machine and the data.
    setting: String,
    /// Its own tables and notes.
    text: String,
    races: Vec<Race>,
    targets: Vec<Target>,
    /// The names and the contents of pictures for the docs.
    pictures: Vec<(String, String)>,
    /// That of the table that was printed last.
    #[serde(skip)]
    heading: String,
}

/// Cells are separated by `|`, and each is as wide as its heading.
fn line(heading: &str, cells: &str) -> String {
    let cells = heading.split('|').zip(cells.split('|').chain(repeat("")));
    let width = |of: &str| of.trim_start().chars().count().saturating_sub(1);
    let padded = cells.map(|(of, cell)| format!("{:1$}", cell.trim(), width(of)));
    format!("| {} |\n", Vec::from_iter(padded).join(" | ").trim_end())
}

fn head(heading: &str) -> String {
    let rule = Vec::from_iter(
        heading
            .split('|')
            .map(|of| "-".repeat(of.trim_start().chars().count().max(2) - 1)),
    );
    format!(
        "\n{}{}",
        line(heading, heading),
        line(heading, &rule.join("|"))
    )
}

impl Section {
    pub fn new(setting: &str) -> Self {
        Self {
            setting: setting.into(),
            ..Self::default()
        }
    }

    /// Prints a row, after its heading unless the row before had the same.
    fn print_row(&mut self, heading: &str, cells: &str) -> String {
        let start = if self.heading == heading {
            String::new()
        } else {
            head(heading)
        };
        self.heading = heading.into();
        let text = start + &line(heading, cells);
        print!("{text}");
        text
    }

    pub fn row(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) {
        let text = self.print_row(heading, &Vec::from_iter(cells).join("|"));
        self.text += &text;
    }

    /// A row that is too fine for the docs.
    pub fn detail(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) {
        self.print_row(heading, &Vec::from_iter(cells).join("|"));
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        let text = format!("\n{}\n", text.as_ref());
        print!("{text}");
        self.heading.clear();
        self.text += &text;
    }

    pub fn race(&mut self, race: &Race) {
        race.rows()
            .for_each(|row| _ = self.print_row(Race::HEADING, &row));
        self.races.push(race.clone());
    }

    pub fn picture(&mut self, name: &str, svg: String) {
        self.pictures.push((name.into(), svg));
    }

    /// Holds a figure against its target, unless there was no peer to give it.
    pub fn target(
        &mut self,
        figure: &str,
        value: impl Into<Option<f64>>,
        goal: Goal,
        show: fn(f64) -> String,
    ) {
        let Some(value) = value.into() else { return };
        let (met, side, limit) = match goal {
            Goal::AtLeast(limit) => (value >= limit, "at least", limit),
            Goal::AtMost(limit) => (value <= limit, "at most", limit),
        };
        let verdict = if met { "met" } else { "**missed**" };
        let row = format!("{figure}|{}|{side} {}|{verdict}", show(value), show(limit));
        self.targets.push(Target { row, met });
    }

    /// Returns how many were missed.
    pub fn print_targets(&self) -> usize {
        if !self.targets.is_empty() {
            print!("{}", head(TARGET_HEADING));
        }
        self.targets
            .iter()
            .for_each(|target| print!("{}", line(TARGET_HEADING, &target.row)));
        self.targets.iter().filter(|target| !target.met).count()
    }
}

/// Bytes for [`Section::target`].
pub fn size(bytes: f64) -> String {
    units::bytes(bytes as u64)
}
