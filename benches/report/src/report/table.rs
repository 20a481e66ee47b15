//! Tables in Markdown.

use std::time::{Duration, Instant};

use tabled::builder::Builder;
use tabled::settings::Style;

/// The names of a table's columns.
pub type Heading = &'static [&'static str];

/// Rows are held back for this long, so that a quick table is printed whole, with its columns lined
/// up, and a slow one still shows its progress.
const HOLD_BACK: Duration = Duration::from_secs(10);

/// A whole table, after an empty line.
pub fn markdown(heading: Heading, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut builder = Builder::from(Vec::from_iter(rows));
    builder.insert_record(0, heading.iter().copied());
    format!("\n{}\n", builder.build().with(Style::markdown()))
}

/// A table that is printed while its rows are being measured. Dropping it prints the rest.
pub struct LiveTable {
    pub heading: Heading,
    rows: Vec<Vec<String>>,
    printed_lines: usize,
    printed_at: Instant,
}

impl LiveTable {
    pub fn new(heading: Heading) -> Self {
        Self {
            heading,
            rows: Vec::new(),
            printed_lines: 0,
            printed_at: Instant::now(),
        }
    }

    pub fn push(&mut self, row: Vec<String>) {
        self.rows.push(row);
        if self.printed_at.elapsed() >= HOLD_BACK {
            self.print_new_lines();
        }
    }

    pub fn markdown(&self) -> String {
        markdown(self.heading, self.rows.clone())
    }

    fn print_new_lines(&mut self) {
        for line in self.markdown().lines().skip(self.printed_lines) {
            println!("{line}");
            self.printed_lines += 1;
        }
        self.printed_at = Instant::now();
    }
}

impl Drop for LiveTable {
    fn drop(&mut self) {
        self.print_new_lines();
    }
}
