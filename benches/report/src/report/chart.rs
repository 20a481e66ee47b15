//! The scoreboard's times as dots on a logarithmic axis, in an SVG file.

use std::fmt::{self, Write};

use super::{Race, units};

const WIDTH: f64 = 860.0;
/// Where the axis starts and ends.
const AXIS: [f64; 2] = [290.0, 835.0];
const ROW: f64 = 40.0;
const TOP: f64 = 40.0;
/// Ours, an encrypted peer's and an unencrypted one's. They stay apart under colour blindness.
const COLOURS: [&str; 3] = ["#0072b2", "#c25400", "#666666"];

/// Each job shows our time, the fastest encrypted peer's, and the plain one if there is one.
pub fn draw(races: &[&Race]) -> Result<String, fmt::Error> {
    let logs = races
        .iter()
        .flat_map(|race| &race.entries)
        .map(|(_, run)| run.seconds.log10());
    let least = logs.clone().fold(f64::INFINITY, f64::min).floor();
    let most = logs.fold(f64::NEG_INFINITY, f64::max).ceil();
    let place = |log: f64| (AXIS[0] + (log - least) / (most - least) * (AXIS[1] - AXIS[0])).round();
    let bottom = TOP + ROW * races.len() as f64;

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" text-anchor="middle">
<rect width="{WIDTH}" height="{height}" fill="white"/>
<text x="10" y="22" font-size="14" font-weight="bold" text-anchor="start">Time on one thread, beside the fastest peer. Each line is a factor of ten.</text>
"#,
        height = bottom + 28.0
    );
    for power in least as i32..=most as i32 {
        let (x, y) = (place(power.into()), bottom + 18.0);
        let label = if power < 0 {
            format!("{} ms", 10f64.powi(power + 3))
        } else {
            format!("{} s", 10f64.powi(power))
        };
        writeln!(
            svg,
            r##"<path d="M{x} {TOP}V{bottom}" stroke="#e2e2e2"/><text x="{x}" y="{y}">{label}</text>"##
        )?;
    }
    for (index, race) in races.iter().enumerate() {
        let y = TOP + ROW * (index as f64 + 0.65);
        writeln!(
            svg,
            r#"<text x="10" y="{}" text-anchor="start">{}</text>"#,
            y + 4.0,
            race.job
        )?;
        let fastest = |encrypted: bool| {
            let peers = race.entries[1..]
                .iter()
                .filter(|(_, run)| run.security.is_some() == encrypted);
            peers.min_by(|one, other| one.1.seconds.total_cmp(&other.1.seconds))
        };
        let dots = [race.entries.first(), fastest(true), fastest(false)];
        let [ours, theirs] = [0, 1].map(|at| dots[at].map(|(_, run)| place(run.seconds.log10())));
        if let Some((ours, theirs)) = ours.zip(theirs) {
            writeln!(
                svg,
                r##"<path d="M{ours} {y}H{theirs}" stroke="#aaaaaa" stroke-width="2"/>"##
            )?;
        }
        for (kind, (name, run)) in dots
            .into_iter()
            .enumerate()
            .filter_map(|(kind, dot)| Some((kind, dot?)))
        {
            let (x, colour) = (place(run.seconds.log10()), COLOURS[kind]);
            let name = name.split(' ').next().unwrap_or_default();
            // Labels lean away from each other, so that those of close dots do not meet.
            let close = ours
                .zip(theirs)
                .is_some_and(|(ours, theirs)| (theirs - ours).abs() < 125.0);
            let (anchor, at, above) = match kind {
                2 => ("end", x - 9.0, -4.0),
                0 if close => ("end", x + 20.0, 10.0),
                1 if close => ("start", x - 20.0, 10.0),
                _ => ("middle", x, 10.0),
            };
            let (plain, time) = (
                if kind == 2 { ", not encrypted," } else { "" },
                units::seconds(run.seconds),
            );
            writeln!(
                svg,
                r#"<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/><text x="{at}" y="{}" fill="{colour}" text-anchor="{anchor}">{name}{plain} {time}</text>"#,
                y - above
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}
