//! `docs/performance.md` and its pictures, from the last run of each suite.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Race, Section, TARGET_HEADING, chart, head, line, units};
use crate::suites::{SUITES, Set, Suite};
use crate::timing::Run;

fn kept(folder: &Path, suite: &str) -> PathBuf {
    folder.join(format!("{suite}.json"))
}

pub fn keep(folder: &Path, suite: &str, section: &Section) -> Result<()> {
    Ok(fs::write(
        kept(folder, suite),
        serde_json::to_vec(section)?,
    )?)
}

/// Writes nothing until every suite has run in this `setting`, so that no page mixes machines.
pub fn write(folder: &Path, setting: &str) -> Result<()> {
    let (mut sections, mut missing) = (Vec::new(), Vec::new());
    for suite in SUITES.iter().filter(|suite| suite.from <= Set::Scoreboard) {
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
    let (met, all) = (
        targets.iter().filter(|target| target.met).count(),
        targets.len(),
    );
    let mut page = format!(
        "# Performance

`benches/scoreboard` writes this page. [Benchmarks](benchmarks.md) gives the method and the peers'
settings. Times are medians on one thread, and every decrypted answer is checked.

{setting}

## Scoreboard

{}
{}",
        standing(&races),
        head(Race::HEADING)
    );
    page.extend(
        races
            .iter()
            .flat_map(|race| race.rows())
            .map(|row| line(Race::HEADING, &row)),
    );
    page += &format!(
        "\n## Targets\n\n{met} of {all} are met.\n{}",
        head(TARGET_HEADING)
    );
    page.extend(
        targets
            .iter()
            .map(|target| line(TARGET_HEADING, &target.row)),
    );
    for (
        Suite {
            name, title, about, ..
        },
        section,
    ) in sections
    {
        page += &format!(
            "\n## {title}\n\n`benches/scoreboard {name}`\n\n{about}\n{}",
            section.text
        );
    }
    // The padding is for terminals.
    let squeeze =
        |line: &str| Vec::from_iter(line.split(' ').filter(|word| !word.is_empty())).join(" ");
    page.lines()
        .map(|line| {
            if line.starts_with('|') {
                squeeze(line) + "\n"
            } else {
                format!("{line}\n")
            }
        })
        .collect()
}

/// Says where an encrypted peer wins.
fn standing(races: &[&Race]) -> String {
    type Measure = (&'static str, fn(&Run) -> f64);
    let measures: [Measure; 3] = [
        ("is faster", |run| run.seconds),
        ("has smaller keys", |run| run.keys as f64),
        ("sends less", |run| run.traffic as f64),
    ];
    let mut lines = Vec::new();
    for (claim, of) in measures {
        let best = |race: &Race| {
            let peers = race.entries[1..]
                .iter()
                .filter(|(_, run)| run.security.is_some());
            let (name, run) = peers.min_by(|one, other| of(&one.1).total_cmp(&of(&other.1)))?;
            let ratio = of(&race.ours()) / of(run);
            let by = if ratio.is_finite() {
                units::times(ratio)
            } else {
                "it needs none".into()
            };
            (ratio > 1.0).then(|| format!("- {name} {claim} in \"{}\" ({by}).", race.job))
        };
        let wins = Vec::from_iter(races.iter().filter_map(|race| best(race)));
        if wins.is_empty() {
            lines.push(format!("- No encrypted peer {claim} in any job."));
        }
        lines.extend(wins);
    }
    lines.join("\n")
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
        let race = Race {
            job: "A job".into(),
            entries: entries.map(|(name, run)| (name.into(), run)).into(),
        };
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
        let page = compose("", &[(&SUITES[0], section)]);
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
