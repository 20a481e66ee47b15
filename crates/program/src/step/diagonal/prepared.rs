//! A tiled map that is ready to run.

use super::settings::DiagonalProduct;
use super::settings::MOST_CACHED_BYTES;
use super::settings::MapShape;
use crate::family::slots::Ring;
use crate::step::operation::Context;
use cipherblas_base::parallel;
use cipherblas_base::{Progress, Result};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::{Ciphertext, Engine, Plaintext};
use cipherblas_rlwe_matmul::diagonal::LinearMap;
use cipherblas_rlwe_matmul::diagonal::Tiling;

use crate::family::slots::{Bundle, SlotMatrix};
use crate::family::{Public, Value, downcast};
use crate::layout::Layout;
use crate::method::Method;
use crate::step::operation::Prepared;
use crate::step::sanitiser::Sanitiser;

#[derive(Debug)]
pub(crate) struct PreparedProduct {
    engine: Engine,
    map: LinearMap,
    bias: Vec<Vec<Plaintext>>,
    sanitiser: Sanitiser,
    result: Layout,
    outputs: usize,
}

impl PreparedProduct {
    pub(super) fn new(
        step: &DiagonalProduct,
        product: &Product,
        context: Context,
        plain: &Values,
    ) -> Result<Self> {
        let shape = MapShape::of(product);
        let engine = Ring::of(context.parameters)?.engine()?;
        let tiling = Tiling::new(engine.hypercube(), step.tiling)?;
        let params = engine.params();
        let mut options = step.options();
        options.cached = step.constant_limbs(params) as u64
            * shape.limb_bytes(&tiling, shape.used(step.tiling[3]), params.degree())
            <= MOST_CACHED_BYTES;

        let factor = plain.matrix(&product.factors[1]);
        let map = LinearMap::tiled_within(
            &engine,
            factor.t(),
            tiling,
            shape.offsets.as_deref(),
            &options,
        )?;
        let bias = plain
            .bias(product)
            .map_or(Ok(Vec::new()), |bias| step.bias(&engine, &shape, &bias))?;
        let result = context.result.clone();
        let outputs = shape.matrix.0;
        let sanitiser = Sanitiser::new(&engine, context)?;
        Ok(Self {
            engine,
            map,
            bias,
            sanitiser,
            result,
            outputs,
        })
    }
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        Method::Diagonal
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let input: &SlotMatrix = downcast(&values[0]);
        let bundle = Bundle::of(keys);
        let key = (&self.engine, keys.fingerprint());
        let lines = [input.lines[0], self.outputs];
        SlotMatrix::from_groups(key, &self.result, lines, progress, |group| {
            let products = self
                .map
                .apply_tiles(&input.group(&self.engine, group)?, &bundle.evaluation)?;
            let bias = self.bias.get(group).or(self.bias.first());
            let finish = |(at, product): (usize, Ciphertext)| {
                let sum = match bias {
                    Some(bias) => product.add_plain(&bias[at])?,
                    None => product,
                };
                self.sanitiser
                    .sanitise(keys, (lines, [group, at]), vec![sum])
            };
            let tiles = parallel::try_map(products.into_iter().enumerate(), finish)?;
            Ok(tiles.into_iter().flatten().collect())
        })
    }
}
