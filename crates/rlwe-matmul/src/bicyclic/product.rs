use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Ciphertext, EncryptionKey, Engine, EvaluationKeys, KeyList};
use ndarray::ArrayView2;

use super::{Chain, Cycle, Homomorphic, Matrix, Operand, Schedule, pad, slots};
use crate::arrangement::Arrangement;
use crate::{SlotMatrix, grid};

/// The longest sides of a tile that are tried.
const SIDES: [usize; 13] = [1, 2, 4, 6, 8, 12, 16, 24, 32, 44, 64, 90, 126];

/// A product of two ciphertexts in a long sum takes about this share of a key switch.
const PRODUCT_WORK: f64 = 0.1;

/// A product of two or more encrypted matrices of fixed shapes. It chooses its own tiles and schedules.
#[derive(Clone, Debug)]
pub struct Product {
    engine: Engine,
    lens: Vec<usize>,
    chain: Chain,
}

impl Product {
    /// For matrices of `lens[0]`×`lens[1]`, `lens[1]`×`lens[2]` and so on. Each after the first takes one level.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for fewer than three lengths or an empty matrix, and under BFV for a plaintext modulus that is
    /// not 1 modulo 2N.
    pub fn new(engine: &Engine, lens: &[usize]) -> Result<Self> {
        if lens.len() < 3 {
            return Err(Error::Invalid(
                "a product of k matrices has k + 1 lengths, and k is at least 2".into(),
            ));
        }
        lens.windows(2).try_for_each(grid::check_dimensions)?;
        let cycle = Cycle::of(engine)?;
        let chains = SIDES
            .into_iter()
            .flat_map(|side| (0..=4).filter_map(move |giants| chain(cycle, lens, side, giants)));
        let chain = chains.min_by(|one, other| work(one, lens).total_cmp(&work(other, lens)));
        let chain = chain.ok_or_else(|| {
            Error::Limit("this chain is too long for the ring's slots; multiply it in parts".into())
        })?;
        Ok(Self {
            engine: engine.clone(),
            lens: lens.into(),
            chain,
        })
    }

    /// The keys that [`multiply`](Self::multiply) needs.
    pub fn keys(&self) -> KeyList {
        let rotations = self.chain.rotations(&vec![true; self.lens.len() - 1]);
        let cube = self.engine.hypercube();
        KeyList::new(
            rotations
                .into_iter()
                .map(|steps| cube.shift(steps as isize)),
        )
        .with_relinearisation()
    }

    /// The arrangement of this `factor`, if it has this shape.
    fn arrangement(&self, factor: usize, shape: [usize; 2]) -> Result<Arrangement> {
        let tile = self.chain.tiles().get(factor);
        let tile = tile.ok_or_else(|| {
            Error::Invalid(format!("there is no factor {factor}; they count from 0"))
        })?;
        let needed = &self.lens[factor..factor + 2];
        if shape != needed {
            return Err(Error::Invalid(format!(
                "shape mismatch: factor {factor} is {needed:?}, not {shape:?}"
            )));
        }
        Ok(Arrangement::Bicyclic {
            span: tile.size(),
            valid: self.engine.params().degree() / 2,
        })
    }

    /// Encrypts the `factor` with this number, counting from 0, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] for a value past the engine's limit, and [`Error::Invalid`] for another shape.
    pub fn encrypt(
        &self,
        key: &dyn EncryptionKey,
        factor: usize,
        values: ArrayView2<f64>,
    ) -> Result<SlotMatrix> {
        SlotMatrix::encrypt(
            &self.engine,
            key,
            self.arrangement(factor, values.dim().into())?,
            values,
        )
    }

    /// The product of all `factors`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if it could overflow or drown in noise. [`Error::Mismatch`] for a missing key, or for a factor
    /// that was not encrypted for its place in this product.
    pub fn multiply(&self, factors: &[&SlotMatrix], keys: &EvaluationKeys) -> Result<SlotMatrix> {
        let count = self.lens.len() - 1;
        if factors.len() != count {
            return Err(Error::Invalid(format!(
                "this product has {count} factors, not {}",
                factors.len()
            )));
        }
        let matrix = |index: usize| {
            let factor = factors[index];
            if factor.arrangement != self.arrangement(index, factor.shape)? {
                return Err(Error::Mismatch(format!(
                    "mixed layouts: factor {index} was not encrypted for this place in this product; a chain is one `Product` with all its lengths"
                )));
            }
            let operand = |tile: &Ciphertext| {
                Operand::from(tile.clone().restated(slots::layout(), tile.bound()))
            };
            let vectors = factor.tiles.iter().map(operand).collect();
            Matrix::from_vectors(
                factor.shape,
                self.chain.tiles()[index],
                self.engine.params().degree() / 2,
                vectors,
            )
        };
        let product = self
            .chain
            .multiply(&Homomorphic::new(&self.engine, keys)?, matrix)?;
        let arrangement = Arrangement::Bicyclic {
            span: product.tile().size(),
            valid: product.valid(),
        };
        let tile = |vector: &Operand| {
            let tile = vector.ciphertext()?;
            Ok(tile.clone().restated(arrangement.layout(), tile.bound()))
        };
        SlotMatrix::new(
            product.shape(),
            arrangement,
            product.vectors().iter().map(tile).collect::<Result<_>>()?,
        )
    }
}

/// The chain whose tiles have about this `side`, if it fits the cycle. Each product takes this many `giants` on each
/// side where that divides its inner size. With 0, each is one product and a fold.
fn chain(cycle: Cycle, lens: &[usize], side: usize, giants: usize) -> Option<Chain> {
    let mut sizes = Vec::from_iter(lens.iter().map(|&len| len.div_ceil(len.div_ceil(side))));
    let unit = (giants * giants).max(1);
    sizes[1] = sizes[1].next_multiple_of(unit);
    pad(&mut sizes);
    let schedule = |&inner: &usize| match giants {
        0 => Schedule::bmm_ii(inner),
        _ if inner.is_multiple_of(unit) => Schedule::new(1, [giants; 2]),
        _ => Schedule::BMM_I,
    };
    let schedules = Vec::from_iter(sizes[1..sizes.len() - 1].iter().map(schedule));
    Chain::new(cycle, &sizes, None, &schedules).ok()
}

/// The work of a chain, in key switches.
fn work(chain: &Chain, lens: &[usize]) -> f64 {
    let rows = lens[0].div_ceil(chain.tiles()[0].size()[0]) as f64;
    let of_product = |(index, right): (usize, &super::Tile)| {
        let [inner, columns] = grid::counts([lens[index + 1], lens[index + 2]], right.size())
            .map(|count| count as f64);
        let shifts = chain.shifts(index);
        let [left_turns, right_turns] = [0, 1].map(|side| shifts.of_factor(side).len() as f64);
        let late = 2.0 * shifts.of_products().count() as f64;
        let products = PRODUCT_WORK * inner * left_turns.max(right_turns);
        inner * (rows * left_turns + columns * right_turns) + rows * columns * (late + products)
    };
    chain.tiles()[1..].iter().enumerate().map(of_product).sum()
}
