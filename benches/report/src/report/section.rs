//! One suite's part of the report. It is printed as it comes, and kept for the docs.

use serde::{Deserialize, Serialize};

use super::race::Race;
use super::table::{Heading, LiveTable, markdown};
use super::target::{Goal, Target};
use crate::timing::Run;

#[derive(Default, Deserialize, Serialize)]
pub struct Section {
    /// The machine and the data.
    pub setting: String,
    /// Its own tables and notes. It is complete after [`Self::finish`].
    pub text: String,
    pub races: Vec<Race>,
    pub targets: Vec<Target>,
    /// The names and the contents of pictures for the docs.
    pub pictures: Vec<(String, String)>,
    /// The table that the last row went to.
    #[serde(skip)]
    table: Option<LiveTable>,
    /// Whether that table goes into `text`, or is only printed.
    #[serde(skip)]
    keeps_table: bool,
}

impl Section {
    pub fn new(setting: &str) -> Self {
        Self {
            setting: setting.into(),
            ..Self::default()
        }
    }

    /// Adds a row. It starts a new table unless the row before had this heading too.
    pub fn row(&mut self, heading: Heading, cells: impl IntoIterator<Item = String>) {
        self.table(heading).push(Vec::from_iter(cells));
        self.keeps_table = true;
    }

    /// Prints a row that is too fine for the docs.
    pub fn detail(&mut self, heading: Heading, cells: impl IntoIterator<Item = String>) {
        self.table(heading).push(Vec::from_iter(cells));
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        self.end_table();
        let text = format!("\n{}\n", text.as_ref());
        print!("{text}");
        self.text += &text;
    }

    /// Prints a race. The docs have the races of all suites in one table.
    pub fn race(&mut self, race: &Race) {
        for row in race.rows() {
            self.detail(Race::HEADING, row);
        }
        self.races.push(race.clone());
    }

    /// Adds an entry to the last race.
    pub fn join_race(&mut self, name: String, run: Run) {
        let race = self.races.last_mut().expect("a race was reported");
        race.entries.push((name, run));
        let row = race.rows().last().expect("it has that entry");
        self.detail(Race::HEADING, row);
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
        if let Some(value) = value.into() {
            self.targets.push(Target::new(figure, value, goal, show));
        }
    }

    /// Ends the last table and prints the targets. Returns how many were missed.
    pub fn finish(&mut self) -> usize {
        self.end_table();
        if !self.targets.is_empty() {
            let rows = self.targets.iter().map(Target::cells);
            print!("{}", markdown(Target::HEADING, rows));
        }
        self.targets.iter().filter(|target| !target.met).count()
    }

    fn table(&mut self, heading: Heading) -> &mut LiveTable {
        if self
            .table
            .as_ref()
            .is_some_and(|table| table.heading != heading)
        {
            self.end_table();
        }
        self.table.get_or_insert_with(|| LiveTable::new(heading))
    }

    fn end_table(&mut self) {
        let is_kept = std::mem::take(&mut self.keeps_table);
        if let Some(table) = self.table.take().filter(|_| is_kept) {
            self.text += &table.markdown();
        }
    }
}

#[test]
fn the_text_has_rows_and_notes_in_order_and_no_details() {
    let mut section = Section::new("");
    section.row(&["Job", "Time"], ["8³".into(), "1 s".into()]);
    section.row(&["Job", "Time"], ["128³".into(), "2 s".into()]);
    section.detail(&["Detail"], ["fine".into()]);
    section.note("A note.");
    section.row(&["Size"], ["3 B".into()]);
    section.finish();
    let expected = "
| Job  | Time |
|------|------|
| 8³   | 1 s  |
| 128³ | 2 s  |

A note.

| Size |
|------|
| 3 B  |
";
    assert_eq!(section.text, expected);
}
