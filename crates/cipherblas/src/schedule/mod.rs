//! The answer that a plan gives: parameters, keys, layouts and steps. These fix every byte that
//! crosses the wire, so their serialised form is part of the file format. Files store a variant
//! by its position, so new ones go at the end.

mod span;
mod spread;

use std::collections::BTreeSet;

use ndarray::{ArrayBase, Ix2, RawData};
use serde::{Deserialize, Serialize};
#[cfg(feature = "rlwe")]
pub(crate) use span::Span;
pub(crate) use span::TensorCopy;
pub(crate) use spread::Spread;

use crate::family::{Family, Placed};
use crate::interface::Interface;
use crate::method::Step;
use crate::problem::Problem;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub(crate) parameters: Parameters,
    /// What the public bundle holds.
    pub(crate) keys: Vec<Key>,
    /// The first values that steps can read.
    pub(crate) inputs: Vec<Input>,
    /// Each step appends one value, and the last value is the result.
    pub(crate) steps: Vec<Step>,
    pub(crate) result: Layout,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Parameters {
    /// RLWE with the modulus 2^`log_q`.
    PowerOfTwo {
        degree: usize,
        log_q: u32,
    },
    Additive(AdditiveScheme),
    /// RLWE modulo a product of primes: BFV if it has a plaintext modulus, and otherwise CKKS.
    Primes {
        degree: usize,
        chain: Vec<u64>,
        special: Vec<u64>,
        plain_modulus: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AdditiveScheme {
    Ristretto,
    P256,
    Paillier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Key {
    Encryption,
    /// X → X^t for this t.
    Automorphism(usize),
    Relinearisation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) operand: usize,
    pub(crate) layout: Layout,
}

/// How a matrix lies in ciphertexts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Layout {
    /// The coefficients of a ciphertext hold up to N values of one line.
    Coefficients {
        packing: Packing,
        scale: Scale,
        /// Top bits stored of each coefficient of a mask, and of a body.
        kept_bits: [u32; 2],
        /// The blocks of N values that share a mask: 1, or all that may in the shared-a format.
        sharing: usize,
    },
    /// Each line is a run of an additive scheme's ciphertexts.
    Entries {
        packing: Packing,
        /// `None` for exact integers.
        fraction_bits: Option<i32>,
        /// The largest magnitude of the encrypted integers, and of any computed from them.
        bound: u64,
        capacity: u64,
    },
    /// The slots of a ciphertext hold a part of each of several lines.
    Slots {
        packing: Packing,
        tiling: [usize; 5],
        /// `None` for exact integers.
        scale: Option<f64>,
        /// Top bits stored of a result's masks and bodies. `None` for an input.
        kept_bits: Option<[u32; 2]>,
    },
    /// The slots of a ciphertext hold one or two tiles, under bicyclic encoding.
    Tiles {
        /// An operand is encrypted once for each factor that it is.
        copies: Vec<TileCopy>,
        /// As for `Slots`.
        kept_bits: Option<[u32; 2]>,
    },
    /// The coefficients of a ciphertext modulo primes hold a block.
    Powers {
        /// As for `Tiles`, but one copy may serve for two factors.
        copies: Vec<PowerCopy>,
        /// Whether values are rounded to integers when they are decrypted.
        exact: bool,
        /// As for `Slots`.
        kept_bits: Option<[u32; 2]>,
    },
    /// Each axis has a field in the slots' numbers.
    Tensor {
        /// An operand is encrypted once for each layout that the formula needs it in.
        copies: Vec<TensorCopy>,
        exact: bool,
        /// As for `Slots`.
        kept_bits: Option<[u32; 2]>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PowerCopy {
    pub(crate) spread: Spread,
    pub(crate) scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TileCopy {
    pub(crate) size: [usize; 2],
    /// The number of the lanes' use.
    pub(crate) lanes: usize,
    /// `None` for exact integers.
    pub(crate) scale: Option<f64>,
}

/// Which lines of a matrix its ciphertexts hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Packing {
    Columns,
    Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scale {
    Real(f64),
    Integer { bits: u32 },
}

impl Packing {
    /// The number of lines in a matrix of this shape, and their length.
    pub(crate) fn lines(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        if self == Self::Rows {
            [rows, columns]
        } else {
            [columns, rows]
        }
    }

    /// Transposes `matrix` if its lines are columns. Doing it again undoes it.
    pub(crate) fn lines_as_rows<S: RawData>(self, matrix: ArrayBase<S, Ix2>) -> ArrayBase<S, Ix2> {
        if self == Self::Rows {
            matrix
        } else {
            matrix.reversed_axes()
        }
    }
}

impl Layout {
    pub(crate) fn packing(&self) -> Packing {
        match *self {
            Self::Coefficients { packing, .. }
            | Self::Entries { packing, .. }
            | Self::Slots { packing, .. } => packing,
            Self::Tiles { .. } | Self::Powers { .. } | Self::Tensor { .. } => Packing::Rows,
        }
    }

    /// Whether it holds just the declared number of rows.
    pub(crate) fn fixes_rows(&self) -> bool {
        matches!(self, Self::Tensor { copies, .. } if copies.iter().all(|copy| !copy.rows.free))
    }

    pub(crate) fn is_exact(&self) -> bool {
        match self {
            Self::Coefficients { scale, .. } => matches!(scale, Scale::Integer { .. }),
            Self::Entries { fraction_bits, .. } => fraction_bits.is_none(),
            Self::Slots { scale, .. } => scale.is_none(),
            Self::Tiles { copies, .. } => copies.iter().all(|copy| copy.scale.is_none()),
            Self::Powers { exact, .. } | Self::Tensor { exact, .. } => *exact,
        }
    }
}

impl Schedule {
    /// One step, with its keys, that reads the encrypted operands. `layouts` has theirs in order,
    /// and then that of the result.
    pub(crate) fn of_one_step(
        interface: &Interface,
        parameters: Parameters,
        (step, keys): (Step, Vec<Key>),
        layouts: impl Into<Vec<Layout>>,
    ) -> Self {
        let mut layouts = layouts.into();
        let (result, keys) = (
            layouts.pop().expect("there is a result"),
            bundle(interface, keys),
        );
        let inputs = interface.inputs.iter().zip(layouts);
        let inputs = inputs.map(|(intake, layout)| Input {
            operand: intake.operand,
            layout,
        });
        Self {
            parameters,
            keys,
            inputs: inputs.collect(),
            steps: vec![step],
            result,
        }
    }

    /// Recomputes the error bound from the steps alone, and checks that they solve `problem`.
    /// The planner's own schedules go through this too.
    pub(crate) fn audit(&self, problem: &Problem) -> Result<f64> {
        let refuse = |cause: &str| Err(Error::Invalid(cause.into()));
        let mut values: Vec<Layout> = self
            .inputs
            .iter()
            .map(|input| input.layout.clone())
            .collect();
        let (mut error_bound, mut keys) = (f64::INFINITY, Vec::new());
        for step in &self.steps {
            let layout;
            (layout, error_bound) = step.operation().audit(problem, &self.parameters, &values)?;
            values.push(layout);
            keys.extend(step.operation().keys(problem, &self.parameters)?);
        }
        let operands = problem.interface.inputs.iter().map(|intake| intake.operand);
        if !self.inputs.iter().map(|input| input.operand).eq(operands)
            || self.keys != bundle(&problem.interface, keys)
        {
            return refuse("the plan's inputs or keys do not match its operands");
        }
        if values.last() != Some(&self.result)
            || self.result.is_exact() != problem.tolerance().is_none()
        {
            return refuse("the plan's steps do not yield its result");
        }
        let is_noisy =
            !self.result.is_exact() && !matches!(self.parameters, Parameters::Additive(_));
        if is_noisy && problem.statement.forbids_noise() {
            return refuse("the plan's steps leave noise in a result that must have none");
        }
        let error_bound = problem.errors.of_result(error_bound) + problem.fixed_error;
        // A stored plan keeps opening when a release corrects its bound to above its tolerance.
        if !error_bound.is_finite() || error_bound > 0.0 && problem.statement.tolerance.is_none() {
            return refuse("the plan's steps have no error bound");
        }
        Ok(error_bound)
    }

    /// Each input at its declared shape, made with the kind of key that makes it largest.
    pub(crate) fn placed_inputs<'a>(
        &'a self,
        interface: &Interface,
        family: &dyn Family,
    ) -> impl Iterator<Item = Placed<'a>> {
        let seeded = family.has_seeds() && !interface.public_encryption;
        self.inputs
            .iter()
            .zip(&interface.inputs)
            .map(move |(input, intake)| Placed {
                layout: &input.layout,
                shape: intake.matrix_shape(&intake.shape),
                seeded,
            })
    }

    /// The result at its declared shape.
    pub(crate) fn placed_result(&self, interface: &Interface) -> Placed<'_> {
        Placed {
            layout: &self.result,
            shape: interface.folding.matrix(&interface.shape),
            seeded: false,
        }
    }
}

/// These keys, and the one with which senders encrypt and a server floods, in order.
fn bundle(interface: &Interface, keys: Vec<Key>) -> Vec<Key> {
    let senders = (interface.public_encryption || interface.hide_plain).then_some(Key::Encryption);
    Vec::from_iter(BTreeSet::from_iter(keys.into_iter().chain(senders)))
}
