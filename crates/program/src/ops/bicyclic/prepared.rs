//! Prepares the plain factors of a chain, and runs it.

use cipherblas_base::Result;
use cipherblas_formula::limits::Limits;
use cipherblas_formula::product::{Product, Use};
use cipherblas_ir::Layout;
use cipherblas_rlwe::slots::Engine;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Matrix, Operand};

use super::settings::Settings;
use super::tiling::Tiling;
use crate::family::Value;
use crate::family::slots::Grid;
use crate::operation::{Evaluation, Prepare, Run, Setup};
use crate::ops::bias::Bias;
use crate::ops::factors::UsedCiphertexts;
use crate::ops::product;
use crate::value::{Live, Produced};

pub(super) struct CheckedChain {
    pub(super) product: Product,
    pub(super) settings: Settings,
    pub(super) chain: Chain,
    /// That of the result.
    pub(super) layout: Layout,
}

impl Prepare for CheckedChain {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let engine = setup.engine();
        let factors = &self.product.factors;
        let factor = |at: usize| {
            if let Some(source) = factors[at].source {
                return Ok(Factor::Secret(source));
            }
            let tile = self.chain.tiles()[at];
            let grid = Grid::of_tile(tile, self.settings.scales.get(at).copied());
            let tiles = setup.cached(|plain| {
                grid.encode_unscaled(engine, plain.matrix(&factors[at]).view(), Operand::from)
            })?;
            let shape = [self.product.lens[at], self.product.lens[at + 1]];
            let slots = engine.params().degree() / 2;
            Matrix::from_vectors(shape, tile, slots, Vec::from_iter(tiles)).map(Factor::Plain)
        };
        Ok(Box::new(PreparedChain {
            factors: (0..factors.len()).map(factor).collect::<Result<_>>()?,
            bias: Bias::new(&self.product, &self.layout, false, setup)?,
            tiling: self.settings.tiling.clone(),
            chain: self.chain.clone(),
            key_bytes: setup.key_bytes,
            limits: setup.source.limits,
        }))
    }
}

struct PreparedChain {
    tiling: Tiling,
    chain: Chain,
    factors: Vec<Factor>,
    bias: Bias,
    key_bytes: u64,
    limits: Limits,
}

enum Factor {
    Plain(Matrix<Operand>),
    Secret(Use),
}

impl PreparedChain {
    fn factor(&self, at: usize, engine: &Engine, inputs: &[Value]) -> Result<Matrix<Operand>> {
        let source = match self.factors[at] {
            Factor::Plain(ref matrix) => return Ok(matrix.clone()),
            Factor::Secret(source) => source,
        };
        let input = source.matrix(inputs);
        let tile = self.chain.tiles()[at];
        let slots = engine.params().degree() / 2;
        let tiles = input.unscaled(engine, source.copy, 0..input.count(source.copy))?;
        let tiles = tiles.into_iter().map(Into::into).collect();
        if source.transposed {
            Matrix::from_vectors(input.lines, tile.t(), slots, tiles).map(|matrix| matrix.t())
        } else {
            Matrix::from_vectors(input.lines, tile, slots, tiles)
        }
    }
}

impl Run for PreparedChain {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let inputs = product::inputs(&args);
        let shape = |factor: &Factor| match factor {
            Factor::Plain(matrix) => matrix.shape(),
            Factor::Secret(source) => source.shape(&inputs),
        };
        // The inputs may be larger than planned.
        let mut lens = vec![shape(&self.factors[0])[0]];
        lens.extend(self.factors.iter().map(|factor| shape(factor)[1]));
        let params = at.engine().params();
        let bytes = self
            .tiling
            .bytes(&lens, params.degree(), params.top_level() + 1, 0);
        self.limits
            .check_memory(bytes.saturating_add(self.key_bytes))?;

        let factor = |index| self.factor(index, at.engine(), &inputs);
        let blocks = self
            .chain
            .multiply(&at.evaluator()?, factor)?
            .vectors()
            .to_owned();
        Ok(self.bias.added(0, blocks)?.into())
    }
}
