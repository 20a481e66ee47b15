use anyhow::Result;
use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::{Engine, Params};
use cipherblas_rlwe_matmul::diagonal::{
    Dimension, Hoisting, KeyStrategy, LinearMap, Options, Split, Tiling,
};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::MapJob;
use crate::report::Goal::AtLeast;
use crate::report::units::{bytes, seconds, times};
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "halevi-shoup",
    title: "Halevi and Shoup's algorithms",
    about: "\
The paper's comparison, under BFV. It gains 31× over plain diagonals, and 18× with minimal keys, at
D = 682 in a ring of degree 15004. The row with spare slots folds the matrix into slots that the
baseline leaves empty, so it is not the paper's layout.",
    from: Set::Default,
    run,
};

fn engine(degree: usize, plain_modulus: u64) -> Result<Engine> {
    Ok(Engine::bfv_unchecked(
        Params::new(degree, &[33, 33], &[40], Security::Bits128)?,
        plain_modulus,
    )?)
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
        (
            "hoisted, BSGS keys",
            Options::paper(Split::Flat, KeyStrategy::Bsgs),
        ),
        (
            "BSGS, not hoisted",
            with(paper, |options| options.hoisting = Hoisting::None),
        ),
        (
            "BSGS, minimal keys",
            Options::paper(Split::Root, KeyStrategy::Minimal),
        ),
        ("BSGS, hoisted", paper),
        (
            "the same, not cached",
            with(paper, |options| options.cached = false),
        ),
        ("double hoisting", Options::default()),
    ]
}

/// Prints each variant beside the first. Gives the gains.
fn table(
    bench: &mut Bench,
    title: &str,
    variants: &[(&str, Options)],
    job: impl Fn(&str, &Options) -> Result<MapJob>,
) -> Result<Vec<f64>> {
    bench.report.note(format!("{title}."));
    let jobs = variants
        .iter()
        .map(|(name, options)| job(name, options))
        .collect::<Result<Vec<_>>>()?;
    let runs = bench.measure(
        0.0,
        &mut Vec::from_iter(jobs.iter().map(|job| Side::ours(|| job.run()))),
    )?;
    let gains = Vec::from_iter(runs.iter().map(|run| runs[0].seconds / run.seconds));
    for (at, MapJob { map, .. }) in jobs.iter().enumerate() {
        let counts =
            [map.schedule().steps().key_switches(), map.products()].map(|count| count.to_string());
        let figures = [
            bytes(runs[at].keys),
            seconds(runs[at].seconds),
            times(gains[at]),
        ];
        bench.report.row(
            &[
                "Algorithm",
                "Key switches",
                "Products",
                "Keys",
                "Time",
                "Gain",
            ],
            [variants[at].0.into()]
                .into_iter()
                .chain(counts)
                .chain(figures),
        );
    }
    Ok(gains)
}

/// A 1024×1024 matrix in the paper's layout, or in one that also uses the spare slots.
fn square(engine: &Engine, counts: [usize; 5], options: &Options) -> Result<MapJob> {
    let x = data::integers(1, [1, 1024], 3);
    let w = data::integers(2, [1024, 1024], 3);
    let tiling = Tiling::new(engine.hypercube(), counts)?;
    let want = tiling
        .encode_outputs(engine, x.dot(&w).view(), 1.0)?
        .coordinates();
    MapJob::new(
        LinearMap::tiled(engine, w.t(), tiling, options)?,
        &tiling.encode_inputs(engine, x.view(), 1.0)?,
        want,
    )
}

/// A map along the rows. Its entries lie in GF(p), unless they are blocks.
fn along_rows(engine: &Engine, blocks: bool, options: &Options) -> Result<MapJob> {
    let cube = engine.hypercube();
    let prime = engine.plain_modulus().unwrap_or(1) as f64;
    let degree = cube.degree();
    let width = cube.coordinates();
    let line = cube.degree() / cube.rows();
    let x = data::integers(1, [1, degree], 6);
    let w = data::integers(2, [1, 2 * degree + 1], 6);
    // Any rule will do that scatters the entries, so that the diagonals differ.
    let block = |to: usize, from: usize| w[[0, (to * 7919 + from * from) % w.len()]];
    let entry = |to: usize, from: usize| {
        if blocks {
            block(to, from)
        } else {
            f64::from(to % width == from % width) * block(to / width, from / width)
        }
    };
    let map = if blocks {
        LinearMap::block_matmul_1d(engine, Dimension::Along, block, options)
    } else {
        LinearMap::matmul_1d(
            engine,
            Dimension::Along,
            |to, from, k| f64::from(k == 0) * block(to, from),
            options,
        )
    };
    let dot = |to: usize| {
        (to / line * line..)
            .take(line)
            .map(|from| entry(to, from) * x[[0, from]])
            .sum::<f64>()
    };
    let want = (0..degree)
        .map(dot)
        .map(|sum| sum - prime * (sum / prime).round())
        .collect();
    MapJob::new(
        map?,
        &engine.encode_coordinates(x.as_slice().expect("it is a row"), 1.0)?,
        want,
    )
}

fn good(bench: &mut Bench) -> Result<()> {
    const FOLDED: &str = "and spare slots used";
    let engine = engine(8192, 65537)?;
    let mut variants = variants();
    variants.push((FOLDED, Options::default()));
    let gains = table(
        bench,
        "MatMul1D in a good dimension: D = 1024, N = 8192, p = 65537",
        &variants,
        |name, options| {
            square(
                &engine,
                if name == FOLDED {
                    [1, 2, 512, 128, 8]
                } else {
                    [1, 1, 1024, 1024, 1]
                },
                options,
            )
        },
    )?;
    let figure = "Dimension 1024: double hoisting faster than plain diagonals";
    bench
        .report
        .target(figure, gains[gains.len() - 2], AtLeast(30.0), times);
    Ok(())
}

fn bad(bench: &mut Bench) -> Result<()> {
    let engine = engine(4096, 7681)?;
    let mut variants = variants();
    variants.insert(
        2,
        (
            "hoisted, full keys",
            Options::paper(Split::Flat, KeyStrategy::Full),
        ),
    );
    let title = "MatMul1D in a bad dimension: D = 128, d = 16, N = 4096, p = 7681";
    table(bench, title, &variants, |_, options| {
        along_rows(&engine, false, options)
    })
    .map(drop)
}

fn blocks(bench: &mut Bench) -> Result<()> {
    let engine = engine(4096, 13313)?;
    let paper = Options::paper(Split::Flat, KeyStrategy::Bsgs);
    let variants = [
        (
            "not hoisted",
            with(paper, |options| options.hoisting = Hoisting::None),
        ),
        (
            "minimal keys",
            Options::paper(Split::Flat, KeyStrategy::Minimal),
        ),
        ("BSGS keys", paper),
        (
            "merged constants",
            with(paper, |options| options.merged = true),
        ),
        ("double hoisting", Options::default()),
    ];
    let title = "BlockMatMul1D in a bad dimension: D = 256, d = 8, N = 4096, p = 13313";
    table(bench, title, &variants, |_, options| {
        along_rows(&engine, true, options)
    })
    .map(drop)
}

fn run(bench: &mut Bench) -> Result<()> {
    good(bench)?;
    if bench.set == Set::Full {
        bad(bench)?;
        blocks(bench)?;
    }
    Ok(())
}
