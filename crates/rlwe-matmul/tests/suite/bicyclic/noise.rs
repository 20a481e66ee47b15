//! The estimate against measured noise, at a real ring degree.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::ndarray::Array2;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Engine, KeyList, Params};
use cipherblas_rlwe_matmul::FactorBounds;
use cipherblas_rlwe_matmul::bicyclic::{
    Chain, Cycle, Estimate, Homomorphic, Matrix, Operand, Schedule, Slots,
};

use super::harness::{Owner, times};

const LEN: usize = 24;
const KEPT: [u32; 2] = [64; 2];

/// Square factors whose entries all have this magnitude, and one sign if `aligned`.
fn factors(count: usize, magnitude: f64, aligned: bool) -> Vec<Array2<f64>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut entry = move || {
        if aligned || rng.bool() {
            magnitude
        } else {
            -magnitude
        }
    };
    (0..count)
        .map(|_| Array2::from_shape_simple_fn((LEN, LEN), &mut entry))
        .collect()
}

fn estimate(engine: &Engine, encrypted: &[bool], magnitude: f64) -> (Chain, Estimate) {
    let sizes = [7, 12, 11, 6];
    let schedules = [Schedule::new(2, [2, 1]), Schedule::BMM_I];
    let cycle = Cycle::of(engine).unwrap();
    let count = encrypted.len();
    let chain = Chain::new(
        cycle,
        &sizes[..=count],
        Some(count - 2),
        &schedules[..count - 1],
    )
    .unwrap();
    let bounds = encrypted.iter().map(|&encrypted| {
        let mut bounds = FactorBounds::new(LEN, magnitude * (LEN as f64).sqrt());
        bounds.encrypted = encrypted;
        bounds
    });
    let model = Model::new(engine.params(), engine.params().top_level());
    let estimate = Estimate::new(model, &chain, &bounds.collect::<Vec<_>>(), 0.0).unwrap();
    (chain, estimate)
}

/// The product, and its largest error.
fn run(
    owner: &Owner,
    chain: &Chain,
    values: &[Array2<f64>],
    encrypted: &[bool],
    scales: &[f64],
) -> (Matrix<Operand>, f64) {
    let engine = &owner.engine;
    let cube = owner.engine.hypercube();
    let maps = chain
        .rotations(encrypted)
        .into_iter()
        .map(|steps| cube.shift(steps as isize));
    let list = KeyList::new(maps).with_relinearisation();
    let keys = owner
        .key
        .evaluation_keys(&list, &mut owner.entropy())
        .unwrap();
    let server = Homomorphic::new(engine, &keys).unwrap().without_rescaling();
    let factor = |at: usize| {
        Matrix::encode(Cycle::of(engine)?, chain.tiles()[at], values[at].view())?.try_map(
            |tile: &Slots| {
                let plain = tile.encode(engine, scales[at])?;
                Ok(if encrypted[at] {
                    owner.key.encrypt(&plain, &mut owner.entropy())?.into()
                } else {
                    plain.into()
                })
            },
        )
    };
    let product = chain.multiply(&server, factor).unwrap();
    let want = values[1..]
        .iter()
        .fold(values[0].clone(), |left, right| times(&left, right));
    let error = (owner.open(&product) - want).fold(0.0, |largest, error| error.abs().max(largest));
    (product, error)
}

const KINDS: [&[bool]; 5] = [
    &[true, true],
    &[false, true],
    &[true, false],
    &[true, true, true],
    &[false, true, false],
];

#[test]
fn ckks_errors_are_inside_the_bound_and_not_far_below() {
    for encrypted in KINDS {
        let params = Params::new(8192, &vec![30; encrypted.len()], &[40], Security::Bits128);
        let owner = Owner::with(Engine::ckks_unchecked(params.unwrap(), 1.0));
        let (chain, estimate) = estimate(&owner.engine, encrypted, 2.0);
        let scales = estimate.scales();
        let bound = estimate.real_bound(&scales, KEPT).unwrap();
        for aligned in [false, true] {
            let (_, error) = run(
                &owner,
                &chain,
                &factors(encrypted.len(), 2.0, aligned),
                encrypted,
                &scales,
            );
            let slack = if encrypted.len() == 2 { 40.0 } else { 300.0 };
            assert!(
                error <= bound && bound <= slack * error,
                "{encrypted:?}: {error:e} and {bound:e}"
            );
        }
        let larger: Vec<_> = scales.iter().map(|scale| 1.1 * scale).collect();
        assert_eq!(estimate.real_bound(&larger, KEPT), None);
    }
}

#[test]
fn bfv_is_exact_at_the_narrowest_primes_that_the_estimate_admits() {
    const PLAIN: u64 = 65537;
    for encrypted in KINDS {
        let engines = (22..=50).map(|bits| {
            let params = Params::new(8192, &vec![bits; encrypted.len()], &[50], Security::Bits128);
            Engine::bfv_unchecked(params.unwrap(), PLAIN).unwrap()
        });
        let mut admitted =
            engines.filter(|engine| estimate(engine, encrypted, 3.0).1.is_exact(PLAIN, KEPT));
        let owner = Owner::with(Ok(admitted.next().unwrap()));
        let (chain, _) = estimate(&owner.engine, encrypted, 3.0);
        let (product, error) = run(
            &owner,
            &chain,
            &factors(encrypted.len(), 3.0, false),
            encrypted,
            &[1.0; 3],
        );
        assert_eq!(error, 0.0);

        let modulus: f64 = owner
            .engine
            .params()
            .chain()
            .iter()
            .map(|&prime| prime as f64)
            .product();
        let noise = owner
            .key
            .measure_noise(product.vectors()[(0, 0)].ciphertext().unwrap())
            .unwrap();
        let spare_bits = (modulus / (2 * PLAIN) as f64 / noise).log2();
        assert!(
            spare_bits < 15.0 * (encrypted.len() - 1) as f64,
            "{encrypted:?}: {spare_bits}"
        );
    }
}
