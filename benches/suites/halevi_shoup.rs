//! Halevi and Shoup's comparison of algorithms and key strategies, under BFV.
//!
//! `good`, `bad` or `blocks` as an argument runs that table alone.

use anyhow::Result;
use cipherblas_benches::{MapJob, chosen, data, median, on_threads, report_row};
use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::{Engine, Params};
use cipherblas_rlwe_matmul::diagonal::{
    Dimension, Hoisting, KeyStrategy, LinearMap, Options, Split, Tiling,
};

const ROUNDS: usize = 5;

fn engine(degree: usize, plain_modulus: u64) -> Result<Engine> {
    Ok(Engine::bfv(Params::new(degree, &[33, 33], &[40], Security::Bits128)?, plain_modulus)?)
}

fn with(mut options: Options, change: impl FnOnce(&mut Options)) -> Options {
    change(&mut options);
    options
}

/// The variants of MatMul1D, from the baseline to the fastest.
fn variants() -> Vec<(&'static str, Options)> {
    let paper = Options::paper(Split::Root, KeyStrategy::Bsgs);
    vec![
        ("plain diagonals", Options::plain_diagonal()),
        ("hoisted, BSGS keys", Options::paper(Split::Flat, KeyStrategy::Bsgs)),
        ("BSGS, not hoisted", with(paper, |options| options.hoisting = Hoisting::None)),
        ("BSGS, minimal keys", Options::paper(Split::Root, KeyStrategy::Minimal)),
        ("BSGS, hoisted", paper),
        ("the same, not cached", with(paper, |options| options.cached = false)),
        ("double hoisting", Options::default()),
    ]
}

/// Prints each variant beside the first, whose runs alternate with its own. Gives the gains.
fn table(
    title: &str,
    variants: &[(&str, Options)],
    job: impl Fn(&str, &Options) -> Result<MapJob>,
) -> Result<Vec<f64>> {
    println!(
        "\n{title}\n{:<22} switches  products   keys, MB  one thread, ms    gain  all threads, ms",
        ""
    );
    let (baseline, mut gains) = (job(variants[0].0, &variants[0].1)?, Vec::new());
    for (index, (name, options)) in variants.iter().enumerate() {
        let own = (index > 0).then(|| job(name, options)).transpose()?;
        let job = own.as_ref().unwrap_or(&baseline);
        let round = |_| {
            Ok([on_threads(1, || baseline.time())?, on_threads(1, || job.time())?, job.time()?])
        };
        let rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
        let [one, all] =
            [1, 2].map(|column| 1e3 * median(rounds.iter().map(|round| round[column])));
        let gain =
            if index > 0 { median(rounds.iter().map(|round| round[0] / round[1])) } else { 1.0 };
        let (switches, products) = (job.map.schedule().steps().key_switches(), job.map.products());
        gains.push(gain);
        let megabytes = job.key_bytes() as f64 / 1e6;
        println!(
            "{name:<22} {switches:>8} {products:>9} {megabytes:>10.1} {one:>15.1} {gain:>6.1}x {all:>16.1}"
        );
    }
    Ok(gains)
}

/// A 1024×1024 matrix in the paper's layout, or in one that also uses the spare slots.
fn square(engine: &Engine, counts: [usize; 5], options: &Options) -> Result<MapJob> {
    let (x, w) = (data::integers(1, [1, 1024], 3), data::integers(2, [1024, 1024], 3));
    let tiling = Tiling::new(engine.hypercube(), counts)?;
    let want = tiling.encode_outputs(engine, x.dot(&w).view(), 1.0)?.coordinates();
    MapJob::new(
        LinearMap::tiled(engine, w.t(), tiling, options)?,
        &tiling.encode_inputs(engine, x.view(), 1.0)?,
        want,
    )
}

/// A map along the rows. Its entries lie in GF(p), unless they are blocks.
fn along_rows(engine: &Engine, blocks: bool, options: &Options) -> Result<MapJob> {
    let (cube, prime) = (engine.hypercube(), engine.plain_modulus().unwrap_or(1) as f64);
    let (degree, width, line) = (cube.degree(), cube.coordinates(), cube.degree() / cube.rows());
    let (x, w) = (data::integers(1, [1, degree], 6), data::integers(2, [1, 2 * degree + 1], 6));
    let block = |to: usize, from: usize| w[[0, (to * 7919 + from * from) % w.len()]];
    let entry = |to: usize, from: usize| match blocks {
        true => block(to, from),
        false => f64::from(to % width == from % width) * block(to / width, from / width),
    };
    let map = match blocks {
        true => LinearMap::block_matmul_1d(engine, Dimension::Along, block, options),
        false => LinearMap::matmul_1d(
            engine,
            Dimension::Along,
            |to, from, k| f64::from(k == 0) * block(to, from),
            options,
        ),
    };
    let dot = |to: usize| {
        (to / line * line..).take(line).map(|from| entry(to, from) * x[[0, from]]).sum::<f64>()
    };
    let want = (0..degree).map(dot).map(|sum| sum - prime * (sum / prime).round()).collect();
    MapJob::new(map?, &engine.encode_coordinates(x.as_slice().expect("it is a row"), 1.0)?, want)
}

fn good() -> Result<()> {
    const FOLDED: &str = "and spare slots used";
    let (engine, mut variants) = (engine(8192, 65537)?, variants());
    variants.push((FOLDED, Options::default()));
    let gains = table(
        "MatMul1D in a good dimension: D = 1024, N = 8192, p = 65537",
        &variants,
        |name, options| {
            square(
                &engine,
                if name == FOLDED { [1, 2, 512, 128, 8] } else { [1, 1, 1024, 1024, 1] },
                options,
            )
        },
    )?;
    for (figure, gain) in
        ["in the same layout", "with spare slots used"].iter().zip(&gains[gains.len() - 2..])
    {
        report_row(figure, &format!("{gain:.1}x"), "at least 30x", *gain >= 30.0);
    }
    println!("The paper, at D = 682 in a ring of degree 15004: 31x, and 18x with minimal keys.");
    Ok(())
}

fn bad() -> Result<()> {
    let (engine, mut variants) = (engine(4096, 7681)?, variants());
    variants.insert(2, ("hoisted, full keys", Options::paper(Split::Flat, KeyStrategy::Full)));
    let title = "MatMul1D in a bad dimension: D = 128, d = 16, N = 4096, p = 7681";
    table(title, &variants, |_, options| along_rows(&engine, false, options)).map(drop)
}

fn blocks() -> Result<()> {
    let (engine, paper) = (engine(4096, 13313)?, Options::paper(Split::Flat, KeyStrategy::Bsgs));
    let variants = [
        ("not hoisted", with(paper, |options| options.hoisting = Hoisting::None)),
        ("minimal keys", Options::paper(Split::Flat, KeyStrategy::Minimal)),
        ("BSGS keys", paper),
        ("merged constants", with(paper, |options| options.merged = true)),
        ("double hoisting", Options::default()),
    ];
    let title = "BlockMatMul1D in a bad dimension: D = 256, d = 8, N = 4096, p = 13313";
    table(title, &variants, |_, options| along_rows(&engine, true, options)).map(drop)
}

fn main() -> Result<()> {
    println!("Medians of {ROUNDS} rounds. Every answer is checked.");
    let parts = [("good", good as fn() -> Result<()>), ("bad", bad), ("blocks", blocks)];
    parts.iter().filter(|(name, _)| chosen(name)).try_for_each(|(_, part)| part())
}
