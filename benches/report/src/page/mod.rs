//! `docs/performance.md` and its pictures, from the last run of each suite.

mod chart;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::bench::Set;
use crate::report::{Race, Section, Target, markdown, units};
use crate::suite::Suite;
use crate::timing::Run;

fn kept(folder: &Path, suite: &str) -> PathBuf {
    folder.join(format!("{suite}.json"))
}

/// Stores a suite's section, for a later [`write()`].
pub fn keep(folder: &Path, suite: &str, section: &Section) -> Result<()> {
    Ok(fs::write(
        kept(folder, suite),
        serde_json::to_vec(section)?,
    )?)
}

/// Writes nothing until every suite has run in this `setting`, so that no page mixes machines.
pub fn write(folder: &Path, setting: &str, suites: &[Suite]) -> Result<()> {
    let mut sections = Vec::new();
    let mut missing = Vec::new();
    for suite in suites.iter().filter(|suite| suite.from <= Set::Scoreboard) {
        let bytes = fs::read(kept(folder, suite.name)).unwrap_or_default();
        match serde_json::from_slice::<Section>(&bytes) {
            Ok(section) if section.setting == setting => sections.push((suite, section)),
            _ => missing.push(suite.name),
        }
    }
    if !missing.is_empty() {
        println!(
            "The docs are unchanged. Still to run here: {}.",
            missing.join(", ")
        );
        return Ok(());
    }
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let charted = sections.iter().flat_map(|(_, section)| &section.races);
    // Single operations have no traffic, and are too short to share an axis with whole jobs.
    let charted = Vec::from_iter(charted.filter(|race| race.ours().traffic > 0));
    fs::write(docs.join("scoreboard.svg"), chart::draw(&charted)?)?;
    for (name, svg) in sections.iter().flat_map(|(_, section)| &section.pictures) {
        fs::write(docs.join(name), svg)?;
    }
    fs::write(docs.join("performance.md"), compose(setting, &sections))?;
    println!("Wrote docs/performance.md and its pictures.");
    Ok(())
}

fn compose(setting: &str, sections: &[(&Suite, Section)]) -> String {
    let races = Vec::from_iter(sections.iter().flat_map(|(_, section)| &section.races));
    let targets = Vec::from_iter(sections.iter().flat_map(|(_, section)| &section.targets));
    let met = targets.iter().filter(|target| target.met).count();
    let all = targets.len();
    let standing = standing(&races);
    let scoreboard = markdown(Race::HEADING, races.iter().flat_map(|race| race.rows()));
    let verdicts = markdown(Target::HEADING, targets.into_iter().map(Target::cells));
    let mut page = format!(
        "# Performance

`benches/scoreboard` writes this page. [Benchmarks](benchmarks.md) gives the method and the peers'
settings. Times are medians on one thread, and every decrypted answer is checked. The peers protect
neither replies nor results, so ours are under `--public-plain --private-result` unless they say \"by default\".
A dash for keys or traffic means that there are none, or that the library does not report them.

{setting}

## Scoreboard

{standing}
{scoreboard}
## Targets

{met} of {all} are met.
{verdicts}"
    );
    for (suite, section) in sections {
        page += &format!(
            "\n## {}\n\n`benches/scoreboard {}`\n\n{}\n{}",
            suite.title, suite.name, suite.about, section.text
        );
    }
    page.lines().map(|line| unpadded(line) + "\n").collect()
}

/// A table's padding is for terminals. Any other line stays as it is.
fn unpadded(line: &str) -> String {
    if line.starts_with('|') {
        Vec::from_iter(line.split_whitespace()).join(" ")
    } else {
        line.into()
    }
}

/// Says where an encrypted peer wins.
fn standing(races: &[&Race]) -> String {
    let lines = [
        wins(races, "is faster", |run| run.seconds),
        wins(races, "has smaller keys", |run| run.keys as f64),
        wins(races, "sends less", |run| run.traffic as f64),
    ];
    lines.concat().join("\n")
}

/// A line for each race in which an encrypted peer has a lower `cost`, or one that says none has. A cost of 0 is one that
/// the peer does not report.
fn wins(races: &[&Race], claim: &str, cost: fn(&Run) -> f64) -> Vec<String> {
    let win = |race: &&Race| {
        let peers = race.encrypted_peers().map(|(name, run)| (name, cost(run)));
        let reported = peers.filter(|&(_, cost)| cost > 0.0);
        let (name, least) = reported.min_by(|(_, one), (_, other)| one.total_cmp(other))?;
        let ratio = cost(&race.ours()) / least;
        let by = units::times(ratio);
        (ratio > 1.0).then(|| format!("- {name} {claim} in \"{}\" ({by}).", race.job))
    };
    let lines = Vec::from_iter(races.iter().filter_map(win));
    if lines.is_empty() {
        return vec![format!("- No encrypted peer {claim} in any job.")];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Goal;

    #[test]
    fn the_page_says_where_a_peer_wins_and_a_target_is_missed() {
        let run = |seconds, security| Run {
            seconds,
            traffic: 5000,
            security,
            ..Run::default()
        };
        let entries = [
            ("ours", run(2.0, Some(128))),
            ("Rival", run(0.5, Some(128))),
            ("Plain", run(0.1, None)),
        ];
        let mut race = Race {
            job: "A job".into(),
            entries: entries.map(|(name, run)| (name.into(), run)).into(),
        };
        // The rival reports no keys, which is no win.
        race.entries[0].1.keys = 1000;
        let mut section = Section::new("");
        section.race(&race);
        section.target(
            "A lead",
            race.lead_over(""),
            Goal::AtLeast(3.0),
            units::times,
        );
        section.target(
            "No peer",
            race.lead_over("Other"),
            Goal::AtLeast(3.0),
            units::times,
        );
        let page = compose("", &[(&Suite::idle("a-suite"), section)]);
        for part in [
            "- Rival is faster in \"A job\" (4.0×).\n- No encrypted peer has smaller keys in any job.",
            "| | Rival | 500 ms | **4.0× faster** | 0 | – | 5.0 kB | 128 bits |",
            "0 of 1 are met.",
            "| A lead | 0.25× | at least 3.0× | **missed** |",
        ] {
            assert!(page.contains(part), "{part} is not in {page}");
        }
    }
}
