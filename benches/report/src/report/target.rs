//! Figures that are held against the project's targets.

use serde::{Deserialize, Serialize};

use super::table::Heading;

/// The side of a limit on which a figure should be.
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

/// A figure, its goal and the verdict.
#[derive(Deserialize, Serialize)]
pub struct Target {
    /// The cells under [`Self::HEADING`], with `|` between them.
    row: String,
    pub met: bool,
}

impl Target {
    pub const HEADING: Heading = &["Figure", "Measured", "Target", "Verdict"];

    /// Judges `value`. `show` writes it and its limit with their unit.
    pub fn new(figure: &str, value: f64, goal: Goal, show: fn(f64) -> String) -> Self {
        let (met, side, limit) = match goal {
            Goal::AtLeast(limit) => (value >= limit, "at least", limit),
            Goal::AtMost(limit) => (value <= limit, "at most", limit),
        };
        let verdict = if met { "met" } else { "**missed**" };
        let row = format!("{figure}|{}|{side} {}|{verdict}", show(value), show(limit));
        Self { row, met }
    }

    pub fn cells(&self) -> Vec<String> {
        self.row.split('|').map(String::from).collect()
    }
}
