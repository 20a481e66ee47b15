use anyhow::Result;
use cipherblas::ndarray::{Array2, ArrayView2, s};
use cipherblas_rlwe::slots::{Ciphertext, Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Progress, Security};
use cipherblas_rlwe_matmul::blas::primes::{
    Mlwe, Placement, Precomputed, Rgsw, Shared, Transposition,
};

use super::blas::{SIDE, compare};
use super::{Set, Suite};
use crate::bench::Bench;
use crate::data;
use crate::timing::{Run, largest_error, timed};

pub const SUITE: Suite = Suite {
    name: "formats",
    title: "The BLAS paper's other formats",
    about: "\
These algorithms are called directly, at N = 4096 on a 4096² matrix. The baseline is always `dgemm`
at 4096³.",
    from: Set::Scoreboard,
    run,
};

fn outcome(seconds: f64, error: f64, keys: usize) -> Result<Run> {
    Ok(Run {
        seconds,
        error,
        keys: keys as u64,
        ..Run::default()
    })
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
            .map(|_| {
                Ok(SecretKey::generate(
                    self.0.engine(),
                    &mut Entropy::from_os()?,
                ))
            })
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
            (0..spare).try_fold(
                self.0.encrypt(&plain, &mut Entropy::from_os()?)?,
                |block, _| block.switch_modulus(),
            )
        };
        Ok(Vec::from_iter(placement.encode(
            self.0.engine(),
            values,
            scale,
            encrypt,
        )?))
    }

    /// The largest error in one row of blocks.
    fn error(
        &self,
        placement: Placement,
        blocks: &[Ciphertext],
        want: ArrayView2<f64>,
    ) -> Result<f64> {
        let blocks = ArrayView2::from_shape((1, blocks.len()), blocks)?;
        let got = placement.decode(want.dim().into(), blocks, |block| self.0.decrypt(block))?;
        Ok(largest_error(&got, want))
    }
}

fn run(bench: &mut Bench) -> Result<()> {
    if !bench.takes_large("a 4096² matrix in each format", 4.5) {
        return Ok(());
    }
    let (x, w) = (
        data::reals(1, [SIDE; 2], 1.0),
        data::reals(2, [SIDE; 2], 1.0),
    );
    let (mut baseline, product, column) =
        (bench.dgemm(&x, &w)?, x.dot(&w), Placement::column(SIDE));
    let (entropy, progress, power) = (&mut Entropy::from_os()?, &Progress::new(), |bits| {
        2f64.powi(bits)
    });

    for (name, transposition, chain, special, target) in [
        (
            "Transposition on one prime, with two-step keys",
            Transposition::Steps(2),
            &[35][..],
            45,
            Some(1.0),
        ),
        (
            "The same on CC-MM's primes",
            Transposition::Steps(2),
            &[24, 24],
            34,
            None,
        ),
        (
            "The same with full keys",
            Transposition::Steps(1),
            &[24, 24],
            34,
            None,
        ),
        (
            "The same with lightweight keys",
            Transposition::Lightweight,
            &[24, 24, 28],
            30,
            None,
        ),
    ] {
        let (owner, spare) = (
            Owner::new(chain, &[special])?,
            usize::from(transposition == Transposition::Lightweight),
        );
        let (engine, scale) = (
            owner.0.engine(),
            power(chain.iter().take(2).sum::<u32>() as i32 - 3),
        );
        let list = transposition.keys(engine.hypercube());
        let keys = owner.0.evaluation_keys(&list, entropy)?;
        compare(bench, name, target, &mut baseline, || {
            let rows = owner.encrypt(column.t(), x.view(), scale, spare)?;
            let (columns, seconds) = timed(|| transposition.apply(rows, &keys, progress))?;
            outcome(
                seconds,
                owner.error(column, &columns, x.view())?,
                list.bytes(engine.params()),
            )
        })?;
    }

    let owner = Owner::new(&[24, 24], &[34])?;
    let (engine, secrets, weights) = (
        owner.0.engine(),
        owner.secrets(SIDE)?,
        (&w * power(17)).round(),
    );
    let keys = Precomputed::keys(&secrets, &owner.0, entropy)?;
    let (prepared, plain) = (
        Precomputed::new(&keys, weights.view(), power(17))?,
        column.encode(engine, x.view(), power(17), Ok)?,
    );
    let (input, bytes) = (
        Shared::encrypt(&Vec::from_iter(secrets.iter().zip(&plain)), entropy)?,
        keys.to_bytes().len(),
    );
    compare(
        bench,
        "CP-MM with precomputation, online",
        None,
        &mut baseline,
        || {
            let (columns, seconds) = timed(|| prepared.apply(&input))?;
            outcome(
                seconds,
                owner.error(column, &columns, product.view())?,
                bytes,
            )
        },
    )?;
    drop((keys, prepared, plain, input));

    // Each of these converts the whole matrix, 16 ciphertexts at a time.
    let (blocks, back) = (
        owner.encrypt(column, x.view(), power(30), 0)?,
        Array2::eye(16),
    );
    for (name, arities) in [
        ("To shared-a at once (Algorithm 1)", &[16][..]),
        ("To shared-a by pairs (Algorithm 2)", &[2; 4]),
    ] {
        let (mut levels, mut secrets) = (Vec::new(), Vec::new());
        for &arity in arities {
            let from = if secrets.is_empty() {
                std::slice::from_ref(&owner.0)
            } else {
                &secrets[..]
            };
            let to = owner.secrets(arity * from.len())?;
            levels.push((arity, Shared::merging_keys(from, &to, entropy)?));
            secrets = to;
        }
        let back = Precomputed::new(
            &Precomputed::keys(&secrets, &owner.0, entropy)?,
            back.view(),
            1.0,
        )?;
        compare(bench, name, None, &mut baseline, || {
            let singles = blocks
                .chunks(1)
                .map(Shared::from_ciphertexts)
                .collect::<Result<Vec<_>, _>>()?;
            let merge = |groups: Vec<Shared>, (arity, keys): &(usize, _)| {
                groups
                    .chunks(*arity)
                    .map(|groups| Shared::merge(groups, keys))
                    .collect()
            };
            let (groups, seconds) = timed(|| levels.iter().try_fold(singles, merge))?;
            let columns = groups
                .iter()
                .map(|group| back.apply(group))
                .collect::<cipherblas::Result<Vec<_>>>()?
                .concat();
            outcome(
                seconds,
                owner.error(column, &columns, x.view())?,
                levels.iter().map(|(_, keys)| keys.to_bytes().len()).sum(),
            )
        })?;
    }
    let (mlwe, short) = (Mlwe::new(engine, 16)?, x.slice(s![..SIDE / 16, ..]));
    let ([single, packed], maps) = (
        mlwe.placements(),
        owner.0.evaluation_keys(&mlwe.keys(), entropy)?,
    );
    let (columns, switches) = (
        owner.encrypt(single, short, power(30), 0)?,
        mlwe.mod_pack_keys(&owner.0, entropy)?,
    );
    for (name, by_maps) in [
        ("256×4096 from MLWE, by automorphisms", true),
        ("The same by ModPack", false),
    ] {
        compare(bench, name, None, &mut baseline, || {
            let pack = |columns| {
                if by_maps {
                    mlwe.pack(columns, &maps)
                } else {
                    mlwe.mod_pack(columns, &switches)
                }
            };
            let (blocks, seconds) =
                timed(|| columns.chunks(16).map(pack).collect::<Result<Vec<_>, _>>())?;
            let bytes = if by_maps {
                maps.to_bytes()
            } else {
                switches.to_bytes()
            }
            .len();
            outcome(seconds, owner.error(packed, &blocks, short)?, bytes)
        })?;
    }
    drop((blocks, columns));

    let (owner, vectors) = (Owner::new(&[24; 4], &[])?, w.slice(s![.., ..64]));
    let matrix = Rgsw::encrypt(&owner.0, x.view(), power(16), 1, entropy)?;
    let inputs = owner.encrypt(Rgsw::vector_placement(SIDE), vectors, power(18), 2)?;
    compare(
        bench,
        "RGSW 4096² times 64 vectors",
        None,
        &mut baseline,
        || {
            let (columns, seconds) = timed(|| matrix.multiply(&inputs, progress))?;
            outcome(
                seconds,
                owner.error(column, &columns, product.slice(s![.., ..64]))?,
                0,
            )
        },
    )
}
