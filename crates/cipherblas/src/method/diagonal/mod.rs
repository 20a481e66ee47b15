//! A tiled Halevi–Shoup map as a step, with its bias and the shrinking of its result.

mod cost;
mod draft;
mod search;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::{Ciphertext, Engine, Params, Plaintext};
use cipherblas_rlwe_matmul::diagonal::{
    self, Estimate, Hoisting, KeyStrategy, LinearMap, Options, Split, Tiling,
};
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Method, Prepared, ProductStep, Step, overflow};
use crate::family::slots::{Bundle, Ring, SlotMatrix, Veil};
use crate::family::{Public, Value, downcast};
use crate::planner::{Candidate, Wish};
use crate::product::Product;
use crate::schedule::{Key, Layout, Packing, Parameters, Schedule};
use crate::values::Values;
use crate::{Progress, Result};

/// Constants are kept transformed up to this size, and as coefficients up to the next.
const MOST_CACHED_BYTES: u64 = 1 << 30;
const MOST_CONSTANT_BYTES: u64 = 1 << 32;
/// The failure probability is a union bound over this many keys in this large a ring.
const MOST_KEYS: usize = 1024;
/// Minimal keys reach each rotation from the one before, and listing those takes quadratic time.
const MOST_IN_A_ROW: u64 = 1024;
const LARGEST_DEGREE: usize = 16384;
/// The longest chain of primes.
const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DiagonalProduct {
    tiling: [usize; 5],
    rotations: Rotations,
    double_hoisting: bool,
    /// Of the input and of the weights. Both are 1 in an exact plan.
    scales: [f64; 2],
    kept_bits: [u32; 2],
}

/// The key strategy, with the number of baby steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Rotations {
    Full,
    Bsgs(usize),
    Minimal(usize),
}

/// The plain factor as a map from the encrypted vectors to those of the result.
struct Shape {
    vectors: usize,
    /// Outputs and inputs.
    matrix: (usize, usize),
    /// The input less the output of each entry that may be other than zero, if the plan says.
    offsets: Option<Vec<i64>>,
}

impl Shape {
    fn of(product: &Product) -> Self {
        let offsets = product.factors[1].diagonals.as_ref();
        Self {
            vectors: product.lens[0],
            matrix: (product.lens[2], product.inner()),
            offsets: offsets.map(|offsets| offsets.iter().map(|offset| -offset).collect()),
        }
    }

    /// How many of `diagonals` cyclic diagonals may be used.
    fn used(&self, diagonals: usize) -> usize {
        let Some(offsets) = &self.offsets else {
            return diagonals;
        };
        let mut used: Vec<i64> = offsets
            .iter()
            .map(|offset| offset.rem_euclid(diagonals as i64))
            .collect();
        used.sort_unstable();
        used.dedup();
        used.len()
    }

    /// The size of one limb of all constants, when `used` diagonals of each tile have one.
    fn limb_bytes(&self, tiling: &Tiling, used: usize, degree: usize) -> u64 {
        let [outputs, inputs] = tiling.tiles(self.matrix);
        limits::entries(&[outputs, inputs, used.max(1), degree, size_of::<f64>()])
    }
}

impl DiagonalProduct {
    fn hoisting(&self) -> Hoisting {
        if self.double_hoisting {
            Hoisting::Double
        } else {
            Hoisting::Single
        }
    }

    /// The primes modulo which each diagonal is kept.
    fn constant_limbs(&self, params: &Params) -> usize {
        params.chain().len() + usize::from(self.double_hoisting) * params.special().len()
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.split, options.keys) = match self.rotations {
            Rotations::Full => (Split::Flat, KeyStrategy::Full),
            Rotations::Bsgs(babies) => (Split::Babies(babies), KeyStrategy::Bsgs),
            Rotations::Minimal(babies) => (Split::Babies(babies), KeyStrategy::Minimal),
        };
        (options.hoisting, options.scale) = (self.hoisting(), Some(self.scales[1]));
        options
    }

    fn tiled(&self, shape: &Shape, ring: &Ring) -> Result<(Tiling, diagonal::Schedule)> {
        let tiling = Tiling::new(ring.cube, self.tiling)?;
        if let Rotations::Minimal(babies) = self.rotations {
            let longest = babies.max(self.tiling[3] / babies.max(1)) as u64;
            limits::check("the number of rotations in a row", longest, MOST_IN_A_ROW)?;
        }
        Ok((
            tiling,
            tiling.schedule(shape.matrix, shape.offsets.as_deref(), &self.options())?,
        ))
    }

    /// `None` if nothing can be promised.
    fn error_bound(
        &self,
        product: &Product,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
    ) -> Option<f64> {
        match (plain_modulus, product.tolerance) {
            (None, Some(_)) => estimate.real_bound(self.scales, self.kept_bits),
            (Some(prime), None) => {
                (self.scales == [1.0; 2] && estimate.is_exact(prime, self.kept_bits)).then_some(0.0)
            }
            _ => None,
        }
    }

    /// Of the input and of the result.
    fn layouts(&self, product: &Product) -> [Layout; 2] {
        let [input, weights] = self.scales;
        [(input, None), (input * weights, Some(self.kept_bits))].map(|(scale, kept_bits)| {
            Layout::Slots {
                packing: Packing::Rows,
                tiling: self.tiling,
                scale: product.tolerance.map(|_| scale),
                kept_bits,
            }
        })
    }

    /// For each group of vectors, or for all of them alike, what is added to each output tile.
    fn bias(
        &self,
        engine: &Engine,
        shape: &Shape,
        bias: &Array2<f64>,
    ) -> Result<Vec<Vec<Plaintext>>> {
        let tiling = Tiling::new(engine.hypercube(), self.tiling)?;
        let vectors = if bias.nrows() == 1 {
            tiling.vectors()
        } else {
            bias.nrows()
        };
        let lines = bias
            .broadcast((vectors, shape.matrix.0))
            .expect("the bias was checked to broadcast");
        let encode = |tile: ArrayView2<f64>| {
            tiling.encode_outputs(engine, tile, self.scales[0] * self.scales[1])
        };
        let groups = lines.axis_chunks_iter(Axis(0), tiling.vectors());
        groups
            .map(|group| {
                group
                    .axis_chunks_iter(Axis(1), tiling.outputs())
                    .map(encode)
                    .collect()
            })
            .collect()
    }
}

impl ProductStep for DiagonalProduct {
    fn computes(product: &Product) -> bool {
        product.is_mixed_pair()
    }

    fn propose(product: &Product, wish: &Wish) -> Vec<Candidate> {
        search::propose(product, wish)
    }

    fn into_step(self) -> Step {
        Step::Diagonal(self)
    }

    fn algorithm(&self) -> Method {
        Method::Diagonal
    }

    fn product_summary(&self) -> &'static str {
        "rotations of each encrypted row meet the diagonals of the plain matrix"
    }

    fn product_memory(&self, product: &Product, schedule: &Schedule) -> Result<u64> {
        let ring = Ring::of(&schedule.parameters)?;
        let shape = Shape::of(product);
        let (tiling, rotations) = self.tiled(&shape, &ring)?;
        let constants = (ring.params.degree(), self.constant_limbs(&ring.params));
        let used = shape.used(self.tiling[3]);
        Ok(cost::bytes(
            constants,
            &shape,
            &tiling,
            used,
            rotations.steps(),
            schedule.keys.len(),
        ))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        let (_, schedule) = self.tiled(&Shape::of(product), &Ring::of(parameters)?)?;
        Ok(schedule
            .automorphisms()
            .map(|map| Key::Automorphism(map.exponent()))
            .collect())
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let (ring, shape) = (Ring::of(parameters)?, Shape::of(product));
        let params = &ring.params;
        limits::check(
            "the ring degree",
            params.degree() as u64,
            LARGEST_DEGREE as u64,
        )?;
        limits::check(
            "the number of primes",
            (params.chain().len() + params.special().len()) as u64,
            MOST_LIMBS as u64 + 1,
        )?;
        let (tiling, schedule) = self.tiled(&shape, &ring)?;
        let constants = shape.limb_bytes(&tiling, shape.used(self.tiling[3]), params.degree());
        limits::check(
            "the size in bytes of the prepared weights",
            constants,
            MOST_CONSTANT_BYTES,
        )?;
        let keys = schedule
            .automorphisms()
            .collect::<std::collections::BTreeSet<_>>()
            .len();
        limits::check(
            "the number of keys",
            keys as u64,
            if params.special().is_empty() {
                0
            } else {
                MOST_KEYS as u64
            },
        )?;

        // A key has two polynomials modulo QP for each prime of Q.
        let limbs = params.chain().len();
        let expanded = limits::entries(&[keys, 2 * limbs, limbs + 1, params.degree(), 8]);
        product
            .interface
            .limits
            .check_memory(constants + expanded)?;

        let model = ring.model(product.interface.hide_plain);
        let estimate = Estimate::new(
            model,
            &product.pair_bounds(),
            &tiling,
            schedule.steps(),
            self.hoisting(),
        );
        let is_real = ring.plain_modulus.is_none() && product.tolerance.is_some();
        let values_fit = is_real && estimate.values_fit(self.scales);
        let scale = self.scales[0] * self.scales[1];
        let wrapped = || overflow::bound_of_any_value(&ring, scale, values_fit);
        let bound = self
            .error_bound(product, &estimate, ring.plain_modulus)
            .map_or_else(wrapped, Ok)?;
        Ok((self.layouts(product).into(), bound))
    }

    fn prepare_product(&self, product: &Product, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        let schedule = plain.plan.schedule();
        let (shape, engine) = (
            Shape::of(product),
            Ring::of(&schedule.parameters)?.engine()?,
        );
        let (tiling, params, mut options) = (
            Tiling::new(engine.hypercube(), self.tiling)?,
            engine.params(),
            self.options(),
        );
        options.cached = self.constant_limbs(params) as u64
            * shape.limb_bytes(&tiling, shape.used(self.tiling[3]), params.degree())
            <= MOST_CACHED_BYTES;

        let factor = product.factors[1].matrix(plain);
        let map = LinearMap::tiled_within(
            &engine,
            factor.t(),
            tiling,
            shape.offsets.as_deref(),
            &options,
        )?;
        let bias = product
            .bias(plain)
            .map_or(Ok(Vec::new()), |bias| self.bias(&engine, &shape, &bias))?;
        let (result, outputs) = (schedule.result.clone(), shape.matrix.0);
        let veil = Veil::new(&engine, &plain.plan)?;
        Ok(Box::new(PreparedProduct {
            engine,
            map,
            bias,
            veil,
            result,
            outputs,
        }))
    }
}

impl fmt::Display for DiagonalProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [vectors, lanes, run, diagonals, runs] = self.tiling;
        write!(
            f,
            "{}x{} tiles (vectors {vectors}, diagonals {diagonals}), ",
            lanes * run,
            diagonals * runs
        )?;
        match self.rotations {
            Rotations::Full => write!(f, "a key for each rotation")?,
            Rotations::Bsgs(babies) => write!(f, "{babies} baby steps")?,
            Rotations::Minimal(babies) => write!(f, "{babies} baby steps with minimal keys")?,
        }
        let [mask_bits, body_bits] = self.kept_bits;
        let hoisting = if self.double_hoisting {
            ", double hoisting"
        } else {
            ""
        };
        write!(f, "{hoisting}, keeping {mask_bits} + {body_bits} bits")
    }
}

#[derive(Debug)]
struct PreparedProduct {
    engine: Engine,
    map: LinearMap,
    bias: Vec<Vec<Plaintext>>,
    veil: Veil,
    result: Layout,
    outputs: usize,
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        Method::Diagonal
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let input: &SlotMatrix = downcast(&values[0]);
        let bundle = Bundle::of(keys);
        let (key, lines) = (
            (&self.engine, keys.fingerprint()),
            [input.lines[0], self.outputs],
        );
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
                self.veil.cover(keys, (lines, [group, at]), vec![sum])
            };
            let tiles: Result<Vec<_>> = products.into_par_iter().enumerate().map(finish).collect();
            Ok(tiles?.into_iter().flatten().collect())
        })
    }
}
