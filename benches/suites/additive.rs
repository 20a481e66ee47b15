//! The additive schemes against their targets and their peers, with 8-bit entries on one thread.
//!
//! It takes about ten minutes, mostly in the peers, so it runs only by name. A scheme's name as an
//! argument runs that part alone.

use anyhow::Result;
use cipherblas::ndarray::Array2;
use cipherblas_ahe::Scheme;
use cipherblas_ahe_matmul::{Algorithm, Schedule};
use cipherblas_benches::{
    Peer, SquareProduct, Workload, chosen, data, median, on_threads, report_row, timed,
};

const ROUNDS: usize = 5;

/// One run of a peer, if it is installed.
fn peer_seconds(
    script: &str,
    arguments: &[&str],
    [a, b]: &[Array2<f64>; 2],
) -> Result<Option<f64>> {
    let Ok(mut peer) = Peer::start(script, arguments, &[a, b]) else {
        println!("No peer; run `pip install numpy sf-heu phe gmpy2`");
        return Ok(None);
    };
    let seconds = peer.run()?;
    println!("Peer: {}: {seconds:.1} s", peer.description);
    Ok(Some(seconds))
}

fn speed_up(figure: &str, ours: f64, theirs: Option<f64>, target: f64) {
    let Some(theirs) = theirs else { return println!("{figure}: {ours:.2} s") };
    let value = format!("{:.1}x ({ours:.2} s against {theirs:.1} s)", theirs / ours);
    report_row(figure, &value, &format!("at least {target}x"), theirs / ours >= target);
}

fn median_of(run: impl Fn() -> Result<f64>) -> Result<f64> {
    Ok(median((0..ROUNDS).map(|_| run()).collect::<Result<Vec<_>>>()?))
}

fn ristretto() -> Result<()> {
    let job = SquareProduct::new(Scheme::Ristretto, 256, 8)?;
    let (weights, prepare) = timed(|| job.weights(Algorithm::Cheapest))?;
    println!(
        "Ristretto at 256³, against the product of HEU's ElGamal. Preparing took {prepare:.2} s."
    );
    let alone = median_of(|| job.time(&weights, false))?;
    let heu = peer_seconds("heu_product.py", &["elgamal"], &job.factors)?;
    let whole = median_of(|| job.time(&weights, true))?;
    speed_up("the product alone", alone, heu, 30.0);
    speed_up("with re-randomisation", whole, heu, 10.0);
    Ok(())
}

fn p256() -> Result<()> {
    println!("P-256 at 128³, Cussen against our own baselines.");
    let job = SquareProduct::new(Scheme::P256, 128, 8)?;
    let time = |algorithm| job.time(&job.weights(algorithm)?, false);
    for (name, baseline, target) in [
        ("schoolbook", Algorithm::Schoolbook(0..=255), 10.0),
        ("Strassen", Algorithm::Strassen(1), 5.0),
    ] {
        let cussen = || time(Algorithm::Scheduled(Schedule::Cussen));
        let [before, baseline, after] = [cussen()?, time(baseline)?, cussen()?];
        speed_up(name, before.midpoint(after), Some(baseline), target);
        let cheapest = time(Algorithm::Cheapest)?;
        println!("  the cheapest schedule is {:.1}x faster than {name}", baseline / cheapest);
    }
    Ok(())
}

fn paillier() -> Result<()> {
    let backend = if cfg!(feature = "gmp") { "GMP" } else { "crypto-bigint" };
    println!("Paillier at 64³ on {backend}: encrypt, eval and decrypt, against the faster peer.");
    let factors = [1, 2].map(|seed| data::unsigned(seed, [64, 64], 8));
    let (x, w) = (factors[1].t().to_owned(), factors[0].t().to_owned());
    let workload = Workload::new([&x, &w, &Array2::zeros((1, 64))], |job| {
        job.exact().scheme(cipherblas::Scheme::Paillier)
    })?;
    let ours = median_of(|| Ok(workload.run()?.total()))?;
    let peers = [
        peer_seconds("heu_product.py", &["paillier"], &factors)?,
        peer_seconds("phe_product.py", &[], &factors)?,
    ];
    speed_up("all three stages", ours, peers.into_iter().flatten().reduce(f64::min), 10.0);
    Ok(())
}

fn main() -> Result<()> {
    let parts =
        [("ristretto", ristretto as fn() -> Result<()>), ("p256", p256), ("paillier", paillier)];
    for (_, part) in parts.iter().filter(|(name, _)| chosen(name)) {
        on_threads(1, part)?;
        println!();
    }
    Ok(())
}
