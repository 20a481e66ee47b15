//! Prepares the diagonals of a tiled map, and runs it on one group of vectors in each pass.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::product::Product;
use cipherblas_rlwe::slots::{Ciphertext, Plaintext};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Tiling};

use super::settings::{MOST_CACHED_BYTES, MapShape, Settings};
use crate::family::downcast;
use crate::family::slots::SlotMatrix;
use crate::operation::{Evaluation, Prepare, Run, Setup};
use crate::value::{Block, Live, Passes, Produced};

pub(super) struct CheckedMap {
    pub(super) product: Product,
    pub(super) settings: Settings,
}

impl Prepare for CheckedMap {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let Self { product, settings } = self;
        let engine = setup.engine();
        let params = engine.params();
        let shape = MapShape::of(product);
        let tiling = Tiling::new(engine.hypercube(), settings.tiling)?;
        let limb_bytes = shape.limb_bytes(&tiling, shape.used(settings.tiling[3]), params.degree());
        let mut options = settings.options();
        options.cached = settings.constant_limbs(params) as u64 * limb_bytes <= MOST_CACHED_BYTES;

        let offsets = shape.offsets.as_deref();
        let map = setup.cached_by(
            |plain| {
                LinearMap::tiled_within(
                    engine,
                    plain.matrix(&product.factors[1]).t(),
                    tiling,
                    offsets,
                    &options,
                )
            },
            LinearMap::store,
            |reader| LinearMap::restore(engine, shape.matrix, tiling, offsets, &options, reader),
        )?;
        let encode = |bias| settings.bias(engine, &shape, &bias);
        Ok(Box::new(PreparedMap {
            map,
            bias: setup.cached(|plain| plain.bias(product).map_or(Ok(Vec::new()), encode))?,
            vectors: tiling.vectors(),
        }))
    }
}

struct PreparedMap {
    map: LinearMap,
    /// For each group of vectors, or for all of them alike, what is added to each output tile.
    bias: Vec<Vec<Plaintext>>,
    /// The vectors in a group.
    vectors: usize,
}

impl PreparedMap {
    fn apply(&self, input: &SlotMatrix, group: usize, at: Evaluation) -> Result<Live> {
        let tiles = input.group(at.engine(), group)?;
        let products = self.map.apply_tiles(&tiles, &at.bundle().evaluation)?;
        let bias = self.bias.get(group).or(self.bias.first());
        let finish = |(column, product): (usize, Ciphertext)| {
            let sum = match bias {
                Some(bias) => product.add_plain(&bias[column])?,
                None => product,
            };
            Ok(Block {
                place: [group, column],
                ciphertexts: vec![sum.into()],
            })
        };
        parallel::try_map(products.into_iter().enumerate(), finish).map(Live::Blocks)
    }
}

impl Run for PreparedMap {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let input = args[0].stored().clone();
        let [rows, _] = downcast::<SlotMatrix>(&input).lines;
        Ok(Produced::Passes(Passes {
            count: rows.div_ceil(self.vectors),
            at_once: usize::MAX,
            make: Box::new(move |group| self.apply(downcast(&input), group, at)),
        }))
    }
}
