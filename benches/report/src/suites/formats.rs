use anyhow::Result;
use cipherblas::ndarray::{Array2, ArrayView2, s};
use cipherblas_rlwe::slots::{Ciphertext, Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Progress, Security};
use cipherblas_rlwe_matmul::blas::primes::{
    Mlwe, Placement, Precomputed, Rgsw, Shared, Transposition,
};

use super::blas::{SIDE, compare};
use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::suite::Suite;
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
struct Owner {
    key: SecretKey,
}

impl Owner {
    fn new(chain: &[u32], special: &[u32]) -> Result<Self> {
        let engine =
            Engine::ckks_unchecked(Params::new(SIDE, chain, special, Security::Bits128)?, 1.0)?;
        let key = SecretKey::generate(&engine, &mut Entropy::from_os()?);
        Ok(Self { key })
    }

    fn secrets(&self, count: usize) -> Result<Vec<SecretKey>> {
        (0..count)
            .map(|_| {
                Ok(SecretKey::generate(
                    self.key.engine(),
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
                self.key.encrypt(&plain, &mut Entropy::from_os()?)?,
                |block, _| block.switch_modulus(),
            )
        };
        Ok(Vec::from_iter(placement.encode(
            self.key.engine(),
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
        let got = placement.decode(want.dim().into(), blocks, |block| {
            self.key.decrypt_unchecked(block)
        })?;
        Ok(largest_error(&got, want))
    }
}

/// The two factors, and their product in the clear.
struct Matrices {
    x: Array2<f64>,
    w: Array2<f64>,
    product: Array2<f64>,
}

/// Two to the power of `bits`, as a scale.
fn power(bits: i32) -> f64 {
    2f64.powi(bits)
}

fn run(bench: &mut Bench) -> Result<()> {
    if !bench.takes_large("a 4096² matrix in each format", 4.5) {
        return Ok(());
    }
    let x = data::reals(1, [SIDE; 2], 1.0);
    let w = data::reals(2, [SIDE; 2], 1.0);
    let baseline = &mut bench.dgemm(&x, &w)?;
    let product = x.dot(&w);
    let matrices = Matrices { x, w, product };

    for case in TRANSPOSITIONS {
        transpose(bench, baseline, &matrices.x, case)?;
    }
    let owner = Owner::new(&[24, 24], &[34])?;
    precomputed(bench, baseline, &owner, &matrices)?;
    to_shared_masks(bench, baseline, &owner, &matrices.x)?;
    from_mlwe(bench, baseline, &owner, &matrices.x)?;
    rgsw(bench, baseline, &matrices)
}

struct TranspositionCase {
    name: &'static str,
    transposition: Transposition,
    chain_bits: &'static [u32],
    special_bits: u32,
    /// The most time that it should take, as a multiple of the baseline's.
    target: Option<f64>,
}

const TRANSPOSITIONS: [TranspositionCase; 4] = [
    TranspositionCase {
        name: "Transposition on one prime, with two-step keys",
        transposition: Transposition::Steps(2),
        chain_bits: &[35],
        special_bits: 45,
        target: Some(1.0),
    },
    TranspositionCase {
        name: "The same on CC-MM's primes",
        transposition: Transposition::Steps(2),
        chain_bits: &[24, 24],
        special_bits: 34,
        target: None,
    },
    TranspositionCase {
        name: "The same with full keys",
        transposition: Transposition::Steps(1),
        chain_bits: &[24, 24],
        special_bits: 34,
        target: None,
    },
    TranspositionCase {
        name: "The same with lightweight keys",
        transposition: Transposition::Lightweight,
        chain_bits: &[24, 24, 28],
        special_bits: 30,
        target: None,
    },
];

/// Turns ciphertexts of rows into ciphertexts of columns.
fn transpose(
    bench: &mut Bench,
    baseline: &mut Side,
    x: &Array2<f64>,
    case: TranspositionCase,
) -> Result<()> {
    let entropy = &mut Entropy::from_os()?;
    let progress = &Progress::new();
    let column = Placement::column(SIDE);
    let transposition = case.transposition;
    let owner = Owner::new(case.chain_bits, &[case.special_bits])?;
    let spare = usize::from(transposition == Transposition::Lightweight);
    let engine = owner.key.engine();
    let scale = power(case.chain_bits.iter().take(2).sum::<u32>() as i32 - 3);
    let list = transposition.keys(engine.hypercube());
    let keys = owner.key.evaluation_keys(&list, entropy)?;
    compare(bench, case.name, case.target, baseline, || {
        let rows = owner.encrypt(column.t(), x.view(), scale, spare)?;
        let (columns, seconds) = timed(|| transposition.apply(rows, &keys, progress))?;
        outcome(
            seconds,
            owner.error(column, &columns, x.view())?,
            list.bytes(engine.params()),
        )
    })
}

/// The online part of CP-MM, with the weights folded into the keys beforehand.
fn precomputed(
    bench: &mut Bench,
    baseline: &mut Side,
    owner: &Owner,
    matrices: &Matrices,
) -> Result<()> {
    let Matrices { x, w, product } = matrices;
    let entropy = &mut Entropy::from_os()?;
    let column = Placement::column(SIDE);
    let engine = owner.key.engine();
    let secrets = owner.secrets(SIDE)?;
    let weights = (w * power(17)).round();
    let keys = Precomputed::keys(&secrets, &owner.key, entropy)?;
    let prepared = Precomputed::new(&keys, weights.view(), power(17))?;
    let plain = column.encode(engine, x.view(), power(17), Ok)?;
    let input = Shared::encrypt(&Vec::from_iter(secrets.iter().zip(&plain)), entropy)?;
    let bytes = keys.to_bytes().len();
    compare(
        bench,
        "CP-MM with precomputation, online",
        None,
        baseline,
        || {
            let (columns, seconds) = timed(|| prepared.apply(&input))?;
            outcome(
                seconds,
                owner.error(column, &columns, product.view())?,
                bytes,
            )
        },
    )
}

/// Converts the whole matrix to ciphertexts that share a mask, 16 at a time.
fn to_shared_masks(
    bench: &mut Bench,
    baseline: &mut Side,
    owner: &Owner,
    x: &Array2<f64>,
) -> Result<()> {
    let entropy = &mut Entropy::from_os()?;
    let column = Placement::column(SIDE);
    let blocks = owner.encrypt(column, x.view(), power(30), 0)?;
    let back = Array2::eye(16);
    for (name, arities) in [
        ("To shared-a at once (Algorithm 1)", &[16][..]),
        ("To shared-a by pairs (Algorithm 2)", &[2; 4]),
    ] {
        let mut levels = Vec::new();
        let mut secrets = Vec::new();
        for &arity in arities {
            let from = if secrets.is_empty() {
                std::slice::from_ref(&owner.key)
            } else {
                &secrets[..]
            };
            let to = owner.secrets(arity * from.len())?;
            levels.push((arity, Shared::merging_keys(from, &to, entropy)?));
            secrets = to;
        }
        let back = Precomputed::new(
            &Precomputed::keys(&secrets, &owner.key, entropy)?,
            back.view(),
            1.0,
        )?;
        compare(bench, name, None, baseline, || {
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
    Ok(())
}

/// Packs short MLWE columns into RLWE ciphertexts, 16 at a time.
fn from_mlwe(bench: &mut Bench, baseline: &mut Side, owner: &Owner, x: &Array2<f64>) -> Result<()> {
    let entropy = &mut Entropy::from_os()?;
    let mlwe = Mlwe::new(owner.key.engine(), 16)?;
    let short = x.slice(s![..SIDE / 16, ..]);
    let [single, packed] = mlwe.placements();
    let maps = owner.key.evaluation_keys(&mlwe.keys(), entropy)?;
    let columns = owner.encrypt(single, short, power(30), 0)?;
    let switches = mlwe.mod_pack_keys(&owner.key, entropy)?;
    for (name, by_maps) in [
        ("256×4096 from MLWE, by automorphisms", true),
        ("The same by ModPack", false),
    ] {
        compare(bench, name, None, baseline, || {
            let pack = |columns| {
                if by_maps {
                    mlwe.pack(columns, &maps)
                } else {
                    mlwe.mod_pack(columns, &switches)
                }
            };
            let (blocks, seconds) =
                timed(|| columns.chunks(16).map(pack).collect::<Result<Vec<_>, _>>())?;
            let keys = if by_maps {
                maps.to_bytes()
            } else {
                switches.to_bytes()
            };
            outcome(seconds, owner.error(packed, &blocks, short)?, keys.len())
        })?;
    }
    Ok(())
}

/// An RGSW-encrypted matrix times encrypted vectors.
fn rgsw(bench: &mut Bench, baseline: &mut Side, matrices: &Matrices) -> Result<()> {
    let Matrices { x, w, product } = matrices;
    let entropy = &mut Entropy::from_os()?;
    let progress = &Progress::new();
    let column = Placement::column(SIDE);
    let owner = Owner::new(&[24; 4], &[])?;
    let vectors = w.slice(s![.., ..64]);
    let matrix = Rgsw::encrypt(&owner.key, x.view(), power(16), 1, entropy)?;
    let inputs = owner.encrypt(Rgsw::vector_placement(SIDE), vectors, power(18), 2)?;
    compare(
        bench,
        "RGSW 4096² times 64 vectors",
        None,
        baseline,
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
