//! A flood keeps the values, has the triangular density that its bound assumes, and renews the mask.

use cipherblas_kernels::Isa;
use cipherblas_rlwe::ndarray::Array2;
use cipherblas_rlwe::{
    Batch, Encoding, EncryptionKey, Entropy, Format, Params, Progress, SecretKey, Security, slots,
};

/// Holds numbers from -1 to 1 against the triangle, by Kolmogorov's statistic at the level 10^-6.
fn assert_triangular(mut draws: Vec<f64>) {
    draws.sort_by(f64::total_cmp);
    let count = draws.len() as f64;
    for (rank, &draw) in draws.iter().enumerate() {
        let below = 0.5 + draw - draw * draw.abs() / 2.0;
        assert!(draw.abs() < 1.0 && (below - rank as f64 / count).abs() < 2.7 / count.sqrt());
    }
}

#[test]
fn modulo_a_power_of_two() {
    for (degree, log_q) in [(2048, 53), (4096, 100)] {
        let entropy = &mut Entropy::insecure_from_seed(1);
        let progress = &Progress::new();
        let params = Params::new(degree, log_q, Security::Bits128).unwrap();
        let key = SecretKey::generate(params, entropy);
        let threes = Array2::from_elem((degree, 4), 3.0);
        let batch = key
            .encrypt(
                threes.view(),
                Encoding::integer(4).unwrap(),
                entropy,
                progress,
            )
            .unwrap();
        let public = key.public_key(entropy).unwrap();
        let flooded = public.flood(&batch, [log_q; 2], entropy, progress).unwrap();

        let as_reals = Format::stored(params, Encoding::real(1.0 / 16.0).unwrap(), 4, [log_q; 2]);
        let bytes = flooded.to_bytes_unchecked().concat();
        let reals =
            Batch::from_bytes_unchecked(as_reals.unwrap(), key.fingerprint(), degree, &bytes)
                .unwrap();
        let mut phases = Array2::<f64>::zeros((degree, 4));
        key.decrypt_unchecked(&reals, phases.view_mut(), progress)
            .unwrap();
        assert_triangular(phases.iter().map(|phase| 4.0 * (phase - 3.0)).collect());

        if log_q < 64 {
            let [mut old, mut new] = [[0u64; 512]; 2];
            batch.read_mask(Isa::best(), 0, 0, &mut old);
            flooded.read_mask(Isa::best(), 0, 0, &mut new);
            let far = old
                .iter()
                .zip(new)
                .filter(|(old, new)| (old.wrapping_sub(*new) as i64).abs() > 1 << 62);
            assert!((200..312).contains(&far.count()));
        }
    }
}

#[test]
fn each_of_many_ciphertexts_keeps_its_value_and_has_its_own_flood() {
    let entropy = &mut Entropy::insecure_from_seed(1);
    let progress = &Progress::new();
    let params = Params::new(2048, 53, Security::Bits128).unwrap();
    let key = SecretKey::generate(params, entropy);
    let values = Array2::from_shape_fn((1, 1000), |(_, column)| column as f64);
    let batch = key.encrypt(
        values.view(),
        Encoding::integer(12).unwrap(),
        entropy,
        progress,
    );
    let public = key.public_key(entropy).unwrap();
    let flooded = public
        .flood(&batch.unwrap(), [53; 2], entropy, progress)
        .unwrap();

    let as_reals = Format::stored(params, Encoding::real(1.0 / 4096.0).unwrap(), 1000, [53; 2]);
    let bytes = flooded.to_bytes_unchecked().concat();
    let reals =
        Batch::from_bytes_unchecked(as_reals.unwrap(), key.fingerprint(), 1, &bytes).unwrap();
    let mut phases = Array2::<f64>::zeros((1, 1000));
    key.decrypt_unchecked(&reals, phases.view_mut(), progress)
        .unwrap();
    let mut floods = Vec::from_iter((phases - values) * 4.0);
    floods.sort_by(f64::total_cmp);
    // Equal floods would differ by the noise of an encryption, which is about 2^-30 here.
    assert!(
        floods
            .windows(2)
            .filter(|pair| pair[1] - pair[0] < 1e-7)
            .count()
            < 5
    );
    assert_triangular(floods);
}

#[test]
fn modulo_primes() {
    let params = slots::Params::new(8192, &[50, 50, 50], &[], Security::Bits128).unwrap();
    let engine = slots::Engine::ckks_unchecked(params, 1.0).unwrap();
    let entropy = &mut Entropy::insecure_from_seed(1);
    let key = slots::SecretKey::generate(&engine, entropy);
    let zero = key
        .encrypt(&engine.encode(&[0.0]).unwrap(), entropy)
        .unwrap();
    let public = key.public_key(entropy).unwrap();
    for bits in [40, 48, 96, 101] {
        let flooded = key
            .decrypt_unchecked(&public.flood(&zero, bits, entropy).unwrap())
            .unwrap();
        assert_triangular(
            flooded
                .coefficients()
                .iter()
                .map(|value| value / 2f64.powi(bits as i32))
                .collect(),
        );
    }
    assert!(public.flood(&zero, 150, entropy).is_err());
}
