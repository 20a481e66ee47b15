//! The paper's Tables 7 to 14.

use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::bicyclic::{
    Algorithm, Blocks, Cycle, Homomorphic, Jkls, Lu, Operand, Schedule, Segmented, Side, Slots,
    Tiled,
};

use super::job::{TOLERANCE, planned, task};
use crate::bench::Bench;
use crate::report::units;
use crate::timing::{Run, largest_error, timed};

#[derive(Clone, Copy)]
enum Way {
    BmmI([usize; 3], Blocks),
    BmmIi([usize; 3]),
    BmmIii,
    Jkls(usize, Blocks),
    Lu,
    /// Only the paper's time is shown.
    Quoted,
}

/// One algorithm at one shape.
struct Row {
    name: &'static str,
    degree: usize,
    way: Way,
    /// The paper's time, if it has this algorithm.
    paper_seconds: Option<f64>,
}

/// The ring degree of most of the paper's tables.
const DEGREE: usize = 8192;
const TILE: [usize; 3] = [43, 45, 44];
const NAIVE: Blocks = Blocks::SEPARATE;

fn row(name: &'static str, way: Way, paper_seconds: impl Into<Option<f64>>) -> Row {
    Row {
        name,
        degree: DEGREE,
        way,
        paper_seconds: paper_seconds.into(),
    }
}

/// Each shape of the tables, with its rows.
fn rows() -> Vec<([usize; 3], Vec<Row>)> {
    let bmm_i = |shape, degree, paper| {
        let row = row("BMM-I", Way::BmmI(shape, NAIVE), paper);
        (shape, vec![Row { degree, ..row }])
    };
    let bmm_ii = |shape, degree, paper| {
        let row = row("BMM-II", Way::BmmIi(shape), paper);
        (shape, vec![Row { degree, ..row }])
    };
    let quoted = |shape, name, paper| (shape, vec![row(name, Way::Quoted, paper)]);
    let cube = |side: usize, [jkls, jkls_strassen, naive, strassen, small, segmented]: [f64; 6]| {
        let run = |way| if side == 128 { way } else { Way::Quoted };
        let jkls_in = |blocks| run(Way::Jkls(64, blocks));
        let shared_strassen = Way::BmmI(TILE, Blocks::SHARED.strassen(1));
        let naive_strassen = Way::BmmI([32, 35, 33], NAIVE.strassen(8));
        let rows = vec![
            row("JKLS tiles", jkls_in(NAIVE), jkls),
            row("JKLS, Strassen", jkls_in(NAIVE.strassen(8)), jkls_strassen),
            row("BMM-I tiles", Way::BmmI(TILE, NAIVE), naive),
            row("BMM-I, Strassen", naive_strassen, strassen),
            row("BMM-II tiles", Way::BmmIi([15, 16, 17]), small),
            row("BMM-III", run(Way::BmmIii), segmented),
            row("shared rotations", Way::BmmI(TILE, Blocks::SHARED), None),
            row("shared, Strassen", shared_strassen, None),
        ];
        ([side; 3], rows)
    };
    let long = |shape, paper| {
        (
            shape,
            vec![row("BMM-I tiles", Way::BmmI(TILE, NAIVE), paper)],
        )
    };
    let wide = |shape, paper| (shape, vec![row("Lu et al., O4", Way::Lu, paper)]);
    vec![
        bmm_i([16, 19, 17], 8192, 0.082),
        bmm_i(TILE, 8192, 0.284),
        bmm_i([61, 64, 63], 16384, 1.003),
        bmm_i([89, 91, 90], 32768, 3.059),
        bmm_ii([15, 16, 17], 8192, 0.013),
        bmm_ii([21, 16, 23], 16384, 0.031),
        bmm_ii([31, 16, 33], 32768, 0.048),
        ([64; 3], vec![row("JKLS", Way::Jkls(64, NAIVE), 1.453)]),
        cube(128, [11.34, 10.34, 7.59, 8.31, 4.40, 11.05]),
        cube(256, [89.33, 71.54, 59.57, 56.98, 76.60, 42.90]),
        quoted([512; 3], "BMM-III", 181.0),
        quoted([1024; 3], "BMM-III", 1200.0),
        ([256, 257, 17], vec![row("BMM-III", Way::BmmIii, 23.60)]),
        ([256, 17, 257], vec![row("BMM-III", Way::BmmIii, 19.37)]),
        quoted([1024, 1025, 17], "BMM-III", 55.79),
        quoted([1024, 17, 1025], "BMM-III", 43.64),
        quoted([2048, 2049, 11], "BMM-III", 98.01),
        quoted([2049, 8, 2051], "BMM-III", 81.09),
        long([4, 1636, 5], 9.76),
        long([8, 3405, 9], 19.92),
        long([16, 6903, 17], 38.57),
        long([32, 13847, 33], 76.73),
        wide([4, 5, 1636], 0.25),
        wide([8, 9, 3405], 0.63),
        wide([16, 17, 6903], 2.23),
        wide([32, 33, 13847], 8.24),
    ]
}

fn measure(algorithm: impl Algorithm, [x, y]: [&Array2<f64>; 2]) -> Result<Run> {
    let counts = algorithm.counts()?;
    let degree = 2 * algorithm.cycle().slots();
    // The paper's scales, with the widest special prime that the engine has.
    let width = if counts.depth == 2 { 40 } else { 30 };
    let chain = [vec![u32::min(width + 15, 50)], vec![width; counts.depth]].concat();
    let engine = Engine::ckks_unchecked(
        Params::new(degree, &chain, &[50], Security::Bits128)?,
        2f64.powi(width as i32),
    )?;
    let list = counts.keys(engine.hypercube());
    let mut entropy = Entropy::from_os()?;
    let key = SecretKey::generate(&engine, &mut entropy);
    let server = Homomorphic::new(&engine, &key.evaluation_keys(&list, &mut entropy)?)?;
    let mut encrypt = |side, values: &Array2<f64>| -> Result<Vec<Operand>> {
        let each = |slots: Slots| {
            Ok(key
                .encrypt(&slots.encode(&engine, engine.scale())?, &mut entropy)?
                .into())
        };
        algorithm
            .encode(side, values.view())?
            .into_iter()
            .map(each)
            .collect()
    };
    let left = encrypt(Side::Left, x)?;
    let right = encrypt(Side::Right, y)?;

    let (product, seconds) = timed(|| algorithm.multiply(&server, &left, &right))?;
    let slots = product
        .iter()
        .map(|tile| Slots::decode(&key.decrypt_unchecked(tile.ciphertext()?)?));
    let error = largest_error(
        &algorithm.decode(&slots.collect::<Result<Vec<_>, _>>()?)?,
        &x.dot(y),
    );
    ensure!(error <= TOLERANCE, "the answer is wrong");
    Ok(Run {
        seconds,
        error,
        keys: list.bytes(engine.params()) as u64,
        ..Run::default()
    })
}

fn report(bench: &mut Bench, labels: [String; 3], paper: Option<f64>, ours: Option<Run>) {
    let ours = ours.map(|run| {
        [
            units::seconds(run.seconds),
            units::error(run.error),
            units::bytes(run.keys),
        ]
    });
    bench.report.row(
        &["Shape", "Method", "N", "The paper", "Here", "Error", "Keys"],
        labels
            .into_iter()
            .chain([paper.map(units::seconds).unwrap_or_default()])
            .chain(ours.unwrap_or_default()),
    );
}

pub fn run(bench: &mut Bench) -> Result<()> {
    for (shape, rows) in rows() {
        let mut label = units::shape(shape);
        let is_large = shape.iter().product::<usize>() > 256 * 256 * 256;
        if is_large && !bench.takes_large(&label, 1.5) {
            continue;
        }
        let task = task(shape);
        let factors = task.factors();
        for row in rows {
            let cycle = Cycle::ckks(row.degree / 2)?;
            let tiled = |tile, schedule, blocks| {
                measure(Tiled::new(cycle, shape, tile, schedule, blocks)?, factors)
            };
            let ours = match row.way {
                Way::BmmI(tile, blocks) => Some(tiled(tile, Schedule::BMM_I, blocks)),
                Way::BmmIi(tile) => Some(tiled(tile, Schedule::bmm_ii(tile[1]), NAIVE)),
                Way::BmmIii => Some(measure(Segmented::new(cycle, shape)?, factors)),
                Way::Jkls(side, blocks) => {
                    Some(measure(Jkls::new(cycle, shape, side, blocks)?, factors))
                }
                Way::Lu => Some(measure(Lu::new(cycle, shape, 8)?, factors)),
                Way::Quoted => None,
            };
            let labels = [
                std::mem::take(&mut label),
                row.name.into(),
                row.degree.to_string(),
            ];
            report(bench, labels, row.paper_seconds, ours.transpose()?);
        }
        let workload = planned(&task)?;
        let labels = [
            label,
            "the planner".into(),
            workload.plan.ring_degree().unwrap_or(0).to_string(),
        ];
        report(bench, labels, None, Some(workload.run()?));
    }
    Ok(())
}
