use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::{Array2, s};
use cipherblas_kernels::{Isa, Modulus, Ntt};
use cipherblas_rlwe::slots::{Ciphertext, Engine, KeyList, Needs, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Tiling};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::{MapJob, Task, match_accuracy};
use crate::peer::Peer;
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::Heading;
use crate::report::units::{seconds, size, times};
use crate::suite::Suite;
use crate::timing::{Run, largest_error, seconds_of, timed};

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
const HEADING: Heading = &["Job", "Time"];

/// How often one run repeats an NTT, and an operation on ciphertexts.
const TRANSFORMS: usize = 200;
const OPERATIONS: usize = 10;

/// A ring degree, and the widths of its primes.
#[derive(Clone, Copy)]
struct Ring {
    log_degree: u32,
    chain_bits: &'static [u32],
    special_bits: &'static [u32],
}

/// The rings for single operations.
const SHALLOW: Ring = Ring {
    log_degree: 13,
    chain_bits: &[50, 35, 35],
    special_bits: &[50],
};
const DEEP: Ring = Ring {
    log_degree: 14,
    chain_bits: &[50, 40, 40, 40, 40, 40, 40],
    special_bits: &[50],
};
/// The ring for the dense product, on both sides.
const DENSE: Ring = Ring {
    log_degree: 13,
    chain_bits: &[50, 40],
    special_bits: &[50],
};
/// The peers' rings for the GPT-2 row. Ours is the planner's choice.
const LATTIGO_ROW: Ring = Ring {
    log_degree: 13,
    chain_bits: &[50, 40],
    special_bits: &[60],
};
const SEAL_ROW: Ring = Ring {
    log_degree: 13,
    chain_bits: &[60, 40],
    special_bits: &[60],
};

fn run(bench: &mut Bench) -> Result<()> {
    gpt2_row(bench)?;
    if bench.takes_large("the dense product", 1.5) {
        dense(bench)?;
    }
    checks(bench)?;
    primitives(bench, SHALLOW)?;
    primitives(bench, DEEP)
}

fn engine(ring: Ring) -> Result<Engine> {
    let chain = ring.chain_bits;
    let params = Params::new(
        1 << ring.log_degree,
        chain,
        ring.special_bits,
        Security::Bits128,
    )?;
    Ok(Engine::ckks_unchecked(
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
        ring.log_degree.to_string(),
        format!("{:?}", ring.chain_bits),
        format!("{:?}", ring.special_bits),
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
    let engine = engine(ring)?;
    let mut entropy = Entropy::from_os()?;
    let cube = engine.hypercube();
    let key = SecretKey::generate(&engine, &mut entropy);
    let rotation = KeyList::new([cube.shift(1)]);
    let keys = key.evaluation_keys(&rotation.clone().with_relinearisation(), &mut entropy)?;
    let values: Vec<f64> = (0..cube.slots()).map(|slot| (slot as f64).sin()).collect();
    let plain = engine.encode(&values)?;
    let left = key.encrypt(&plain, &mut entropy)?;
    let right = key.encrypt(&plain, &mut entropy)?;
    let security = engine.params().security().map(Security::bits);

    let prime = Modulus::prime(engine.params().chain()[0]).expect("a chain has primes");
    let ntt = Ntt::new(cube.degree(), prime);
    let original = data::integers(1, [1, cube.degree()], 30);
    let transform = Side::ours(|| {
        let mut limb: Vec<f64> = original.iter().copied().collect();
        let seconds =
            seconds_of(|| (0..TRANSFORMS).for_each(|_| ntt.forward(Isa::best(), &mut limb)));
        (0..TRANSFORMS).for_each(|_| ntt.inverse(Isa::best(), &mut limb));
        Ok(Run {
            seconds: seconds / TRANSFORMS as f64,
            error: largest_error(&limb, &original),
            security,
            ..Run::default()
        })
    });
    let time = |operation: &dyn Fn() -> cipherblas::Result<Ciphertext>, want: &[f64]| {
        let (result, seconds) = timed(|| {
            (1..OPERATIONS)
                .try_for_each(|_| operation().map(drop))
                .and_then(|()| operation())
        })?;
        let error = largest_error(&key.decrypt_unchecked(&result)?.decode::<f64>()?, want);
        // Either operation needs one key.
        let keys = rotation.bytes(engine.params()) as u64;
        Ok(Run {
            seconds: seconds / OPERATIONS as f64,
            error,
            keys,
            traffic: 0,
            security,
        })
    };
    let turned = [&values[1..], &values[..1]].concat();
    let squares = Vec::from_iter(values.iter().map(|value| value * value));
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

/// The time of each operation on ciphertexts that carry their facts, against that on unchecked ones.
fn checks(bench: &mut Bench) -> Result<()> {
    let engine = Engine::new(Needs::reals(1, 1.0, TOLERANCE).largest(64.0))?;
    let mut entropy = Entropy::from_os()?;
    let key = SecretKey::generate(&engine, &mut entropy);
    let x = data::reals(1, [1, 64], 1.0);
    let w = data::reals(2, [64, 64], 1.0);
    let tiling = Tiling::covering(engine.hypercube(), w.dim(), 1)?;
    let map = LinearMap::tiled(&engine, w.t(), tiling, &Options::default())?;
    let rotation = KeyList::new([engine.hypercube().shift(1)]).with_relinearisation();
    let keys = key.evaluation_keys(&rotation.with(map.schedule().keys()), &mut entropy)?;
    let slots = key.encrypt(&engine.encode(&x.row(0).to_vec())?, &mut entropy)?;
    let tile = key.encrypt(
        &tiling.encode_inputs(&engine, x.view(), engine.scale())?,
        &mut entropy,
    )?;

    let mut compare =
        |name: &str,
         input: &Ciphertext,
         operation: &(dyn Fn(&Ciphertext) -> cipherblas::Result<Ciphertext> + Sync),
         want: &[f64]| {
            let time = |input: &Ciphertext| {
                let (result, seconds) =
                    timed(|| (1..OPERATIONS).try_fold(operation(input)?, |_, _| operation(input)))?;
                let coordinates = key.decrypt_unchecked(&result)?.coordinates();
                let got = Vec::from_iter(coordinates.into_iter().step_by(2).take(want.len()));
                Ok(Run {
                    seconds,
                    error: largest_error(&got, want),
                    ..Run::default()
                })
            };
            let raw = input.clone().unchecked();
            let runs = bench.measure(
                TOLERANCE,
                &mut [Side::ours(|| time(input)), Side::ours(|| time(&raw))],
            )?;
            let name = format!("{name} with its checks, against an unchecked one");
            bench.report.target(
                &name,
                runs[0].seconds / runs[1].seconds,
                AtMost(1.02),
                |ratio| format!("{ratio:.3}×"),
            );
            anyhow::Ok(())
        };
    compare(
        "A rotation",
        &slots,
        &|x| x.rotate(1, &keys),
        &x.slice(s![0, 1..]).to_vec(),
    )?;
    compare(
        "A product",
        &slots,
        &|x| x.multiply(x)?.relinearise(&keys),
        &x.row(0).pow2().to_vec(),
    )?;
    compare(
        "A 64×64 map",
        &tile,
        &|x| map.apply(x, &keys),
        &x.row(0).dot(&w).to_vec(),
    )
}

fn dense(bench: &mut Bench) -> Result<()> {
    let x = data::reals(1, [1, 4096], 1.0);
    let w = data::reals(2, [4096, 4096], 1.0);
    let engine = engine(DENSE)?;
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
    let both = job([1, 2, 2048, 2048, 2])?;
    let one = job([1, 1, 4096, 4096, 1])?;
    let mut peers = [peer(bench, "lattigo", "product", DENSE, &[&x, &w])?];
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
    let options = |job: cipherblas::Job| job.tolerance(TOLERANCE).method(Method::Diagonal);
    let workload = task.planned(options)?;
    let protected = task.protected(options)?;
    let mut peers = [
        peer(bench, "lattigo", "product", LATTIGO_ROW, &task.factors())?,
        peer(bench, "seal.py", "product", SEAL_ROW, &task.factors())?,
    ];
    let race = bench.race(
        "One row of the GPT-2 layer",
        TOLERANCE,
        Side::ours(|| workload.run()),
        sides(&mut peers, "").chain([Side::protected(|| protected.run())]),
    )?;
    match_accuracy(bench, &race, &task, options)?;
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
