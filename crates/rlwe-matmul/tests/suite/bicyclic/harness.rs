use std::sync::Mutex;

use cipherblas_rlwe::ndarray::Array2;
use cipherblas_rlwe::slots::{Engine, Params, SecretKey};
use cipherblas_rlwe::{Entropy, Result};
use cipherblas_rlwe_matmul::bicyclic::{
    Algorithm, Counts, Cycle, Homomorphic, Lanes, Matrix, Model, Operand, Side, Slots, Tile,
};

pub fn integers(seed: u64, shape: [usize; 2]) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.i8(-4..=4).into())
}

/// The schoolbook product.
pub fn times(left: &Array2<f64>, right: &Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn((left.nrows(), right.ncols()), |(row, column)| {
        (0..left.ncols())
            .map(|inner| left[[row, inner]] * right[[inner, column]])
            .sum()
    })
}

pub fn cycle(slots: usize, exact: bool) -> Cycle {
    if exact {
        Cycle::bfv(slots)
    } else {
        Cycle::ckks(slots)
    }
    .unwrap()
}

/// `values` as one tile.
pub fn encode(cycle: Cycle, values: &Array2<f64>) -> Matrix<Slots> {
    let tile = Tile::new(values.dim().into(), Lanes::Same).unwrap();
    Matrix::encode(cycle, tile, values.view()).unwrap()
}

/// A copy of a matrix with junk in every slot from `valid` on.
pub fn spoilt(cycle: Cycle, matrix: &Matrix<Slots>, valid: usize) -> Matrix<Slots> {
    let mut rng = fastrand::Rng::with_seed(9);
    let mut spoil = |slots: &Slots| {
        Slots::from_fn(cycle, |slot| {
            if slot < valid {
                slots.values()[slot]
            } else {
                [0; 2].map(|_| rng.u8(10..).into())
            }
        })
    };
    let vectors = matrix.vectors().iter().map(&mut spoil).collect();
    Matrix::from_vectors(matrix.shape(), matrix.tile(), valid, vectors).unwrap()
}

pub fn first_lane(slots: &Slots, len: usize) -> Vec<f64> {
    slots.values()[..len].iter().map(|lanes| lanes[0]).collect()
}

#[track_caller]
pub fn assert_close(got: &Array2<f64>, want: &Array2<f64>) {
    assert_eq!(got.dim(), want.dim());
    assert!(
        got.iter()
            .zip(want)
            .all(|(got, want)| (got - want).abs() < 1e-4),
        "{got}\n{want}"
    );
}

/// A key in a toy ring.
pub struct Owner {
    pub engine: Engine,
    pub key: SecretKey,
    entropy: Mutex<Entropy>,
}

impl Owner {
    pub fn new(slots: usize, exact: bool) -> Self {
        let params = Params::insecure(2 * slots, &[50, 40, 40, 40], &[50]).unwrap();
        Self::with(if exact {
            Engine::bfv_unchecked(params, 65537)
        } else {
            Engine::ckks_unchecked(params, 2f64.powi(40))
        })
    }

    pub fn with(engine: Result<Engine>) -> Self {
        let engine = engine.unwrap();
        let mut entropy = Entropy::insecure_from_seed(1);
        Self {
            key: SecretKey::generate(&engine, &mut entropy),
            engine,
            entropy: entropy.into(),
        }
    }

    pub fn entropy(&self) -> Entropy {
        self.entropy.lock().unwrap().split()
    }

    pub fn encrypt(&self, slots: &Slots) -> Result<Operand> {
        let plain = slots.encode(&self.engine, self.engine.scale())?;
        self.key
            .encrypt(&plain, &mut self.entropy())
            .map(Operand::from)
    }

    pub fn decrypt(&self, operand: &Operand) -> Result<Slots> {
        Slots::decode(&self.key.decrypt_unchecked(operand.ciphertext()?)?)
    }

    pub fn open(&self, matrix: &Matrix<Operand>) -> Array2<f64> {
        matrix
            .try_map(|tile| self.decrypt(tile))
            .unwrap()
            .decode()
            .unwrap()
    }

    /// Runs `work` with only the keys of `counts`, and checks that it switches as often.
    pub fn serve<T>(&self, counts: &Counts, work: impl FnOnce(&Homomorphic) -> T) -> T {
        let list = counts.keys(self.engine.hypercube());
        let keys = self
            .key
            .evaluation_keys(&list, &mut self.entropy())
            .unwrap();
        let result = work(&Homomorphic::new(&self.engine, &keys).unwrap());
        assert_eq!(keys.switches(), counts.rotations + counts.relinearisations);
        result
    }
}

fn factors(algorithm: &impl Algorithm) -> ([Vec<Slots>; 2], Array2<f64>) {
    let [n, m, p] = algorithm.shape();
    let (left, right) = (integers(1, [n, m]), integers(2, [m, p]));
    let encoded = [(Side::Left, &left), (Side::Right, &right)]
        .map(|(side, values)| algorithm.encode(side, values.view()).unwrap());
    (encoded, times(&left, &right))
}

/// Checks a product on the model, and returns its counts.
pub fn check_plain(algorithm: &impl Algorithm) -> Counts {
    let ([left, right], want) = factors(algorithm);
    let model = Model::new(algorithm.cycle());
    let product = algorithm.multiply(&model, &left, &right).unwrap();
    assert_eq!(algorithm.decode(&product).unwrap(), want);
    assert_eq!(algorithm.counts().unwrap(), model.counts());
    model.counts()
}

/// Checks a product on the model, and then under encryption.
pub fn check(algorithm: &impl Algorithm, exact: bool) {
    let counts = check_plain(algorithm);
    let owner = Owner::new(algorithm.cycle().slots(), exact);
    let (factors, want) = factors(algorithm);
    let [left, right] = factors.map(|side| {
        side.iter()
            .map(|slots| owner.encrypt(slots).unwrap())
            .collect::<Vec<_>>()
    });
    let product = owner.serve(&counts, |server| {
        algorithm.multiply(server, &left, &right).unwrap()
    });
    if !exact {
        assert!(
            product
                .iter()
                .all(|tile| tile.ciphertext().unwrap().level() == 3 - counts.depth)
        );
    }
    let product: Vec<_> = product
        .iter()
        .map(|tile| owner.decrypt(tile).unwrap())
        .collect();
    assert_close(&algorithm.decode(&product).unwrap(), &want);
}
