//! Matrices of any shape, and the error that is promised for them.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::ndarray::{Array2, ArrayView2, Axis};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Ciphertext, Params};
use cipherblas_rlwe_matmul::Bounds;
use cipherblas_rlwe_matmul::diagonal::{
    Estimate, Hoisting, KeyStrategy, LinearMap, Options, Split, Tiling,
};
use proptest::prelude::*;

use super::any_options;
use super::plain::Fixture;

fn random(f: &mut Fixture, shape: (usize, usize)) -> Array2<f64> {
    Array2::from_shape_vec(shape, f.random(shape.0 * shape.1)).unwrap()
}

fn multiply(
    f: &mut Fixture,
    map: &LinearMap,
    tiling: Tiling,
    vectors: &Array2<f64>,
    scale: f64,
) -> Vec<Ciphertext> {
    let keys = f.keys(&map.schedule().keys());
    let encrypt = |tile: ArrayView2<f64>| {
        f.key
            .encrypt(
                &tiling.encode_inputs(&f.engine, tile, scale).unwrap(),
                &mut f.entropy,
            )
            .unwrap()
    };
    let inputs: Vec<_> = vectors
        .axis_chunks_iter(Axis(1), tiling.inputs())
        .map(encrypt)
        .collect();
    map.apply_tiles(&inputs, &keys).unwrap()
}

fn decrypt(
    f: &Fixture,
    tiling: Tiling,
    tiles: &[Ciphertext],
    shape: (usize, usize),
) -> Array2<f64> {
    let mut result = Array2::from_elem(shape, f64::NAN);
    for (part, tile) in result
        .axis_chunks_iter_mut(Axis(1), tiling.outputs())
        .zip(tiles)
    {
        tiling
            .decode_outputs(&f.key.decrypt_unchecked(tile).unwrap(), part)
            .unwrap();
    }
    result
}

proptest! {
    #[test]
    fn property_any_shape_in_any_tiling(
        options in any_options(),
        logs in [0..3u32, 0..2, 0..6, 0..6, 0..4],
        shape in (1..80usize, 1..80usize),
        count in 1..5usize,
        exact: bool,
        seed: u64,
    ) {
        let mut f = Fixture::small((64, exact.then_some(257)), &[50], seed);
        let cube = f.engine.hypercube();
        let covering = Tiling::covering(cube, shape, count).unwrap();
        let tiling = Tiling::new(cube, logs.map(|log| 1 << log)).unwrap_or(covering);
        let count = count.min(tiling.vectors());
        let matrix = random(&mut f, shape);
        let vectors = random(&mut f, (count, shape.1));
        let bias = random(&mut f, (count, shape.0));

        let map = LinearMap::tiled(&f.engine, matrix.view(), tiling, &options).unwrap();
        let scale = f.engine.scale();
        let products = multiply(&mut f, &map, tiling, &vectors, scale);
        let sums: Vec<_> = products.iter().zip(bias.axis_chunks_iter(Axis(1), tiling.outputs())).map(|(product, bias)| {
            product.add_plain(&tiling.encode_outputs(&f.engine, bias, product.scale()).unwrap()).unwrap()
        }).collect();

        let want = Array2::from_shape_fn(bias.dim(), |(vector, row)| {
            (0..shape.1).fold(bias[[vector, row]], |sum, at| f.add_product(sum, matrix[[row, at]], vectors[[vector, at]]))
        });
        f.assert_close(decrypt(&f, tiling, &sums, bias.dim()).as_slice().unwrap(), want.as_slice().unwrap());
    }
}

#[test]
fn rectangles_take_the_shorter_sides_diagonals() {
    let mut f = Fixture::small((128, None), &[50], 1);
    let options = Options::paper(Split::Root, KeyStrategy::Bsgs);
    for (shape, counts, want) in [
        ((64, 64), [1, 1, 64, 64, 1], (14, 64)),
        ((4, 16), [1, 1, 4, 4, 4], (4, 4)),
        ((16, 4), [1, 1, 16, 4, 1], (2, 4)),
        // Two lanes halve the diagonals, and spare slots divide them further.
        ((64, 64), [1, 2, 32, 32, 2], (11, 32)),
        ((8, 16), [1, 2, 4, 1, 16], (4, 1)),
    ] {
        let matrix = random(&mut f, shape);
        let tiling = Tiling::new(f.engine.hypercube(), counts).unwrap();
        let map = LinearMap::tiled(&f.engine, matrix.view(), tiling, &options).unwrap();
        assert_eq!(
            (map.schedule().steps().key_switches(), map.products()),
            want,
            "{counts:?}"
        );
    }
}

#[test]
fn the_estimate_holds_and_is_close() {
    let params = Params::new(4096, &[34, 34], &[38], Security::Bits128).unwrap();
    let model = Model::new(&params, 1);
    let shape = (500, 200);
    for (hoisting, keys) in [
        (Hoisting::Double, KeyStrategy::Bsgs),
        (Hoisting::Single, KeyStrategy::Bsgs),
        (Hoisting::Double, KeyStrategy::Minimal),
    ] {
        let mut options = Options::paper(Split::Root, keys);
        options.hoisting = hoisting;
        for plain in [None, Some(40961)] {
            let mut f = Fixture::new(params.clone(), plain, 5);
            let tiling = Tiling::covering(f.engine.hypercube(), shape, 4).unwrap();
            // Signs alone fill the norms.
            let [matrix, vectors] =
                [shape, (4, shape.1)].map(|shape| random(&mut f, shape).mapv(f64::signum));
            let mut bounds = Bounds::new(shape.1, 200f64.sqrt(), 200f64.sqrt());
            bounds.integer_weights = true;
            let steps = tiling.schedule(shape, None, &options).unwrap().steps();
            let estimate = Estimate::new(model, &bounds, &tiling, steps, hoisting);
            let scales = if plain.is_some() {
                [1.0; 2]
            } else {
                estimate.scales()
            };
            options.scale = Some(scales[1]);

            let map = LinearMap::tiled(&f.engine, matrix.view(), tiling, &options).unwrap();
            let products = multiply(&mut f, &map, tiling, &vectors, scales[0]);
            let errors = decrypt(&f, tiling, &products, (4, shape.0)) - vectors.dot(&matrix.t());
            let error = errors.fold(0.0, |largest, error| error.abs().max(largest));
            if let Some(prime) = plain {
                assert!(
                    estimate.is_exact(prime, [40, 40])
                        && !estimate.is_exact(prime, [24, 24])
                        && error == 0.0
                );
            } else {
                let bound = estimate.real_bound(scales, [64, 64]).unwrap();
                assert!(
                    error <= bound && bound <= 30.0 * error,
                    "{error:e} against {bound:e}"
                );
                assert_eq!(
                    estimate.real_bound(scales.map(|scale| 1.1 * scale), [64, 64]),
                    None
                );
            }
        }
    }
}
