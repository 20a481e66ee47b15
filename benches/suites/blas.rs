//! Each algorithm of Bae, Cheon, Hanrot, Park and Stehlé beside OpenBLAS `dgemm` of the same shape,
//! on one thread, with its error and the size of its keys.
//!
//! `plain`, `thin`, `secret` or `formats` as an argument runs that part alone. It needs
//! `pip install numpy threadpoolctl` and 8 GB, so it runs only by name. `GPT2_DATA` is as for the
//! `dgemm` benchmark.

use anyhow::{Result, ensure};
use cipherblas::ndarray::{Array2, ArrayView2, s};
use cipherblas::{Job, Method};
use cipherblas_benches::{Peer, Workload, chosen, data, median, on_threads, peak_bytes, timed};
use cipherblas_rlwe::slots::{Ciphertext, Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Progress, Security};
use cipherblas_rlwe_matmul::blas::primes::{
    Mlwe, Placement, Precomputed, Rgsw, Shared, Transposition,
};

const TOLERANCE: f64 = 0.03;
const SIDE: usize = 4096;

/// One run: its seconds, its largest error, and the bytes of its keys.
type Run = (f64, f64, usize);

/// Alternates `ours` with `baseline`, and prints the median ratio.
fn race(
    name: &str,
    (rounds, target): (usize, Option<f64>),
    mut baseline: impl FnMut() -> Result<f64>,
    mut ours: impl FnMut() -> Result<Run>,
) -> Result<()> {
    let runs = (0..rounds).map(|_| Ok((baseline()?, ours()?))).collect::<Result<Vec<_>>>()?;
    let ratio = median(runs.iter().map(|(theirs, (ours, ..))| ours / theirs));
    let (seconds, keys) = (median(runs.iter().map(|(_, run)| run.0)), runs[0].1.2 as f64 / 1e6);
    let error = runs.iter().fold(0.0, |most, (_, run)| run.1.max(most));
    let verdict = target.map(|target| {
        format!("at most {target}x: {}", if ratio <= target { "met" } else { "MISSED" })
    });
    println!(
        "{name:<40} {ratio:>7.3}x {seconds:>8.3} s {error:>8.1e} {keys:>6.1} MB  {}",
        verdict.unwrap_or_default()
    );
    Ok(())
}

fn planned(workload: &Workload) -> Result<Run> {
    let run = workload.run()?;
    Ok((run.eval, run.max_error, workload.plan.sizes().keys as usize))
}

fn dgemm(factors: [&Array2<f64>; 2]) -> Result<impl FnMut() -> Result<f64> + use<>> {
    let mut peer = Peer::start("dgemm.py", &[], &factors)?;
    Ok(move || peer.run())
}

fn blas(job: Job) -> Job {
    job.method(Method::Blas).tolerance(TOLERANCE)
}

fn plain() -> Result<()> {
    for (name, [n, k, p], bytes, target) in [
        ("CP-MM, 4096³", [SIDE; 3], false, 2.2),
        ("CP-MM, 16384×1024×1024, shared-a", [16384, 1024, 1024], false, 1.4),
        ("CP-MM, 8-bit integers, 4096³, exact", [SIDE; 3], true, 1.5),
    ] {
        let matrix = |seed, shape| {
            if bytes { data::integers(seed, shape, 8) } else { data::reals(seed, shape, 1.0) }
        };
        let (x, w, b) = (matrix(1, [n, k]), matrix(2, [k, p]), Array2::zeros((1, 1)));
        let workload =
            Workload::new([&x, &w, &b], |job| if bytes { blas(job).exact() } else { blas(job) })?;
        race(name, (5, Some(target)), dgemm([&x, &w])?, || planned(&workload))?;
    }
    Ok(())
}

/// Here the baseline is our own time for 2,048 rows.
fn thin() -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    for tolerance in [TOLERANCE, 1e-3] {
        let of_rows = |rows| {
            Workload::new([&x.slice(s![..rows, ..]).to_owned(), &w, &b], |job| {
                blas(job).tolerance(tolerance)
            })
        };
        let whole = of_rows(2048)?;
        for (rows, target) in [(1, 0.05), (16, 0.15), (128, 0.6)] {
            let (name, workload) =
                (format!("{rows} of 2,048 GPT-2 rows, to {tolerance}"), of_rows(rows)?);
            race(&name, (7, Some(target)), || Ok(whole.run()?.eval), || planned(&workload))?;
        }
    }
    Ok(())
}

fn secret() -> Result<()> {
    let (x, y) = (data::reals(1, [SIDE; 2], 1.0), data::reals(2, [SIDE; 2], 1.0));
    let workload = Workload::of_two_secrets([&x, &y], blas)?;
    race("CC-MM, 4096³", (3, Some(14.0)), dgemm([&x, &y])?, || planned(&workload))?;
    peak_bytes()
        .inspect(|bytes| println!("  Peak memory {:.1} GB, against a target of 8.", bytes / 1e9));
    Ok(())
}

/// A key at N = 4096.
struct Owner(SecretKey);

impl Owner {
    fn new(chain: &[u32], special: &[u32]) -> Result<Self> {
        let engine = Engine::ckks(Params::new(SIDE, chain, special, Security::Bits128)?, 1.0)?;
        Ok(Self(SecretKey::generate(&engine, &mut Entropy::from_os()?)))
    }

    fn secrets(&self, count: usize) -> Result<Vec<SecretKey>> {
        (0..count)
            .map(|_| Ok(SecretKey::generate(self.0.engine(), &mut Entropy::from_os()?)))
            .collect()
    }

    /// The blocks, without the last `spare` primes.
    fn encrypt(
        &self,
        placement: Placement,
        values: ArrayView2<f64>,
        scale: f64,
        spare: usize,
    ) -> Result<Vec<Ciphertext>> {
        let encrypt = |plain| {
            (0..spare).try_fold(self.0.encrypt(&plain, &mut Entropy::from_os()?)?, |block, _| {
                block.switch_modulus()
            })
        };
        Ok(Vec::from_iter(placement.encode(self.0.engine(), values, scale, encrypt)?))
    }

    /// The largest error in one row of blocks, which must be within the tolerance.
    fn error(
        &self,
        placement: Placement,
        blocks: &[Ciphertext],
        want: ArrayView2<f64>,
    ) -> Result<f64> {
        let blocks = ArrayView2::from_shape((1, blocks.len()), blocks)?;
        let errors =
            (placement.decode(want.dim().into(), blocks, |block| self.0.decrypt(block))? - want)
                .abs();
        ensure!(errors.iter().all(|&error| error <= TOLERANCE), "the answer is wrong");
        Ok(errors.fold(0.0, |most, error| error.max(most)))
    }
}

/// The algorithms that work on ciphertexts of other formats, all against `dgemm` at 4096³.
fn formats() -> Result<()> {
    let (x, w) = (data::reals(1, [SIDE; 2], 1.0), data::reals(2, [SIDE; 2], 1.0));
    let (mut baseline, product, column) = (dgemm([&x, &w])?, x.dot(&w), Placement::column(SIDE));
    let (entropy, progress, power) =
        (&mut Entropy::from_os()?, &Progress::new(), |bits| 2f64.powi(bits));

    for (name, transposition, chain, special, target) in [
        ("Transposition, 2-step keys", Transposition::Steps(2), &[35][..], 45, Some(1.0)),
        ("The same on CC-MM's primes", Transposition::Steps(2), &[24, 24], 34, None),
        ("The same with full keys", Transposition::Steps(1), &[24, 24], 34, None),
        ("The same with lightweight keys", Transposition::Lightweight, &[24, 24, 28], 30, None),
    ] {
        let (owner, spare) = (
            Owner::new(chain, &[special])?,
            usize::from(transposition == Transposition::Lightweight),
        );
        let (engine, scale) =
            (owner.0.engine(), power(chain.iter().take(2).sum::<u32>() as i32 - 3));
        let list = transposition.keys(engine.hypercube());
        let keys = owner.0.evaluation_keys(&list, entropy)?;
        race(name, (3, target), &mut baseline, || {
            let rows = owner.encrypt(column.t(), x.view(), scale, spare)?;
            let (columns, seconds) = timed(|| transposition.apply(rows, &keys, progress))?;
            Ok((seconds, owner.error(column, &columns, x.view())?, list.bytes(engine.params())))
        })?;
    }

    let owner = Owner::new(&[24, 24], &[34])?;
    let (engine, secrets, weights) =
        (owner.0.engine(), owner.secrets(SIDE)?, (&w * power(17)).round());
    let keys = Precomputed::keys(&secrets, &owner.0, entropy)?;
    let (prepared, plain) = (
        Precomputed::new(&keys, weights.view(), power(17))?,
        column.encode(engine, x.view(), power(17), Ok)?,
    );
    let (input, bytes) = (
        Shared::encrypt(&Vec::from_iter(secrets.iter().zip(&plain)), entropy)?,
        keys.to_bytes().len(),
    );
    race("CP-MM with precomputation, online", (3, None), &mut baseline, || {
        let (columns, seconds) = timed(|| prepared.apply(&input))?;
        Ok((seconds, owner.error(column, &columns, product.view())?, bytes))
    })?;
    drop((keys, prepared, plain, input));

    // Each of these converts the whole matrix, 16 ciphertexts at a time.
    let (blocks, back) = (owner.encrypt(column, x.view(), power(30), 0)?, Array2::eye(16));
    for (name, arities) in [
        ("To shared-a at once (Algorithm 1)", &[16][..]),
        ("To shared-a by pairs (Algorithm 2)", &[2; 4]),
    ] {
        let (mut levels, mut secrets) = (Vec::new(), Vec::new());
        for &arity in arities {
            let from =
                if secrets.is_empty() { std::slice::from_ref(&owner.0) } else { &secrets[..] };
            let to = owner.secrets(arity * from.len())?;
            levels.push((arity, Shared::merging_keys(from, &to, entropy)?));
            secrets = to;
        }
        let back =
            Precomputed::new(&Precomputed::keys(&secrets, &owner.0, entropy)?, back.view(), 1.0)?;
        race(name, (3, None), &mut baseline, || {
            let singles =
                blocks.chunks(1).map(Shared::from_ciphertexts).collect::<Result<Vec<_>, _>>()?;
            let merge = |groups: Vec<Shared>, (arity, keys): &(usize, _)| {
                groups.chunks(*arity).map(|groups| Shared::merge(groups, keys)).collect()
            };
            let (groups, seconds) = timed(|| levels.iter().try_fold(singles, merge))?;
            let columns = groups
                .iter()
                .map(|group| back.apply(group))
                .collect::<cipherblas::Result<Vec<_>>>()?
                .concat();
            Ok((
                seconds,
                owner.error(column, &columns, x.view())?,
                levels.iter().map(|(_, keys)| keys.to_bytes().len()).sum(),
            ))
        })?;
    }
    let (mlwe, short) = (Mlwe::new(engine, 16)?, x.slice(s![..SIDE / 16, ..]));
    let ([single, packed], maps) =
        (mlwe.placements(), owner.0.evaluation_keys(&mlwe.keys(), entropy)?);
    let (columns, switches) =
        (owner.encrypt(single, short, power(30), 0)?, mlwe.mod_pack_keys(&owner.0, entropy)?);
    for (name, by_maps) in
        [("256×4096 from MLWE, by automorphisms", true), ("The same by ModPack", false)]
    {
        race(name, (3, None), &mut baseline, || {
            let pack = |columns| {
                if by_maps { mlwe.pack(columns, &maps) } else { mlwe.mod_pack(columns, &switches) }
            };
            let (blocks, seconds) =
                timed(|| columns.chunks(16).map(pack).collect::<Result<Vec<_>, _>>())?;
            let bytes = if by_maps { maps.to_bytes() } else { switches.to_bytes() }.len();
            Ok((seconds, owner.error(packed, &blocks, short)?, bytes))
        })?;
    }
    drop((blocks, columns));

    let (owner, vectors) = (Owner::new(&[24; 4], &[])?, w.slice(s![.., ..64]));
    let matrix = Rgsw::encrypt(&owner.0, x.view(), power(16), 1, entropy)?;
    let inputs = owner.encrypt(Rgsw::vector_placement(SIDE), vectors, power(18), 2)?;
    race("RGSW 4096² times 64 vectors", (3, None), &mut baseline, || {
        let (columns, seconds) = timed(|| matrix.multiply(&inputs, progress))?;
        Ok((seconds, owner.error(column, &columns, product.slice(s![.., ..64]))?, 0))
    })
}

fn main() -> Result<()> {
    println!("{:<40} {:>8} {:>10} {:>8} {:>9}", "", "ratio", "time", "error", "keys");
    let parts: [(_, fn() -> Result<()>); 4] =
        [("plain", plain), ("thin", thin), ("secret", secret), ("formats", formats)];
    parts.iter().filter(|(name, _)| chosen(name)).try_for_each(|(_, part)| on_threads(1, part))
}
