//! A linear classifier of handwritten digits, with exact scores.

use std::fmt::Write;

use anyhow::{Result, bail};
use cipherblas::Job;
use cipherblas::ndarray::Axis;
use serde_json::Value;

use super::planning::planned;
use crate::commands::stages::plan_json;
use crate::commands::trial::Trial;
use crate::console::Warnings;
use crate::table::{Hints, Rows, Source};

pub const IMAGES: &[u8] = include_bytes!("../../../data/digits_x.csv");
pub const LABELS: &[u8] = include_bytes!("../../../data/digits_labels.csv");
const CREDIT: &str = "E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0";
/// Digits drawn side by side.
const SHOWN: usize = 4;
/// The pixels along one side of a digit's image.
const SIDE: usize = 8;
/// Pixels run from 0 to 16, and this is the largest factor that keeps them within a byte.
const PIXEL_TO_GREY: i64 = 255 / 16;

pub fn table(text: &[u8]) -> Result<Source> {
    Source::of_text(text, Hints::default(), &mut drop)
}

pub fn classify(text: &mut String, warnings: &mut Warnings) -> Result<Value> {
    let labels = table(LABELS)?.into_array()?;
    let mut images = table(IMAGES)?;
    let pixels = Vec::from_iter(
        images
            .read_all()?
            .iter()
            .map(|&pixel| (pixel as i64 * PIXEL_TO_GREY) as u8),
    );
    let tables = vec![
        ("x", images),
        ("w", table(include_bytes!("../../../data/digits_w.csv"))?),
        ("b", table(include_bytes!("../../../data/digits_b.csv"))?),
    ];
    let (plan, secret, plain) = planned(Job::new("x @ w + b")?, tables)?;
    let mut trial = Trial::new(&plan, vec![secret], plain, false)?;
    let blocks = trial.next_block(warnings).transpose()?.unwrap_or_default();
    let Some(Rows::Integer(scores)) = blocks.first().map(|block| &block.rows) else {
        bail!("the scores are not integers");
    };
    let max_error = trial.max_error;

    let scores = scores.axis_iter(Axis(0));
    let guesses: Vec<usize> = scores
        .filter_map(|row| (0..row.len()).rev().max_by_key(|&digit| row[digit]))
        .collect();
    let right = guesses
        .iter()
        .zip(&labels)
        .filter(|&(&guess, &label)| guess as f64 == label)
        .count();
    let total = guesses.len();

    let mut sent = Vec::new();
    trial.inputs[0]
        .ciphertext
        .iter()
        .try_for_each(|input| input.write_to(&mut sent))?;
    writeln!(
        text,
        "1. A server classifies {total} handwritten digits that it cannot see."
    )?;
    writeln!(text, "   Digits: {CREDIT}.\n")?;
    writeln!(
        text,
        "The client has these, and {} more:\n{}",
        total - SHOWN,
        draw(&pixels)
    )?;
    writeln!(
        text,
        "The server sees {} bytes like these:\n{}",
        sent.len(),
        draw(&sent[sent.len() / 2..])
    )?;
    writeln!(text, "{plan}\n\nSeconds: {}", trial.seconds)?;
    writeln!(
        text,
        "The client decrypts the scores, and reads the first digits as {:?}.",
        &guesses[..SHOWN]
    )?;
    writeln!(
        text,
        "{right} of {total} are right, and every score equals the plain one.\n"
    )?;

    let mut json = plan_json(&plan);
    json["right"] = right.into();
    json["total"] = total.into();
    json["max_error"] = max_error.into();
    json["seconds"] = trial.seconds.json();
    Ok(json)
}

/// Draws the leading bytes as grey images, side by side.
fn draw(bytes: &[u8]) -> String {
    const SHADES: [&str; 4] = ["  ", "░░", "▓▓", "██"];
    let mut picture = String::new();
    for row in 0..SIDE {
        for image in bytes.chunks(SIDE * SIDE).take(SHOWN) {
            picture += "   ";
            picture.extend(
                image[SIDE * row..][..SIDE]
                    .iter()
                    .map(|&grey| SHADES[usize::from(grey) * SHADES.len() / 256]),
            );
        }
        picture.push('\n');
    }
    picture
}
