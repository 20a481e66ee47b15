//! The tables of Ramapragada and Banerjee, each beside what we get.

use anyhow::Result;
use cipherblas_ahe::Scheme;
use cipherblas_ahe_matmul::{Algorithm, Schedule};
use cipherblas_cussen::{Compressed, Matrix, Program, buffer_len, paper};

use crate::bench::{Bench, Set};
use crate::data;
use crate::jobs::{EntryBits, SquareProduct};
use crate::report::Goal::AtMost;
use crate::report::units::{seconds, times};
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "cussen",
    title: "The additive paper's tables",
    about: "\
Ramapragada and Banerjee timed the product of two n×n matrices of t-bit entries on a Raspberry Pi 5,
on P-256. Each of their times stands before ours, from one run on this machine. The two compare only
if this is a Pi 5 too. Our last columns have the cheapest schedule.",
    from: Set::Default,
    run,
};

const SIZES: [u16; 7] = [8, 16, 32, 64, 128, 256, 512];
/// The rounds of compression that the paper uses.
const ROUNDS: usize = 4;
const TRIALS: usize = 1000;

/// The paper's figures for one entry width, each for every size.
struct Published {
    bits: u8,
    /// Tables 1 and 2.
    multiplications: [u32; 7],
    additions: [u32; 7],
    /// Table 9, for schoolbook, Strassen and Cussen.
    seconds: [[f64; 7]; 3],
}

const PAPER: [Published; 4] = [
    Published {
        bits: 4,
        multiplications: [1, 1, 1, 1, 1, 1, 1],
        additions: [11, 14, 16, 17, 17, 17, 17],
        seconds: [
            [0.06, 0.49, 3.93, 31.43, 251.74, 2017.64, 16139.04],
            [0.05, 0.4, 2.95, 21.73, 158.82, 1161.86, 8480.31],
            [0.02, 0.09, 0.43, 2.46, 14.31, 95.5, 687.85],
        ],
    },
    Published {
        bits: 8,
        multiplications: [4, 3, 2, 2, 1, 1, 1],
        additions: [21, 35, 49, 73, 111, 169, 225],
        seconds: [
            [0.08, 0.63, 5.02, 40.13, 321.82, 2571.89, 20577.63],
            [0.07, 0.48, 3.51, 25.66, 186.59, 1355.63, 9824.45],
            [0.05, 0.18, 0.7, 3.65, 20.96, 139.56, 932.97],
        ],
    },
    Published {
        bits: 12,
        multiplications: [8, 9, 7, 5, 4, 3, 2],
        additions: [24, 46, 79, 128, 197, 307, 523],
        seconds: [
            [0.1, 0.76, 6.11, 48.92, 391.16, 3134.81, 25079.63],
            [0.08, 0.56, 4.07, 29.52, 213.63, 1544.58, 11292.73],
            [0.1, 0.5, 1.71, 7.13, 34.53, 198.54, 1305.7],
        ],
    },
    Published {
        bits: 16,
        multiplications: [8, 15, 20, 15, 11, 9, 7],
        additions: [24, 48, 94, 172, 288, 487, 781],
        seconds: [
            [0.11, 0.9, 7.19, 57.61, 461.59, 3687.85, 29503.38],
            [0.09, 0.64, 4.63, 33.43, 241.41, 1759.8, 12489.93],
            [0.12, 0.91, 4.93, 17.14, 69.5, 334.51, 1862.09],
        ],
    },
];

fn run(bench: &mut Bench) -> Result<()> {
    for published in &PAPER {
        for (at, size) in SIZES.into_iter().enumerate() {
            if bench.set == Set::Full || size == 32 || (size, published.bits) == (64, 8) {
                time(bench, published, at)?;
            }
        }
    }
    if bench.set == Set::Full {
        vector_counts(bench)?;
    }
    matrix_counts(bench)
}

fn time(bench: &mut Bench, published: &Published, at: usize) -> Result<()> {
    let size = usize::from(SIZES[at]);
    let bits = u32::from(published.bits);
    // No time depends on the encrypted entries, and narrow ones keep the result quick to decrypt.
    let widths = EntryBits {
        plain: bits,
        encrypted: 1,
    };
    let p256 = SquareProduct::new(Scheme::P256, size, widths)?;
    let ristretto = SquareProduct::new(Scheme::Ristretto, size, widths)?;
    let ours = |job: &SquareProduct, algorithm| {
        anyhow::Ok(seconds(job.run(&job.weights(algorithm)?, false)?.seconds))
    };
    let mut cells = vec![bits.to_string(), size.to_string()];
    let algorithms = [
        Algorithm::Schoolbook(0..=(1 << bits) - 1),
        Algorithm::Strassen(1),
        Algorithm::PaperCussen(ROUNDS),
    ];
    for (algorithm, paper) in algorithms.into_iter().zip(published.seconds) {
        // The baselines took the paper hours at the largest sizes.
        let run = size <= 128 || matches!(algorithm, Algorithm::PaperCussen(_));
        cells.extend([
            seconds(paper[at]),
            if run {
                ours(&p256, algorithm)?
            } else {
                "not run".into()
            },
        ]);
    }
    cells.extend([
        ours(&p256, Algorithm::Cheapest)?,
        ours(&ristretto, Algorithm::Cheapest)?,
    ]);
    bench.report.row(
        &[
            "t",
            "n",
            "Schoolbook, Pi 5",
            "Here",
            "Strassen, Pi 5",
            "Here",
            "Cussen, Pi 5",
            "Here",
            "P-256",
            "Ristretto",
        ],
        cells,
    );
    Ok(())
}

fn vector_counts(bench: &mut Bench) -> Result<()> {
    bench.report.note(format!(
        "Tables 1 and 2: the work for one vector in four rounds, as the mean of {TRIALS}."
    ));
    for Published {
        bits,
        multiplications,
        additions,
        ..
    } in PAPER
    {
        for (at, len) in SIZES.map(usize::from).into_iter().enumerate() {
            let mut sums = [0; 3];
            for vector in data::unsigned(1, [TRIALS, len], bits.into()).rows() {
                let values: Vec<i64> = vector.iter().map(|&value| value as i64).collect();
                let counts =
                    Compressed::new(values, ROUNDS, vec![0; buffer_len(len, ROUNDS)])?.counts();
                let counts = [
                    counts.multiplications,
                    counts.paper_additions,
                    counts.additions,
                ];
                sums.iter_mut()
                    .zip(counts)
                    .for_each(|(sum, count)| *sum += count);
            }
            let [products, by_rule, done] =
                sums.map(|sum| format!("{:.1}", sum as f64 / TRIALS as f64));
            let [paper_products, paper_additions] =
                [multiplications[at], additions[at]].map(|count| count.to_string());
            bench.report.row(
                &[
                    "t",
                    "n",
                    "Multiplications, paper",
                    "Ours",
                    "Additions, paper",
                    "Ours by its rule",
                    "Really done",
                ],
                [
                    bits.to_string(),
                    len.to_string(),
                    paper_products,
                    products,
                    paper_additions,
                    by_rule,
                    done,
                ],
            );
        }
    }
    Ok(())
}

fn matrix_counts(bench: &mut Bench) -> Result<()> {
    bench
        .report
        .note("Point additions: the paper's Table 6, and our schedules on a random matrix.");
    for Published {
        bits,
        multiplications,
        additions,
        ..
    } in PAPER
    {
        for (at, size) in SIZES.into_iter().enumerate() {
            let is_target = (bits, size) == (8, 512);
            if !is_target && bench.set < Set::Full {
                continue;
            }
            let entries = data::unsigned(1, [size.into(); 2], bits.into());
            let matrix = Matrix::from_fn([size.into(); 2], |row, column| {
                entries[[row, column]] as i64
            })?;
            // A schedule runs once for each column, on both points of a ciphertext.
            let ours = [Schedule::Cussen, Schedule::BosCoster, Schedule::Table].map(|schedule| {
                2 * u128::from(size) * u128::from(Program::new(&matrix, schedule).operations())
            });
            let cussen = paper::cussen(size, bits, multiplications[at], additions[at]);
            let theirs = [
                bits.into(),
                size.into(),
                paper::schoolbook(size, bits),
                paper::strassen(size, bits),
                cussen,
            ];
            bench.report.row(
                &[
                    "t",
                    "n",
                    "Schoolbook",
                    "Strassen",
                    "Cussen",
                    "Our Cussen",
                    "Bos–Coster",
                    "Tables",
                ],
                theirs.iter().chain(&ours).map(u128::to_string),
            );
            let share = ours.into_iter().fold(u128::MAX, u128::min) as f64 / cussen as f64;
            let figure = "Point additions at 512³, against the paper's Cussen";
            bench
                .report
                .target(figure, is_target.then_some(share), AtMost(0.7), times);
        }
    }
    Ok(())
}
