//! A chain that is ready to run.
//!
//! The plan has checked that the result fits the modulus, however small its values are. So the
//! scales stay in the numbers here, and the engine is told that each is 1.

use cipherblas_rlwe::slots::{Ciphertext, Engine, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Homomorphic, Matrix, Operand, Tile};
use ndarray::Array2;

use super::links::Links;
use super::{BicyclicProduct, Tiling, check_memory};
use crate::family::slots::{Bundle, Ring, SlotMatrix};
use crate::family::{Public, Value, downcast};
use crate::method::{Method, Prepared, wiring};
use crate::schedule::Layout;
use crate::values::Values;
use crate::{Progress, Result};

#[derive(Debug)]
pub(super) struct PreparedChain {
    engine: Engine,
    tiling: Tiling,
    chain: Chain,
    links: Vec<Link>,
    negated: bool,
    /// For each tile of the result. One row or one column of them serves for all.
    bias: Option<Matrix<Plaintext>>,
    keys: usize,
    result: Layout,
}

#[derive(Debug)]
enum Link {
    Plain(Matrix<Operand>),
    Secret { input: usize, copy: usize, transposed: bool },
}

fn encode(
    engine: &Engine,
    tile: Tile,
    values: Array2<f64>,
    scale: Option<f64>,
) -> Result<Matrix<Plaintext>> {
    let scaled = values * scale.unwrap_or(1.0);
    Matrix::encode(Cycle::of(engine)?, tile, scaled.view())?
        .try_map(|slots| slots.encode(engine, 1.0))
}

impl PreparedChain {
    pub(super) fn new(step: &BicyclicProduct, plain: &Values) -> Result<Self> {
        let (problem, schedule) = (plain.plan.problem(), plain.plan.schedule());
        let (links, ring) = (Links::of(problem), Ring::of(&schedule.parameters)?);
        let (chain, engine) = (step.chain(&links, &ring)?, ring.engine()?);
        let link = |at: usize| {
            let (earlier, rest) = problem.affine.factors.split_at(links.runs[at].start);
            let (operand, transposed) = (rest[0].operand, rest[0].transposed);
            let Some(input) = problem.encrypted_operands().position(|of| of == operand) else {
                let (matrix, scale) = (links.matrix(at, plain), step.scales.get(at).copied());
                let encoded = encode(&engine, chain.tiles()[at], matrix, scale)?;
                return encoded.try_map(|tile| Ok(tile.clone().into())).map(Link::Plain);
            };
            let copy = earlier.iter().filter(|factor| factor.operand == operand).count();
            Ok(Link::Secret { input, copy, transposed })
        };
        let bias = wiring::bias(plain).map(|bias| {
            let len = |axis| Some(bias.shape()[axis]).filter(|&len| len > 1);
            let shape = [0, 1].map(|axis| len(axis).unwrap_or(chain.result().span()[axis]));
            let spread = bias.broadcast(shape).expect("only axes of length 1 grow").to_owned();
            encode(&engine, chain.result(), spread, step.result_scale())
        });
        Ok(Self {
            links: (0..links.runs.len()).map(link).collect::<Result<_>>()?,
            bias: bias.transpose()?,
            engine,
            tiling: step.tiling.clone(),
            chain,
            negated: problem.affine.negated,
            keys: schedule.keys.len(),
            result: schedule.result.clone(),
        })
    }

    /// The rows and columns of a link, which may differ from those planned.
    fn shape(&self, at: usize, values: &[Value]) -> [usize; 2] {
        match self.links[at] {
            Link::Plain(ref matrix) => matrix.shape(),
            Link::Secret { input, transposed, .. } => {
                let [rows, columns] = downcast::<SlotMatrix>(&values[input]).lines;
                if transposed { [columns, rows] } else { [rows, columns] }
            }
        }
    }

    fn factor(&self, at: usize, values: &[Value]) -> Result<Matrix<Operand>> {
        let (input, copy, transposed) = match self.links[at] {
            Link::Plain(ref matrix) => return Ok(matrix.clone()),
            Link::Secret { input, copy, transposed } => (input, copy, transposed),
        };
        let (input, tile): (&SlotMatrix, _) = (downcast(&values[input]), self.chain.tiles()[at]);
        let tiles = input.unscaled_copy(&self.engine, copy)?.into_iter().map(Into::into).collect();
        let (tile, slots) =
            (if transposed { tile.t() } else { tile }, self.engine.params().degree() / 2);
        let matrix = Matrix::from_vectors(input.lines, tile, slots, tiles)?;
        Ok(if transposed { matrix.t() } else { matrix })
    }

    fn finish(&self, product: &Ciphertext, (row, column): (usize, usize)) -> Result<Ciphertext> {
        let signed = if self.negated { product.negate() } else { product.clone() };
        let Some(bias) = self.bias.as_ref().map(Matrix::vectors) else { return Ok(signed) };
        signed.add_plain(&bias[(row % bias.nrows(), column % bias.ncols())])
    }
}

impl Prepared for PreparedChain {
    fn method(&self) -> Method {
        Method::Bicyclic
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let (engine, params) = (&self.engine, self.engine.params());
        let columns = (0..self.links.len()).map(|at| self.shape(at, values)[1]);
        let lens: Vec<_> = [self.shape(0, values)[0]].into_iter().chain(columns).collect();
        check_memory(self.tiling.bytes(&lens, params.degree(), params.top_level() + 1, self.keys))?;

        let evaluator = Homomorphic::new(engine, &Bundle::of(keys).evaluation)?;
        let evaluator = evaluator.without_rescaling().with_progress(progress);
        let product = self.chain.multiply(&evaluator, |at| self.factor(at, values))?;
        let (key, tiles) = ((engine, keys.fingerprint()), product.vectors());
        SlotMatrix::from_groups(key, (&self.result, false), product.shape(), progress, |_, row| {
            let finish = |column| self.finish(tiles[(row, column)].ciphertext()?, (row, column));
            (0..tiles.ncols()).map(finish).collect()
        })
    }
}
