//! A chain that is ready to run.
//!
//! The plan has checked that the result fits the modulus, however small its values are. So the
//! scales stay in the numbers here, and the engine is told that each is 1.

use cipherblas_rlwe::slots::Engine;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Homomorphic, Matrix, Operand};

use super::{BicyclicProduct, Tiling};
use crate::family::slots::{Bundle, Grid, Ring};
use crate::family::{Public, Value};
use crate::method::ending::Ending;
use crate::method::{Method, Prepared};
use crate::product::{Product, Source};
use crate::values::Values;
use crate::{Limits, Progress, Result};

#[derive(Debug)]
pub(super) struct PreparedChain {
    engine: Engine,
    tiling: Tiling,
    chain: Chain,
    links: Vec<Link>,
    keys: usize,
    limits: Limits,
    ending: Ending,
}

#[derive(Debug)]
enum Link {
    Plain(Matrix<Operand>),
    Secret(Source),
}

impl PreparedChain {
    pub(super) fn new(step: &BicyclicProduct, product: &Product, plain: &Values) -> Result<Self> {
        let (schedule, factors) = (plain.plan.schedule(), &product.factors);
        let ring = Ring::of(&schedule.parameters)?;
        let (chain, engine) = (step.chain(product, &ring)?, ring.engine()?);
        let link = |at: usize| {
            if let Some(source) = factors[at].source {
                return Ok(Link::Secret(source));
            }
            let (tile, matrix) = (chain.tiles()[at], factors[at].matrix(plain));
            let (grid, shape) = (
                Grid::of_tile(tile, step.scales.get(at).copied()),
                matrix.dim().into(),
            );
            let tiles =
                Vec::from_iter(grid.encode_unscaled(&engine, matrix.view(), Operand::from)?);
            Matrix::from_vectors(shape, tile, engine.params().degree() / 2, tiles).map(Link::Plain)
        };
        Ok(Self {
            links: (0..factors.len()).map(link).collect::<Result<_>>()?,
            ending: Ending::new(&engine, product, plain)?,
            engine,
            tiling: step.tiling.clone(),
            chain,
            keys: schedule.keys.len(),
            limits: product.interface.limits,
        })
    }

    fn factor(&self, at: usize, values: &[Value]) -> Result<Matrix<Operand>> {
        let source = match self.links[at] {
            Link::Plain(ref matrix) => return Ok(matrix.clone()),
            Link::Secret(source) => source,
        };
        let (input, tile, slots) = (
            source.matrix(values),
            self.chain.tiles()[at],
            self.engine.params().degree() / 2,
        );
        let tiles = input
            .unscaled(&self.engine, source.copy, 0..input.count(source.copy))?
            .into_iter()
            .map(Into::into)
            .collect();
        match source.transposed {
            true => {
                Matrix::from_vectors(input.lines, tile.t(), slots, tiles).map(|matrix| matrix.t())
            }
            false => Matrix::from_vectors(input.lines, tile, slots, tiles),
        }
    }
}

impl Prepared for PreparedChain {
    fn method(&self) -> Method {
        Method::Bicyclic
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let shape = |link: &Link| match link {
            Link::Plain(matrix) => matrix.shape(),
            Link::Secret(source) => source.shape(values),
        };
        let (params, columns) = (
            self.engine.params(),
            self.links.iter().map(|link| shape(link)[1]),
        );
        let lens: Vec<_> = [shape(&self.links[0])[0]]
            .into_iter()
            .chain(columns)
            .collect();
        self.limits.check_memory(self.tiling.bytes(
            &lens,
            params.degree(),
            params.top_level() + 1,
            self.keys,
        ))?;

        let evaluator = Homomorphic::new(&self.engine, &Bundle::of(keys).evaluation)?;
        let evaluator = evaluator.without_rescaling().with_progress(progress);
        let product = self
            .chain
            .multiply(&evaluator, |at| self.factor(at, values))?;
        let (shape, blocks) = (product.shape(), product.vectors().to_owned());
        let stored = self
            .ending
            .shrink(keys, (shape, [0; 2]), &blocks, Operand::ciphertext)?;
        self.ending.store(keys, shape, stored)
    }
}
