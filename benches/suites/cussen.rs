//! The tables of Ramapragada and Banerjee, each beside what we get.

use anyhow::Result;
use cipherblas_ahe::Scheme;
use cipherblas_ahe_matmul::{Algorithm, Schedule};
use cipherblas_benches::{SquareProduct, data, on_threads};
use cipherblas_cussen::{Compressed, Matrix, Program, buffer_len, paper};

const SIZES: [u16; 7] = [8, 16, 32, 64, 128, 256, 512];
const TRIALS: usize = 1000;

/// The paper's figures for one entry width.
struct Published {
    bits: u8,
    /// Tables 1 and 2, for each size.
    multiplications: [u32; 7],
    additions: [u32; 7],
    /// Seconds at size 64 for schoolbook, Strassen and Cussen, on P-256 on a Raspberry Pi 5.
    seconds: [f64; 3],
}

#[rustfmt::skip]
const PAPER: [Published; 4] = [
    Published { bits: 4, multiplications: [1, 1, 1, 1, 1, 1, 1], additions: [11, 14, 16, 17, 17, 17, 17], seconds: [31.43, 21.73, 2.46] },
    Published { bits: 8, multiplications: [4, 3, 2, 2, 1, 1, 1], additions: [21, 35, 49, 73, 111, 169, 225], seconds: [40.13, 25.66, 3.65] },
    Published { bits: 12, multiplications: [8, 9, 7, 5, 4, 3, 2], additions: [24, 46, 79, 128, 197, 307, 523], seconds: [48.92, 29.52, 7.13] },
    Published { bits: 16, multiplications: [8, 15, 20, 15, 11, 9, 7], additions: [24, 48, 94, 172, 288, 487, 781], seconds: [57.61, 33.43, 17.14] },
];

fn vector_counts() -> Result<()> {
    println!("Tables 1 and 2: work for one vector, as the mean of {TRIALS}, with four rounds");
    println!("   t    n   multiplications      additions by the paper's rule");
    println!("             paper    ours      paper    ours   really done");
    for Published { bits, multiplications, additions, .. } in PAPER {
        for (at, len) in SIZES.map(usize::from).into_iter().enumerate() {
            let mut sums = [0; 3];
            for vector in data::unsigned(1, [TRIALS, len], bits.into()).rows() {
                let values: Vec<i64> = vector.iter().map(|&value| value as i64).collect();
                let counts = Compressed::new(values, 4, vec![0; buffer_len(len, 4)])?.counts();
                sums = [
                    sums[0] + counts.multiplications,
                    sums[1] + counts.paper_additions,
                    sums[2] + counts.additions,
                ];
            }
            let [products, by_rule, done] = sums.map(|sum| sum as f64 / TRIALS as f64);
            println!(
                "{bits:>4} {len:>4} {:>8} {products:>7.1} {:>10} {by_rule:>7.1} {done:>13.1}",
                multiplications[at], additions[at]
            );
        }
    }
    Ok(())
}

fn matrix_counts() -> Result<()> {
    println!(
        "\nTable 6: point additions for a square product. Ours are counted on a random matrix."
    );
    println!(
        "             ------------- the paper --------------  ----------------------- ours ------------------------"
    );
    println!(
        "   t    n    schoolbook     Strassen       Cussen       Cussen   Bos-Coster       tables  best / paper"
    );
    for Published { bits, multiplications, additions, .. } in PAPER {
        for (at, size) in SIZES.into_iter().enumerate() {
            let entries = data::unsigned(1, [size.into(); 2], bits.into());
            let matrix =
                Matrix::from_fn([size.into(); 2], |row, column| entries[[row, column]] as i64)?;
            let ours = [Schedule::Cussen, Schedule::BosCoster, Schedule::Table].map(|schedule| {
                2 * u128::from(size) * u128::from(Program::new(&matrix, schedule).operations())
            });
            let cussen = paper::cussen(size, bits, multiplications[at], additions[at]);
            print!("{bits:>4} {size:>4} ");
            for count in [paper::schoolbook(size, bits), paper::strassen(size, bits), cussen]
                .iter()
                .chain(&ours)
            {
                print!(" {count:>12}");
            }
            println!(
                " {:>13.2}",
                ours.into_iter().fold(u128::MAX, u128::min) as f64 / cussen as f64
            );
        }
    }
    Ok(())
}

fn times() -> Result<()> {
    println!(
        "\nTable 9: seconds for the product alone at n = 64, on one thread. The paper's are from a"
    );
    println!(
        "Raspberry Pi 5, so they give no speed-up against another processor. Answers are checked."
    );
    println!("   t                       schoolbook   Strassen   Cussen   lean Cussen   cheapest");
    // Wider results take too long to decrypt.
    for Published { bits, seconds: [schoolbook, strassen, cussen], .. } in &PAPER[..3] {
        println!("{bits:>4}  the paper, p256 {schoolbook:>15.2} {strassen:>10.2} {cussen:>8.2}");
        for scheme in [Scheme::P256, Scheme::Ristretto] {
            let job = SquareProduct::new(scheme, 64, (*bits).into())?;
            print!("      ours, {:<10}", scheme.to_string());
            for (algorithm, width) in [
                (Algorithm::Schoolbook(0..=(1 << bits) - 1), 15),
                (Algorithm::Strassen(1), 11),
                (Algorithm::PaperCussen(4), 9),
                (Algorithm::Scheduled(Schedule::Cussen), 14),
                (Algorithm::Cheapest, 11),
            ] {
                print!("{:>width$.3}", job.time(&job.weights(algorithm)?, false)?);
            }
            println!();
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    vector_counts()?;
    matrix_counts()?;
    on_threads(1, times)
}
