//! The encoding, and the operations that join products together.

use cipherblas_rlwe::Result;
use cipherblas_rlwe::ndarray::Array2;
use cipherblas_rlwe_matmul::bicyclic::{
    Blocks, Chain, Evaluator, Lanes, Matrix, Model, Operand, Schedule, Slots, Tile, pad,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::harness::{Owner, assert_close, cycle, encode, first_lane, integers, spoilt, times};

fn bmm_i<E: Evaluator>(
    on: &E,
    left: &Matrix<E::Vector>,
    right: &Matrix<E::Vector>,
) -> Result<Matrix<E::Vector>> {
    left.multiply(on, right, Schedule::BMM_I, Blocks::SHARED)
}

#[test]
fn a_small_product_has_these_slots() {
    let a = Array2::from_shape_fn((2, 5), |(i, j)| (5 * i + j) as f64);
    let b = Array2::from_shape_fn((5, 3), |(i, j)| (3 * i + j + 1) as f64);
    let cycle = cycle(32, false);
    for matrix in [encode(cycle, &a), encode(cycle, &a.t().to_owned())] {
        assert_eq!(
            first_lane(&matrix.vectors()[(0, 0)], 10),
            [0., 6., 2., 8., 4., 5., 1., 7., 3., 9.]
        );
    }
    let product = bmm_i(&Model::new(cycle), &encode(cycle, &a), &encode(cycle, &b)).unwrap();
    assert_eq!(
        first_lane(&product.vectors()[(0, 0)], 6),
        [100., 310., 120., 275., 110., 345.]
    );
}

/// The paper admits (7, 5, 6) in 128 slots, where its 2⌈p/m⌉ copies of 35 slots wrap around.
#[test]
fn the_papers_failing_shape_is_right() {
    let cycle = cycle(128, false);
    let (a, b) = (integers(1, [7, 5]), integers(2, [5, 6]));
    let model = Model::new(cycle);
    let once = encode(cycle, &a).truncated(35).unwrap();
    assert!(once.repeat(&model, 4 * 35).is_err());
    let product = bmm_i(
        &model,
        &once.repeat(&model, 70).unwrap(),
        &encode(cycle, &b),
    )
    .unwrap();
    assert_eq!(product.decode().unwrap(), times(&a, &b));
}

#[test]
fn a_result_feeds_the_next_product_with_or_without_a_repeat() {
    let values = [
        integers(1, [3, 4]),
        integers(2, [4, 5]),
        integers(3, [5, 7]),
    ];
    let want = times(&times(&values[0], &values[1]), &values[2]);
    fn chain<E: Evaluator>(on: &E, [a, b, c]: &[Matrix<E::Vector>; 3]) -> Matrix<E::Vector> {
        bmm_i(on, &bmm_i(on, a, b).unwrap().repeat(on, 33).unwrap(), c).unwrap()
    }
    for exact in [false, true] {
        let cycle = cycle(64, exact);
        let owner = Owner::new(64, exact);
        for (valid, costs) in [(64, [14, 0, 2]), (30, [16, 1, 3])] {
            let mut factors = values.each_ref().map(|values| encode(cycle, values));
            factors[0] = spoilt(cycle, &factors[0], valid);
            let model = Model::new(cycle);
            assert_eq!(chain(&model, &factors).decode().unwrap(), want);
            let counts = model.counts();
            assert_eq!([counts.rotations, counts.masks, counts.depth], costs);

            let factors = factors.map(|matrix| matrix.try_map(|tile| owner.encrypt(tile)).unwrap());
            assert_close(
                &owner.open(&owner.serve(&counts, |server| chain(server, &factors))),
                &want,
            );
        }
    }
}

fn tile_sizes() -> impl Strategy<Value = [usize; 2]> {
    [1..7usize, 1..8usize].prop_map(|mut sizes| {
        pad(&mut sizes);
        sizes
    })
}

proptest! {
    #[test]
    fn property_encoding_and_the_transpose(
        shape in [1..20usize, 1..20usize],
        sizes in tile_sizes(),
        lanes in select(vec![Lanes::Same, Lanes::Rows, Lanes::Columns, Lanes::ConjugateRows, Lanes::ConjugateColumns, Lanes::Summed]),
        exact: bool,
    ) {
        let values = integers(1, shape);
        let tile = Tile::new(sizes, lanes).unwrap();
        let matrix = Matrix::encode(cycle(64, exact), tile, values.view()).unwrap();
        assert_eq!(matrix.decode().unwrap(), values);
        assert_eq!(matrix.t().decode().unwrap(), values.t());
    }

    #[test]
    fn property_the_valid_lengths_are_exact(mut shape in [2..11usize, 2..11, 2..11], exact: bool) {
        pad(&mut shape);
        let [n, m, p] = shape;
        let cycle = cycle(512, exact);
        let values = [integers(1, [n, m]) + 5.0, integers(2, [m, p]) + 5.0];
        let lengths = [n * (m + p - 1), p * (m + n - 1)];
        let model = Model::new(cycle);
        let factors = [0, 1].map(|side| spoilt(cycle, &encode(cycle, &values[side]), lengths[side]));
        let want = times(&values[0], &values[1]);
        assert_eq!(bmm_i(&model, &factors[0], &factors[1]).unwrap().decode().unwrap(), want);

        for side in 0..2 {
            let mut short = factors.clone();
            short[side] = spoilt(cycle, &factors[side], lengths[side] - 1);
            assert!(bmm_i(&model, &short[0], &short[1]).is_err());
            // If the factor lies about its length, the product is wrong.
            let vectors = short[side].vectors().iter().cloned().collect();
            short[side] = Matrix::from_vectors(short[side].shape(), short[side].tile(), 512, vectors).unwrap();
            assert_ne!(bmm_i(&model, &short[0], &short[1]).unwrap().decode().unwrap(), want);
        }
    }

    #[test]
    fn property_repeat(sizes in tile_sizes(), len in prop_oneof![1..=64usize, Just(64)], clean: bool, exact: bool) {
        let cycle = cycle(64, exact);
        let owner = Owner::new(64, exact);
        let whole = encode(cycle, &integers(1, sizes));
        let period = sizes[0] * sizes[1];
        let once = if clean { whole.truncated(period).unwrap() } else { spoilt(cycle, &whole, period) };
        let model = Model::new(cycle);
        let valid = once.repeat(&model, len).unwrap().valid();
        assert!(valid >= len);
        assert_eq!(model.counts().depth == 0, len <= period || clean && len.next_multiple_of(period) <= 64);

        let once = once.try_map(|tile| owner.encrypt(tile)).unwrap();
        let repeated = owner.serve(&model.counts(), |server| once.repeat(server, len).unwrap());
        let got = first_lane(&owner.decrypt(&repeated.vectors()[(0, 0)]).unwrap(), valid);
        let want = first_lane(&whole.vectors()[(0, 0)], valid);
        assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-6));
    }

    #[test]
    fn property_row_order(shape in [1..7usize, 1..8usize], exact: bool) {
        let cycle = cycle(64, exact);
        let owner = Owner::new(64, exact);
        let mut sizes = shape;
        pad(&mut sizes);
        let values = integers(1, shape);
        let tile = Tile::new(sizes, Lanes::Same).unwrap();
        let direct = Matrix::encode(cycle, tile, values.view()).unwrap();
        let in_rows = |fill: f64| Slots::from_fn(cycle, |slot| {
            let value = values.as_slice().unwrap().get(slot).copied().unwrap_or(fill);
            [value, if exact { value } else { 0.0 }]
        });
        let same = |got: &Operand, want: &Slots| {
            let got = owner.decrypt(got).unwrap();
            got.values().as_flattened().iter().zip(want.values().as_flattened()).all(|(a, b)| (a - b).abs() < 1e-6)
        };

        let model = Model::new(cycle);
        let source = owner.encrypt(&in_rows(99.0)).unwrap();
        Matrix::from_row_order(&model, &in_rows(99.0), shape, tile).unwrap();
        let converted = owner.serve(&model.counts(), |server| Matrix::from_row_order(server, &source, shape, tile).unwrap());
        assert!(same(&converted.vectors()[(0, 0)], &direct.vectors()[(0, 0)]) && model.counts().depth == 1);

        let model = Model::new(cycle);
        let source = spoilt(cycle, &direct, tile.period());
        source.to_row_order(&model).unwrap();
        let source = source.try_map(|tile| owner.encrypt(tile)).unwrap();
        assert!(same(&owner.serve(&model.counts(), |server| source.to_row_order(server).unwrap()), &in_rows(0.0)));
    }

    #[test]
    fn property_chains_with_any_paired_axis(axes in vec((1..9usize, 1..4usize), 3..7), paired in 0..7usize, exact: bool) {
        let (lens, mut sizes): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        pad(&mut sizes);
        let paired = Some(paired).filter(|&axis| axis < lens.len());
        let schedules = vec![Schedule::BMM_I; lens.len() - 2];
        let in_slots = |log: u32| Some(cycle(1 << log, exact)).and_then(|cycle| Some((cycle, Chain::new(cycle, &sizes, paired, &schedules).ok()?)));
        let (cycle, chain) = (0..9).find_map(in_slots).unwrap();
        let values: Vec<_> = lens.windows(2).zip(1..).map(|(lens, seed)| integers(seed, [lens[0], lens[1]])).collect();
        let model = Model::new(cycle);
        let product = chain.multiply(&model, |at| Matrix::encode(cycle, chain.tiles()[at], values[at].view())).unwrap();
        assert_eq!(product.tile(), chain.result());
        assert_eq!(product.decode().unwrap(), values[1..].iter().fold(values[0].clone(), |left, right| times(&left, right)));
        let counts = model.counts();
        assert_eq!([counts.masks, counts.rotation_keys()], [0, chain.rotations(&vec![true; values.len()]).len()]);
    }
}
