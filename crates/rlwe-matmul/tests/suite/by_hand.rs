//! Products on checked ciphertexts: they compose, stay within their bounds, and refuse what would be wrong.

use std::fmt::Debug;

use cipherblas_rlwe::ndarray::{Array1, Array2, array};
use cipherblas_rlwe::slots::{
    Ciphertext, Engine, EvaluationKeys, KeyList, Needs, Params, SecretKey,
};
use cipherblas_rlwe::{Encoding, Entropy, Error, Progress, Result, Security};
use cipherblas_rlwe_matmul::blas::{self, InputFormat, Settings, Weights};
use cipherblas_rlwe_matmul::diagonal::{
    FactoredMap, LinearMap, Options, Packing, TiledMap, Tiling,
};
use cipherblas_rlwe_matmul::{EncryptedMatrix, Orientation, SlotMatrix, bicyclic};
use proptest::prelude::*;

fn entropy() -> Entropy {
    Entropy::from_os().unwrap()
}

fn keys_for(engine: &Engine, list: &KeyList) -> (SecretKey, EvaluationKeys) {
    let key = SecretKey::generate(engine, &mut entropy());
    let keys = key.evaluation_keys(list, &mut entropy()).unwrap();
    (key, keys)
}

/// Whole numbers up to `limit`, which both schemes take.
fn matrix(seed: u64, shape: (usize, usize), limit: i32) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.i32(-limit..=limit).into())
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

#[track_caller]
fn assert_within(got: &Array2<f64>, want: &Array2<f64>, bound: f64) {
    assert_eq!(got.dim(), want.dim());
    assert!(
        (got - want).iter().all(|error| error.abs() <= bound),
        "{got} is not {want} within {bound}"
    );
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message}");
}

/// Checks a result, and then the reply that is made from it.
#[track_caller]
fn assert_holds(
    engine: &Engine,
    key: &SecretKey,
    result: &SlotMatrix,
    want: &Array2<f64>,
    tolerance: f64,
) {
    assert_refused(result.write_to(Vec::new()), "write_reply_to");
    let public = key.public_key(&mut entropy()).unwrap();
    let reply = SlotMatrix::read_from(
        engine,
        &written(|file| result.write_reply_to(&public, file))[..],
    )
    .unwrap();
    for own in [result, &reply] {
        assert!(own.error_bound() <= tolerance, "{}", own.error_bound());
        assert_within(&own.decrypt(key).unwrap(), want, own.error_bound());
        assert_within(
            &own.decrypt_private(key).unwrap(),
            want,
            tolerance.min(0.05),
        );
    }
}

/// A toy ring with room for three levels.
fn toy(is_exact: bool) -> Engine {
    let engine = if is_exact {
        Engine::bfv(
            Params::insecure(128, &[50; 6], &[50]).unwrap(),
            2_013_265_921,
        )
    } else {
        Engine::ckks(
            Params::insecure(128, &[45, 45, 50, 50, 50, 50], &[50]).unwrap(),
            2f64.powi(50),
        )
    };
    engine.unwrap().with_limit(3.0).unwrap()
}

#[test]
fn a_square_map_applied_twice_is_right_and_other_tilings_are_refused() {
    let engine = Engine::new(Needs::reals(2, 1.0, 1e-3).largest(64.0)).unwrap();
    let m = array![[1.0, 2.0], [3.0, 4.0]];
    let twice = |tiling: Tiling| {
        let map = LinearMap::tiled(&engine, m.view(), tiling, &Options::default())?;
        let (key, keys) = keys_for(&engine, &map.schedule().keys());
        let x = key.encrypt(
            &tiling.encode_inputs(&engine, array![[1.0, 1.0]].view(), engine.scale())?,
            &mut entropy(),
        )?;
        assert_refused(
            x.rotate(
                1,
                &key.evaluation_keys(
                    &KeyList::new(engine.hypercube().rotation_keys(1)),
                    &mut entropy(),
                )?,
            ),
            "mix them up",
        );
        let y = map
            .apply(&map.apply(&x, &keys)?.rescale()?, &keys)?
            .rescale()?;
        let plain = key.decrypt(&y)?;
        assert_refused(plain.decode::<f64>(), "mixed layouts");
        let mut got = Array2::zeros((1, 2));
        tiling.decode_outputs(&plain, got.view_mut()).map(|()| got)
    };
    let covering = Tiling::covering(engine.hypercube(), (2, 2), 1).unwrap();
    assert_within(&twice(covering).unwrap(), &array![[17.0, 37.0]], 1e-3);
    assert_refused(
        twice(Tiling::densest(engine.hypercube(), (2, 2), 1).unwrap()),
        "mixed layouts",
    );
    assert_refused(
        covering.encode_inputs(&engine, array![[1.0, 1.0]].view(), 1.0),
        "too much noise",
    );
    let slots = bicyclic::Slots::from_fn(bicyclic::Cycle::of(&engine).unwrap(), |_| [0.5, 0.0]);
    assert_refused(slots.encode(&engine, 1.0), "too much noise");
}

#[test]
fn many_long_vectors_take_several_tiles() {
    let engine = Engine::new(Needs::reals(1, 3.0, 1e-3).largest(1024.0)).unwrap();
    let m = matrix(1, (64, 64), 3);
    let x = matrix(2, (256, 64), 3);
    let map = TiledMap::new(&engine, m.view(), 256).unwrap();
    // A client that does not know the matrix gets the same keys and tiles.
    let blank = TiledMap::new(&engine, Array2::zeros((64, 64)).view(), 256).unwrap();
    let (key, keys) = keys_for(&engine, &blank.keys());
    let request = written(|file| blank.encrypt(&key, x.view())?.write_to(file));
    let y = map
        .apply(
            &SlotMatrix::read_from(&engine, &request[..]).unwrap(),
            &keys,
        )
        .unwrap();
    assert_holds(&engine, &key, &y, &x.dot(&m.t()), 1e-3);
    assert!(matches!(map.apply(&y, &keys), Err(Error::Limit(_))));
    assert_refused(
        TiledMap::new(&engine, m.view(), 1)
            .unwrap()
            .apply(&y, &keys),
        "`then`",
    );
}

#[test]
fn a_reply_shows_nothing_in_the_spare_slots_of_a_product() {
    for is_exact in [false, true] {
        let engine = toy(is_exact);
        let product = bicyclic::Product::new(&engine, &[2, 3, 2]).unwrap();
        let (key, keys) = keys_for(&engine, &product.keys());
        let [a, b] = [(0, (2, 3)), (1, (3, 2))].map(|(at, shape)| {
            product
                .encrypt(&key, at, matrix(1, shape, 3).view())
                .unwrap()
        });
        let c = product.multiply(&[&a, &b], &keys).unwrap();
        let public = key.public_key(&mut entropy()).unwrap();
        let small_slots = |file: Vec<u8>| {
            let count = std::sync::atomic::AtomicUsize::new(0);
            let look = |tile: &Ciphertext| {
                let small = key
                    .decrypt_unchecked(tile)?
                    .coordinates()
                    .into_iter()
                    .filter(|value| value.abs() < 28.0)
                    .count();
                count.fetch_add(small, std::sync::atomic::Ordering::Relaxed);
                Ok(tile.clone())
            };
            SlotMatrix::read_from(&engine, &file[..])
                .unwrap()
                .try_map(look)
                .unwrap();
            count.into_inner()
        };
        assert!(small_slots(written(|file| c.write_unprotected_to(file))) >= 128);
        assert!((4..=6).contains(&small_slots(written(|file| {
            c.write_reply_to(&public, file)
        }))));
        assert_refused(product.multiply(&[&b, &a], &keys), "shape mismatch");
        assert_refused(a.try_map(|tile| tile.add_constant(1.0)), "mix them up");
    }
}

#[test]
fn values_keep_their_bound_between_slots_and_coefficients() {
    let engine = toy(false);
    let options = Options::default();
    let there = LinearMap::slots_to_coefficients(&engine, Packing::Thin, &options).unwrap();
    let back = LinearMap::coefficients_to_slots(&engine, Packing::Thin, &options).unwrap();
    let factored = FactoredMap::slots_to_coefficients(&engine, 2, &options).unwrap();
    let (key, keys) = keys_for(
        &engine,
        &there
            .schedule()
            .keys()
            .with(back.schedule().keys())
            .with(factored.keys()),
    );
    let x = key
        .encrypt(&engine.encode(&[3.0; 64]).unwrap(), &mut entropy())
        .unwrap();
    for y in [
        there.apply(&x, &keys).unwrap().rescale().unwrap(),
        factored.apply(&x, &keys).unwrap(),
    ] {
        assert_eq!(y.bound(), 3.0);
        assert!((key.decrypt(&y).unwrap().coefficients()[2] - 3.0).abs() <= y.error_bound());
        assert_refused(y.multiply(&y), "coefficients");
    }
    let z = back
        .apply(&there.apply(&x, &keys).unwrap().rescale().unwrap(), &keys)
        .unwrap();
    assert!(
        key.decrypt(&z)
            .unwrap()
            .decode::<f64>()
            .unwrap()
            .iter()
            .all(|got| (got - 3.0).abs() <= z.error_bound())
    );
    assert_refused(back.apply(&x, &keys), "mixed layouts");
}

#[test]
fn a_gemm_product_that_could_wrap_is_refused() {
    let params = cipherblas_rlwe::Params::new(2048, 52, Security::Bits128).unwrap();
    let key = cipherblas_rlwe::SecretKey::generate(params, &mut entropy());
    let progress = &Progress::new();
    let encrypt = |encoding| {
        EncryptedMatrix::encrypt(
            &key,
            array![[100.0, 100.0]].view(),
            Orientation::ColumnWise,
            encoding,
            &mut entropy(),
            progress,
        )
    };
    let weights =
        Weights::right(array![[100.0], [100.0]].view(), Settings::new(params, 0)).unwrap();
    let [narrow, wide] = [12, 16].map(|bits| Encoding::integer(bits).unwrap());
    for encoding in [narrow.with_limit(100.0), wide] {
        assert_refused(
            blas::cp_mm(&encrypt(encoding).unwrap(), &weights, progress),
            "out of room",
        );
    }
    let product = blas::cp_mm(
        &encrypt(wide.with_limit(100.0)).unwrap(),
        &weights,
        progress,
    )
    .unwrap();
    assert_eq!(
        product.decrypt::<i64>(&key, progress).unwrap(),
        array![[20_000]]
    );
    let again = Weights::right(array![[2.0]].view(), Settings::new(params, 0)).unwrap();
    assert_refused(blas::cp_mm(&product, &again, progress), "out of room");
    assert_refused(encrypt(wide.with_limit(99.0)), "past the limit");
    assert_refused(encrypt(wide.with_norm(120.0)), "2-norm");
    assert_refused(encrypt(Encoding::integer(50).unwrap()), "too much noise");
    assert_refused(
        encrypt(wide.unchecked())
            .unwrap()
            .decrypt::<i64>(&key, progress),
        "decrypt_unchecked",
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn property_maps_of_any_shape_chain(seed: u64, is_exact: bool, count in 1..70usize, tuned in 1..9usize, [n, k, p] in [1..90usize, 1..90usize, 1..90usize]) {
        let engine = toy(is_exact);
        let [x, first, second] = [(0, (count, n)), (1, (k, n)), (2, (p, k))].map(|(at, shape)| matrix(seed ^ at, shape, 3));
        let bias = Array1::from_iter(matrix(seed ^ 3, (1, k), 9));
        let inner = TiledMap::new(&engine, first.view(), tuned).unwrap().with_bias(bias.view()).unwrap();
        let outer = inner.then(second.view()).unwrap();
        let (key, keys) = keys_for(&engine, &inner.keys().with(outer.keys()));
        let hidden = inner.apply(&inner.encrypt(&key, x.view()).unwrap(), &keys).unwrap();
        let doubled = hidden.try_zip(&hidden, Ciphertext::add).unwrap();
        let want = (2.0 * (x.dot(&first.t()) + &bias)).dot(&second.t());
        let result = outer.apply(&doubled, &keys).unwrap().try_map(|tile| tile.clone().with_tolerance(20.0)).unwrap();
        assert_holds(&engine.with_tolerance(20.0).unwrap(), &key, &result, &want, 20.0);
    }

    #[test]
    fn property_bicyclic_chains_choose_their_own_tiles(seed: u64, is_exact: bool, lens in prop::collection::vec(1..14usize, 3..5)) {
        let engine = toy(is_exact).with_tolerance(0.5).unwrap();
        let product = bicyclic::Product::new(&engine, &lens).unwrap();
        let (key, keys) = keys_for(&engine, &product.keys());
        let factors = Vec::from_iter((0..).zip(lens.windows(2)).map(|(at, shape)| matrix(seed ^ at, (shape[0], shape[1]), 3)));
        let secrets = Vec::from_iter(factors.iter().enumerate().map(|(at, factor)| product.encrypt(&key, at, factor.view()).unwrap()));
        let result = product.multiply(&Vec::from_iter(&secrets), &keys).unwrap();
        assert_holds(&engine, &key, &result, &factors.into_iter().reduce(|left, right| left.dot(&right)).unwrap(), 0.5);
    }

    #[test]
    fn property_gemm_products_choose_their_own_scales(seed: u64, digits in 0..7i32, is_extreme: bool, [n, k, p] in [1..5000usize, 1..60usize, 1..6usize]) {
        let [x, w] = [(0, (n, k)), (1, (k, p))].map(|(at, shape)| if is_extreme { Array2::from_elem(shape, 99.0) } else { matrix(seed ^ at, shape, 99) });
        let tolerance = 10f64.powi(-digits);
        let product = match digits {
            0 => blas::Product::integers(w.mapv(|weight| weight as i32).view(), 99),
            _ => blas::Product::reals((&w / 7.0).view(), 99.0, tolerance),
        };
        let product = product.unwrap().with_bias(Array1::from_elem(p, 5.0).view()).unwrap();
        let input = InputFormat::read_from(&written(|file| product.input().write_to(file))[..]).unwrap();
        let key = cipherblas_rlwe::SecretKey::generate(input.params(), &mut entropy());
        let public = key.public_key(&mut entropy()).unwrap();
        let public = cipherblas_rlwe::PublicKey::read_from(&written(|file| public.write_to(file))[..]).unwrap();
        let key = cipherblas_rlwe::SecretKey::read_from(&written(|file| key.write_to(file))[..]).unwrap();

        let request = written(|file| input.encrypt(&public, x.view())?.write_to(file));
        let result = product.multiply(&EncryptedMatrix::read_from(&request[..]).unwrap()).unwrap();
        assert_refused(result.write_to(Vec::new()), "write_reply_to");
        let reply = EncryptedMatrix::read_from(&written(|file| result.write_reply_to(&public, file))[..]).unwrap();
        prop_assert!(reply != result && reply.error_bound() <= tolerance);
        if digits == 0 {
            assert_within(&reply.decrypt::<i64>(&key, &Progress::new()).unwrap().mapv(|entry| entry as f64), &(x.dot(&w) + 5.0), 0.0);
        } else {
            assert_within(&reply.decrypt(&key, &Progress::new()).unwrap(), &(x.dot(&(&w / 7.0)) + 5.0), reply.error_bound());
        }
    }
}
