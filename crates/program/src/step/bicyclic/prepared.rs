//! A chain that is ready to run.
//!
//! The plan has checked that the result fits the modulus, however small its values are. So the
//! scales stay in the numbers here, and the engine is told that each is 1.

use cipherblas_base::{Progress, Result};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::product::{Product, Source};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::Engine;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Homomorphic, Matrix, Operand};

use super::settings::BicyclicProduct;
use super::tiling::Tiling;
use crate::family::slots::{Bundle, Grid, Ring};
use crate::family::{Public, Value};
use crate::method::Method;
use crate::step::factors::SourceCiphertexts;
use crate::step::operation::{Context, Prepared};
use crate::step::result_writer::ResultWriter;

#[derive(Debug)]
pub struct PreparedChain {
    engine: Engine,
    tiling: Tiling,
    chain: Chain,
    links: Vec<Link>,
    keys: usize,
    limits: Limits,
    result_writer: ResultWriter,
}

#[derive(Debug)]
enum Link {
    Plain(Matrix<Operand>),
    Secret(Source),
}

impl PreparedChain {
    pub fn new(
        step: &BicyclicProduct,
        product: &Product,
        context: Context,
        plain: &Values,
    ) -> Result<Self> {
        let factors = &product.factors;
        let ring = Ring::of(context.parameters)?;
        let chain = step.chain(product, &ring)?;
        let engine = ring.engine()?;
        let link = |at: usize| {
            if let Some(source) = factors[at].source {
                return Ok(Link::Secret(source));
            }
            let tile = chain.tiles()[at];
            let matrix = plain.matrix(&factors[at]);
            let grid = Grid::of_tile(tile, step.scales.get(at).copied());
            let shape = matrix.dim().into();
            let tiles =
                Vec::from_iter(grid.encode_unscaled(&engine, matrix.view(), Operand::from)?);
            Matrix::from_vectors(shape, tile, engine.params().degree() / 2, tiles).map(Link::Plain)
        };
        Ok(Self {
            links: (0..factors.len()).map(link).collect::<Result<_>>()?,
            result_writer: ResultWriter::new(&engine, product, context, plain)?,
            engine,
            tiling: step.tiling.clone(),
            chain,
            keys: context.keys.len(),
            limits: product.interface.limits,
        })
    }

    fn factor(&self, at: usize, values: &[Value]) -> Result<Matrix<Operand>> {
        let source = match self.links[at] {
            Link::Plain(ref matrix) => return Ok(matrix.clone()),
            Link::Secret(source) => source,
        };
        let input = source.matrix(values);
        let tile = self.chain.tiles()[at];
        let slots = self.engine.params().degree() / 2;
        let tiles = input
            .unscaled(&self.engine, source.copy, 0..input.count(source.copy))?
            .into_iter()
            .map(Into::into)
            .collect();
        if source.transposed {
            Matrix::from_vectors(input.lines, tile.t(), slots, tiles).map(|matrix| matrix.t())
        } else {
            Matrix::from_vectors(input.lines, tile, slots, tiles)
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
        let params = self.engine.params();
        let columns = self.links.iter().map(|link| shape(link)[1]);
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
        let shape = product.shape();
        let blocks = product.vectors().to_owned();
        let stored =
            self.result_writer
                .shrink(keys, (shape, [0; 2]), &blocks, Operand::ciphertext)?;
        self.result_writer.store(keys, shape, stored)
    }
}
