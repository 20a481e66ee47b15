//! The slot engine and its linear maps against their targets, beside Lattigo and SEAL, on one
//! thread. It needs Go and `pip install tenseal numpy`, so it runs only by name.
//!
//! `primitives`, `dense` or `gpt2` as an argument runs that part alone. `GPT2_DATA` is as for the
//! `dgemm` benchmark.

use anyhow::{Result, ensure};
use cipherblas::Method;
use cipherblas::ndarray::{Array2, s};
use cipherblas_benches::{
    MapJob, Peer, Workload, chosen, data, median, on_threads, report_row, timed,
};
use cipherblas_kernels::{Isa, Modulus, Ntt};
use cipherblas_rlwe::slots::{Ciphertext, Engine, KeyList, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Tiling};

/// log2 N, and the widths of the chain's primes and of the special ones.
type Ring<'a> = (u32, &'a [u32], &'a [u32]);

fn engine((log_degree, chain, special): Ring) -> Result<Engine> {
    let params = Params::new(1 << log_degree, chain, special, Security::Bits128)?;
    Ok(Engine::ckks(params, 2f64.powi(chain[chain.len() - 1] as i32))?)
}

fn peer(name: &str, job: &str, ring: Ring, operands: &[&Array2<f64>]) -> Result<Peer> {
    let words = [ring.0.to_string(), format!("{:?}", ring.1), format!("{:?}", ring.2)];
    Peer::start(name, &[job, &words[0], &words[1], &words[2]], operands)
}

/// Alternates our runs with the peers', and reports the median ratio to the faster peer.
fn race(
    (figure, request): (&str, &str),
    (rounds, target): (usize, f64),
    peers: &mut [Peer],
    mut ours: impl FnMut() -> Result<f64>,
) -> Result<()> {
    let mut samples = vec![Vec::new(); peers.len()];
    for _ in 0..rounds {
        for (peer, samples) in peers.iter_mut().zip(&mut samples) {
            samples.push([peer.ask(request)?, ours()?]);
        }
    }
    let ratios =
        samples.iter().map(|samples| median(samples.iter().map(|[theirs, ours]| theirs / ours)));
    let ratio = ratios.fold(f64::INFINITY, f64::min);
    let milliseconds =
        |peer: usize, side: usize| 1e3 * median(samples[peer].iter().map(|pair| pair[side]));
    let value = format!("{ratio:.1}x ({:.3} ms)", milliseconds(0, 1));
    report_row(figure, &value, &format!("at least {target}x"), ratio >= target);
    for (index, peer) in peers.iter().enumerate() {
        println!("  {}: {:.3} ms", peer.description, milliseconds(index, 0));
    }
    Ok(())
}

fn primitives(ring: Ring) -> Result<()> {
    println!("N = {}, primes of {:?} + {:?} bits on every side.", 1 << ring.0, ring.1, ring.2);
    let mut peers =
        [peer("lattigo", "primitives", ring, &[])?, peer("seal.py", "primitives", ring, &[])?];
    let (engine, mut entropy) = (engine(ring)?, Entropy::from_os()?);
    let (cube, key) = (engine.hypercube(), SecretKey::generate(&engine, &mut entropy));
    let keys =
        key.evaluation_keys(&KeyList::new([cube.shift(1)]).with_relinearisation(), &mut entropy)?;
    let values: Vec<f64> = (0..cube.slots()).map(|slot| (slot as f64).sin()).collect();
    let plain = engine.encode(&values)?;
    let (left, right) = (key.encrypt(&plain, &mut entropy)?, key.encrypt(&plain, &mut entropy)?);

    let prime = Modulus::prime(engine.params().chain()[0]).expect("a chain has primes");
    let (ntt, original) =
        (Ntt::new(cube.degree(), prime), data::integers(1, [1, cube.degree()], 30));
    race(("NTT", "ntt"), (21, 2.5), &mut peers, || {
        let mut limb: Vec<f64> = original.iter().copied().collect();
        let ((), seconds) =
            timed(|| anyhow::Ok((0..200).for_each(|_| ntt.forward(Isa::best(), &mut limb))))?;
        (0..200).for_each(|_| ntt.inverse(Isa::best(), &mut limb));
        ensure!(limb.iter().eq(&original), "the transform is wrong");
        Ok(seconds / 200.0)
    })?;

    let time = |operation: &dyn Fn() -> cipherblas::Result<Ciphertext>,
                want: &dyn Fn(usize) -> f64| {
        let (result, seconds) =
            timed(|| (1..10).try_for_each(|_| operation().map(drop)).and_then(|()| operation()))?;
        let got: Vec<f64> = key.decrypt(&result)?.decode()?;
        ensure!(
            got.iter().enumerate().all(|(slot, got)| (got - want(slot)).abs() <= 1e-3),
            "the answer is wrong"
        );
        Ok(seconds / 10.0)
    };
    race(("rotation", "rotate"), (21, 2.5), &mut peers, || {
        time(&|| left.rotate(1, &keys), &|slot| values[(slot + 1) % values.len()])
    })?;
    race(("multiply and relinearise", "multiply"), (21, 2.5), &mut peers, || {
        time(&|| left.multiply(&right)?.relinearise(&keys), &|slot| values[slot] * values[slot])
    })
}

fn dense() -> Result<()> {
    let ring: Ring = (13, &[50, 40], &[50]);
    println!(
        "4096x4096 times one vector, at N = 8192 with primes of 50 + 40 + 50 bits on both sides."
    );
    let (x, w, engine) =
        (data::reals(1, [1, 4096], 1.0), data::reals(2, [4096, 4096], 1.0), engine(ring)?);
    let mut peers = [peer("lattigo", "product", ring, &[&x, &w])?];
    // The second tiling leaves the imaginary parts empty, as Lattigo's real diagonals do.
    for (figure, counts) in
        [("dense", [1, 2, 2048, 2048, 2]), ("the same in one lane", [1, 1, 4096, 4096, 1])]
    {
        let tiling = Tiling::new(engine.hypercube(), counts)?;
        let map = LinearMap::tiled(&engine, w.t(), tiling, &Options::default())?;
        let want = tiling.encode_outputs(&engine, x.dot(&w).view(), engine.scale())?.coordinates();
        let job =
            MapJob::new(map, &tiling.encode_inputs(&engine, x.view(), engine.scale())?, want)?;
        race((figure, ""), (11, 3.0), &mut peers, || job.time())?;
    }
    Ok(())
}

fn gpt2() -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let x = x.slice(s![..1, ..]).to_owned();
    let workload = Workload::new([&x, &w, &b], |job| job.tolerance(1e-3).method(Method::Diagonal))?;
    println!("{}", workload.plan);
    let eval = || Ok(workload.run()?.eval);
    let mut lattigo = [peer("lattigo", "product", (13, &[50, 40], &[60]), &[&x, &w])?];
    race(("one row, against Lattigo", ""), (21, 3.0), &mut lattigo, eval)?;
    let mut tenseal = [peer("seal.py", "product", (13, &[60, 40], &[60]), &[&x, &w])?];
    race(("one row, against TenSEAL", ""), (3, 100.0), &mut tenseal, eval)?;
    let [ours, theirs] =
        [workload.plan.sizes().keys as f64, lattigo[0].ask("key bytes")?].map(|bytes| bytes / 1e6);
    report_row(
        "keys",
        &format!("{ours:.1} MB (Lattigo: {theirs:.0} MB)"),
        "under 10 MB",
        ours < 10.0,
    );
    Ok(())
}

fn main() -> Result<()> {
    let parts: [(_, fn() -> Result<()>); 4] = [
        ("primitives", || primitives((13, &[50, 35, 35], &[50]))),
        ("primitives", || primitives((14, &[50, 40, 40, 40, 40, 40, 40], &[50]))),
        ("dense", dense),
        ("gpt2", gpt2),
    ];
    for (_, part) in parts.iter().filter(|(name, _)| chosen(name)) {
        on_threads(1, part)?;
        println!();
    }
    Ok(())
}
