//! A trained network on the digits, with its activation at the server.

use std::fmt::Write;

use anyhow::{Result, bail};
use cipherblas::Job;
use cipherblas::ndarray::{ArrayView2, Axis, Ix2};
use serde_json::Value;

use super::digits::{IMAGES, LABELS, table};
use super::planning::planned;
use super::training::{Classifier, FORMULA, HIDDEN};
use crate::commands::stages::plan_json;
use crate::commands::trial::Trial;
use crate::console::Warnings;
use crate::table::{Rows, Source};

/// The leading digits are public, and serve to train and as the sample. The rest are encrypted.
const TRAINING_ROWS: usize = 400;
const CLASSES: usize = 10;
const BRIGHTEST_PIXEL: f64 = 16.0;
const MEASURED_TOLERANCE: f64 = 0.2;

pub fn classify(text: &mut String, warnings: &mut Warnings) -> Result<Value> {
    let images = table(IMAGES)?.into_array()?.into_dimensionality::<Ix2>()? / BRIGHTEST_PIXEL;
    let labels = table(LABELS)?.into_array()?;
    let labels = Vec::from_iter(labels.iter().map(|&label| label as usize));
    let (public_images, secret_images) = images.view().split_at(Axis(0), TRAINING_ROWS);
    let (public_labels, secret_labels) = labels.split_at(TRAINING_ROWS);
    let classifier = Classifier::train(public_images, public_labels, CLASSES);

    let mut job = Job::new(FORMULA)?
        .measured_tolerance(MEASURED_TOLERANCE)
        .sample("x", &public_images);
    let mut tables = vec![("x", Source::of_array(secret_images.to_owned().into_dyn()))];
    for (name, values) in classifier.weights() {
        job = job.sample(name, &values);
        tables.push((name, Source::of_array(values)));
    }
    let (plan, secret, plain) = planned(job, tables)?;
    let mut trial = Trial::new(&plan, vec![secret], plain, false)?;
    let mut guesses = Vec::new();
    while let Some(blocks) = trial.next_block(warnings).transpose()? {
        let Rows::Real(scores) = &blocks[0].rows else {
            bail!("the scores are not reals");
        };
        guesses.extend(classes(scores.view().into_dimensionality()?));
    }

    let total = guesses.len();
    let right = count_equal(&guesses, secret_labels);
    let as_plain = count_equal(&guesses, &classes(classifier.scores(secret_images).view()));
    writeln!(
        text,
        "2. A network with {HIDDEN} hidden units is trained on {TRAINING_ROWS} of those digits, and the server runs it on the other {total}.\n"
    )?;
    writeln!(text, "{plan}\n\nSeconds: {}", trial.seconds)?;
    writeln!(
        text,
        "{right} of {total} are right, and {as_plain} have the plain network's class. No score errs by more than {:.1e}.\n",
        trial.max_error
    )?;

    let mut json = plan_json(&plan);
    json["right"] = right.into();
    json["as_plain"] = as_plain.into();
    json["total"] = total.into();
    json["max_error"] = trial.max_error.into();
    json["seconds"] = trial.seconds.json();
    Ok(json)
}

/// The place of the highest score in each row.
fn classes(scores: ArrayView2<f64>) -> Vec<usize> {
    scores
        .outer_iter()
        .filter_map(|row| (0..row.len()).max_by(|&one, &other| row[one].total_cmp(&row[other])))
        .collect()
}

fn count_equal(guesses: &[usize], labels: &[usize]) -> usize {
    let pairs = guesses.iter().zip(labels);
    pairs.filter(|(guess, label)| guess == label).count()
}
