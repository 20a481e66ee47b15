use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::{Array2, s};
use cipherblas_kernels::{Isa, Modulus, Ntt};
use cipherblas_rlwe::slots::{Ciphertext, Engine, KeyList, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Tiling};

use super::{Set, Suite};
use crate::bench::{Bench, Side};
use crate::jobs::MapJob;
use crate::peer::Peer;
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::size;
use crate::report::units::{seconds, times};
use crate::timing::{Run, largest_error, seconds_of, timed};
use crate::{Task, data};

pub const SUITE: Suite = Suite {
    name: "slots",
    title: "Slots",
    about: "\
CKKS with rotations, at a tolerance of 0.001. For the single operations and the dense product, every
side has the same ring degree and prime widths. The GPT-2 row is under the method `diagonal`.",
    from: Set::Default,
    run,
};

const TOLERANCE: f64 = 1e-3;
const HEADING: &str = "Job                                                           | Time   ";

/// log2 N, and the widths of the chain's primes and of the special ones.
type Ring<'a> = (u32, &'a [u32], &'a [u32]);

fn run(bench: &mut Bench) -> Result<()> {
    gpt2_row(bench)?;
    if bench.takes_large("the dense product", 1.5) {
        dense(bench)?;
    }
    primitives(bench, (13, &[50, 35, 35], &[50]))?;
    primitives(bench, (14, &[50, 40, 40, 40, 40, 40, 40], &[50]))
}

fn engine((log_degree, chain, special): Ring) -> Result<Engine> {
    let params = Params::new(1 << log_degree, chain, special, Security::Bits128)?;
    Ok(Engine::ckks(
        params,
        2f64.powi(chain[chain.len() - 1] as i32),
    )?)
}

fn peer(
    bench: &Bench,
    name: &str,
    job: &str,
    ring: Ring,
    operands: &[&Array2<f64>],
) -> Result<Option<Peer>> {
    let words = [
        ring.0.to_string(),
        format!("{:?}", ring.1),
        format!("{:?}", ring.2),
    ];
    bench.peer(name, &[job, &words[0], &words[1], &words[2]], operands)
}

fn sides<'a>(peers: &'a mut [Option<Peer>], request: &'a str) -> impl Iterator<Item = Side<'a>> {
    peers
        .iter_mut()
        .flatten()
        .map(move |peer| Side::new(peer.name.clone(), move || peer.ask(request)))
}

fn primitives(bench: &mut Bench, ring: Ring) -> Result<()> {
    let mut peers = [
        peer(bench, "lattigo", "primitives", ring, &[])?,
        peer(bench, "seal.py", "primitives", ring, &[])?,
    ];
    let (engine, mut entropy) = (engine(ring)?, Entropy::from_os()?);
    let (cube, key) = (
        engine.hypercube(),
        SecretKey::generate(&engine, &mut entropy),
    );
    let rotation = KeyList::new([cube.shift(1)]);
    let keys = key.evaluation_keys(&rotation.clone().with_relinearisation(), &mut entropy)?;
    let values: Vec<f64> = (0..cube.slots()).map(|slot| (slot as f64).sin()).collect();
    let plain = engine.encode(&values)?;
    let (left, right) = (
        key.encrypt(&plain, &mut entropy)?,
        key.encrypt(&plain, &mut entropy)?,
    );
    let security = engine.params().security().map(Security::bits);

    let prime = Modulus::prime(engine.params().chain()[0]).expect("a chain has primes");
    let (ntt, original) = (
        Ntt::new(cube.degree(), prime),
        data::integers(1, [1, cube.degree()], 30),
    );
    let transform = Side::ours(|| {
        let mut limb: Vec<f64> = original.iter().copied().collect();
        let seconds = seconds_of(|| (0..200).for_each(|_| ntt.forward(Isa::best(), &mut limb)));
        (0..200).for_each(|_| ntt.inverse(Isa::best(), &mut limb));
        Ok(Run {
            seconds: seconds / 200.0,
            error: largest_error(&limb, &original),
            security,
            ..Run::default()
        })
    });
    let time = |operation: &dyn Fn() -> cipherblas::Result<Ciphertext>, want: &[f64]| {
        let (result, seconds) = timed(|| {
            (1..10)
                .try_for_each(|_| operation().map(drop))
                .and_then(|()| operation())
        })?;
        let error = largest_error(&key.decrypt(&result)?.decode::<f64>()?, want);
        // Either operation needs one key.
        let keys = rotation.bytes(engine.params()) as u64;
        Ok(Run {
            seconds: seconds / 10.0,
            error,
            keys,
            traffic: 0,
            security,
        })
    };
    let (turned, squares) = (
        [&values[1..], &values[..1]].concat(),
        Vec::from_iter(values.iter().map(|of| of * of)),
    );
    for (name, request, ours) in [
        ("NTT", "ntt", transform),
        (
            "Rotation",
            "rotate",
            Side::ours(|| time(&|| left.rotate(1, &keys), &turned)),
        ),
        (
            "Relinearised product",
            "multiply",
            Side::ours(|| time(&|| left.multiply(&right)?.relinearise(&keys), &squares)),
        ),
    ] {
        let job = format!("{name}, N = {}", cube.degree());
        let lead = bench
            .race(&job, TOLERANCE, ours, sides(&mut peers, request))?
            .lead_over("");
        bench.report.target(
            &format!("{job}: faster than either peer"),
            lead,
            AtLeast(2.5),
            times,
        );
    }
    Ok(())
}

fn dense(bench: &mut Bench) -> Result<()> {
    let ring: Ring = (13, &[50, 40], &[50]);
    let (x, w, engine) = (
        data::reals(1, [1, 4096], 1.0),
        data::reals(2, [4096, 4096], 1.0),
        engine(ring)?,
    );
    let job = |counts| {
        let tiling = Tiling::new(engine.hypercube(), counts)?;
        let map = LinearMap::tiled(&engine, w.t(), tiling, &Options::default())?;
        let want = tiling
            .encode_outputs(&engine, x.dot(&w).view(), engine.scale())?
            .coordinates();
        MapJob::new(
            map,
            &tiling.encode_inputs(&engine, x.view(), engine.scale())?,
            want,
        )
    };
    let (both, one) = (job([1, 2, 2048, 2048, 2])?, job([1, 1, 4096, 4096, 1])?);
    let mut peers = [peer(bench, "lattigo", "product", ring, &[&x, &w])?];
    let race = bench.race(
        "A vector times 4096²",
        TOLERANCE,
        Side::ours(|| both.run()),
        sides(&mut peers, ""),
    )?;
    bench.report.target(
        "A vector times 4096²: faster than Lattigo",
        race.lead_over(""),
        AtLeast(3.0),
        times,
    );
    let time = bench.measure(TOLERANCE, &mut [Side::ours(|| one.run())])?[0].seconds;
    bench.report.row(
        HEADING,
        [
            "A vector times 4096² in real parts alone, as in Lattigo".into(),
            seconds(time),
        ],
    );
    let lead = race
        .lead_over("")
        .map(|lead| lead * race.ours().seconds / time);
    bench
        .report
        .target("The same in real parts alone", lead, AtLeast(3.0), times);
    Ok(())
}

fn gpt2_row(bench: &mut Bench) -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let task = Task::layer([x.slice(s![..1, ..]).to_owned(), w, b]);
    let workload = task.planned(|job| job.tolerance(TOLERANCE).method(Method::Diagonal))?;
    let mut peers = [
        peer(
            bench,
            "lattigo",
            "product",
            (13, &[50, 40], &[60]),
            &task.factors(),
        )?,
        peer(
            bench,
            "seal.py",
            "product",
            (13, &[60, 40], &[60]),
            &task.factors(),
        )?,
    ];
    let race = bench.race(
        "One row of the GPT-2 layer",
        TOLERANCE,
        Side::ours(|| workload.run()),
        sides(&mut peers, ""),
    )?;
    let report = &mut bench.report;
    report.target(
        "One GPT-2 row: faster than Lattigo",
        race.lead_over("Lattigo"),
        AtLeast(3.0),
        times,
    );
    report.target(
        "One GPT-2 row: faster than TenSEAL's `mm`",
        race.lead_over("SEAL"),
        AtLeast(100.0),
        times,
    );
    report.target(
        "One GPT-2 row: keys",
        race.ours().keys as f64,
        AtMost(1e7),
        size,
    );
    Ok(())
}
