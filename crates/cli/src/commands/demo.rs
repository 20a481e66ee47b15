//! A tour that needs no files and no network.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use cipherblas::ndarray::{Array2, ArrayD, ArrayView2, Axis};
use cipherblas::{BadRows, Job, Plan};
use cipherblas_base::parallel;
use cipherblas_kernels::{Grouped, Isa};
use serde_json::{Value, json};

use super::stages::plan_json;
use super::trial::Trial;
use crate::console::{Report, Warnings, timed};
use crate::operands::Sampled;
use crate::table::{Hints, Rows, Source};

const CREDIT: &str = "E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0";
/// Digits drawn side by side.
const SHOWN: usize = 4;
/// The pixels along one side of a digit's image.
const SIDE: usize = 8;
/// Pixels run from 0 to 16, and this is the largest factor that keeps them within a byte.
const PIXEL_TO_GREY: i64 = 255 / 16;
/// The first feed-forward layer of GPT-2, for 2,048 tokens.
const LARGE: [usize; 3] = [2048, 768, 3072];
/// Uniform entries in a range of this width have the mean square of that layer's real ones.
const ENTRY_RANGE: f64 = 0.49;

type Plain<'a> = Vec<(&'a str, ArrayD<f64>)>;

pub fn demo(warnings: &mut Warnings) -> Result<Report> {
    let mut text = String::new();
    let digits = digits(&mut text, warnings)?;
    let product = large_product(&mut text, warnings)?;
    let json = json!({ "digits": digits, "product": product });
    Ok(Report { text, json })
}

/// The job on these tables, of which the first is encrypted. Returns its plan, and the tables as a trial takes them.
fn planned<'a>(job: Job, tables: Vec<(&'a str, Source)>) -> Result<(Plan, Sampled<'a>, Plain<'a>)> {
    let mut tables = tables
        .into_iter()
        .map(|(name, source)| Sampled::new(name, source, BadRows::Refuse, None));
    let mut secret = tables.next().context("the job has no operand")??;
    let mut job = job
        .public_bounds()
        .encrypted(secret.name, secret.measure_kept()?);
    let mut plain = Vec::new();
    for table in tables {
        let mut table = table?;
        job = job.plain(table.name, table.measure_kept()?);
        plain.push((table.name, table.source.into_array()?));
    }
    Ok((job.plan()?, secret, plain))
}

fn digits(text: &mut String, warnings: &mut Warnings) -> Result<Value> {
    let table = |text| Source::of_text(text, Hints::default(), &mut drop);
    let labels = table(include_bytes!("../../data/digits_labels.csv"))?.into_array()?;
    let mut images = table(include_bytes!("../../data/digits_x.csv"))?;
    let pixels = Vec::from_iter(
        images
            .read_all()?
            .iter()
            .map(|&pixel| (pixel as i64 * PIXEL_TO_GREY) as u8),
    );
    let tables = vec![
        ("x", images),
        ("w", table(include_bytes!("../../data/digits_w.csv"))?),
        ("b", table(include_bytes!("../../data/digits_b.csv"))?),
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

fn large_product(text: &mut String, warnings: &mut Warnings) -> Result<Value> {
    let [rows, inner, columns] = LARGE;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random =
        |shape| Array2::from_shape_simple_fn(shape, || (rng.f64() - 0.5) * ENTRY_RANGE);
    let x = random((rows, inner));
    let w = random((inner, columns));
    let plain_seconds = time_plain_product(&x, &w)?;

    let tables =
        [("x", x), ("w", w)].map(|(name, values)| (name, Source::of_array(values.into_dyn())));
    let (plan, secret, plain) = planned(Job::new("x @ w")?.tolerance(1e-3), tables.into())?;
    let mut trial = Trial::new(&plan, vec![secret], plain, false)?;
    while trial.next_block(warnings).transpose()?.is_some() {}
    let max_error = trial.max_error;

    let eval = trial.seconds.eval;
    let threads = parallel::threads();
    let kernel = Isa::best().name();
    writeln!(
        text,
        "2. A random {rows}x{inner} matrix times a {inner}x{columns} one (threads: {threads}, kernel: {kernel}).\n"
    )?;
    writeln!(text, "  plain f64  {plain_seconds:.3} s")?;
    writeln!(
        text,
        "  encrypted  {eval:.3} s, or {:.1} times as long",
        eval / plain_seconds
    )?;
    write!(
        text,
        "  error      {max_error:.1e} at most, against a promise of {:.1e}",
        plan.error_bound()
    )?;

    let mut json = plan_json(&plan);
    json["max_error"] = max_error.into();
    json["seconds"] = trial.seconds.json();
    json["seconds"]["plain"] = plain_seconds.into();
    Ok(json)
}

/// Times `x @ w` on the GEMM kernel and the threads that the encrypted product uses. The faster
/// of two runs counts, so that the plain side does not pay for touching new memory.
fn time_plain_product(x: &Array2<f64>, w: &Array2<f64>) -> Result<f64> {
    let by_columns = |matrix: ArrayView2<f64>| Vec::from_iter(matrix.t().iter().copied());
    let weights = Grouped::new(by_columns(w.view()), w.nrows());
    let shares = x.axis_chunks_iter(Axis(0), x.nrows().div_ceil(parallel::threads()));
    let mut shares =
        Vec::from_iter(shares.map(|x| (by_columns(x), vec![0.0; x.nrows() * w.ncols()])));
    let mut multiply = || {
        parallel::for_each(&mut shares, |(x, y)| Isa::best().gemm(x, &weights, y));
        anyhow::Ok(())
    };
    Ok(timed(&mut multiply)?.1.min(timed(&mut multiply)?.1))
}
