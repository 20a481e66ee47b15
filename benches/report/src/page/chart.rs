//! The scoreboard's times as dots on a logarithmic axis, in an SVG file.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::report::{Race, units};
use crate::svg::{self, Area};
use crate::timing::Run;

const TITLE: &str = "Time on one thread, beside the fastest peer. Each line is a factor of ten.";

// Lengths in pixels.
const WIDTH: u32 = 860;
const ROW_HEIGHT: u32 = 40;
const TITLE_HEIGHT: u32 = 40;
const AXIS_HEIGHT: u32 = 28;
const JOB_WIDTH: u32 = 290;
const RIGHT_MARGIN: u32 = 25;
/// The width of a long label. Two dots that are closer cannot both have theirs centred.
const LABEL_WIDTH: i32 = 125;

// These stay apart under colour blindness.
const OURS: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const ENCRYPTED_PEER: RGBColor = RGBColor(0xc2, 0x54, 0x00);
const PLAIN_PEER: RGBColor = RGBColor(0x66, 0x66, 0x66);

/// Each job shows our time, the fastest encrypted peer's, and the plain one if there is one.
pub fn draw(races: &[&Race]) -> Result<String> {
    let entries = races.iter().flat_map(|race| &race.entries);
    let powers = entries.map(|(_, run)| run.seconds.log10());
    let least = powers.clone().fold(f64::INFINITY, f64::min).floor();
    let most = powers.fold(f64::NEG_INFINITY, f64::max).ceil();
    let height = TITLE_HEIGHT + ROW_HEIGHT * races.len() as u32 + AXIS_HEIGHT;

    svg::picture(WIDTH, height, |area| {
        area.draw_text(TITLE, &svg::title(HPos::Left), (10, 18))?;
        let mut chart = ChartBuilder::on(area)
            .margin_top(TITLE_HEIGHT)
            .margin_left(JOB_WIDTH)
            .margin_right(RIGHT_MARGIN)
            .x_label_area_size(AXIS_HEIGHT)
            .build_cartesian_2d(least..most, races.len() as f64..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .disable_y_axis()
            .max_light_lines(0)
            .axis_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.12))
            .label_style(svg::label(HPos::Center))
            .x_labels((most - least) as usize + 1)
            .x_label_formatter(&|&power| power_of_ten(power.round() as i32))
            .draw()?;
        for (row, race) in races.iter().enumerate() {
            // The dots are below the middle of their row, to leave room for the labels.
            let place = |run: &Run| chart.backend_coord(&(run.seconds.log10(), row as f64 + 0.65));
            draw_race(area, race, &place)?;
        }
        Ok(())
    })
}

fn power_of_ten(power: i32) -> String {
    if power < 0 {
        format!("{} ms", 10f64.powi(power + 3))
    } else {
        format!("{} s", 10f64.powi(power))
    }
}

/// `place` gives the pixel of a run's dot.
fn draw_race(area: &Area, race: &Race, place: &dyn Fn(&Run) -> (i32, i32)) -> Result<()> {
    let (our_x, y) = place(&race.ours());
    area.draw_text(&race.job, &svg::label(HPos::Left), (10, y))?;

    let dot = |(name, run): &(String, Run), colour: RGBColor, side: LabelSide| {
        let library = name.split(' ').next().unwrap_or_default();
        let remark = run.security.map_or(", not encrypted,", |_| "");
        let text = format!("{library}{remark} {}", units::seconds(run.seconds));
        let (anchor, offset) = side.anchor_and_offset();
        let label = Text::new(text, offset, svg::label(anchor).color(&colour));
        area.draw(&(EmptyElement::at(place(run)) + Circle::new((0, 0), 5, colour.filled()) + label))
    };
    let mut our_side = LabelSide::Above;
    if let Some(peer @ (_, run)) = fastest(race.encrypted_peers()) {
        let (their_x, _) = place(run);
        let link = BLACK.mix(0.33).stroke_width(2);
        area.draw(&PathElement::new([(our_x, y), (their_x, y)], link))?;
        let mut their_side = LabelSide::Above;
        if (their_x - our_x).abs() < LABEL_WIDTH {
            our_side = LabelSide::AboveLeft;
            their_side = LabelSide::AboveRight;
        }
        dot(peer, ENCRYPTED_PEER, their_side)?;
    }
    dot(&race.entries[0], OURS, our_side)?;
    if let Some(peer) = fastest(race.plain_peers()) {
        dot(peer, PLAIN_PEER, LabelSide::Left)?;
    }
    Ok(())
}

fn fastest<'a>(entries: impl Iterator<Item = &'a (String, Run)>) -> Option<&'a (String, Run)> {
    entries.min_by(|(_, one), (_, other)| one.seconds.total_cmp(&other.seconds))
}

/// Where a label stands, seen from its dot.
enum LabelSide {
    Above,
    AboveLeft,
    AboveRight,
    Left,
}

impl LabelSide {
    fn anchor_and_offset(self) -> (HPos, (i32, i32)) {
        match self {
            Self::Above => (HPos::Center, (0, -14)),
            Self::AboveLeft => (HPos::Right, (20, -14)),
            Self::AboveRight => (HPos::Left, (-20, -14)),
            Self::Left => (HPos::Right, (-9, 0)),
        }
    }
}

#[test]
fn a_race_shows_the_fastest_peer_of_each_kind_between_powers_of_ten() {
    let entry = |name: &str, seconds, security| {
        let run = Run {
            seconds,
            security,
            ..Run::default()
        };
        (name.into(), run)
    };
    let race = Race {
        job: "A job".into(),
        entries: vec![
            entry("ours", 0.5, Some(128)),
            entry("Slow 1.0", 30.0, Some(128)),
            entry("Quick 2.0", 4.0, Some(128)),
            entry("Plain", 0.25, None),
        ],
    };
    let svg = draw(&[&race]).unwrap();
    let labels = [
        "A job",
        "ours 500 ms",
        "Quick 4.0 s",
        "Plain, not encrypted, 250 ms",
    ];
    for text in labels.into_iter().chain(["100 ms", "1 s", "10 s", "100 s"]) {
        assert!(
            svg.lines().any(|line| line == text),
            "{text} is not in {svg}"
        );
    }
    assert!(!svg.contains("Slow"));
}
