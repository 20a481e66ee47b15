//! The bytes of a plan in version 1. These fields and their order never change.

use cipherblas_formula::bounds::{Bounds, Declared};
use cipherblas_formula::scales::Scales;
use cipherblas_formula::statement;
use cipherblas_ir as ir;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub(crate) struct Plan {
    pub(crate) statement: Statement,
    pub(crate) schedule: Schedule,
}

#[derive(Deserialize)]
pub(crate) struct Statement {
    formula: String,
    operands: Vec<Operand>,
    tolerance: Option<f64>,
    public_encryption: bool,
    hide_plain: bool,
    share_result: bool,
    /// How finely reals are rounded, if they are computed in fixed point.
    pub(crate) level: Option<u16>,
}

#[derive(Deserialize)]
struct Operand {
    name: String,
    encrypted: bool,
    shape: Vec<usize>,
    integer: bool,
    range: [f64; 2],
    /// Of the rows, and of the columns.
    norms: [Option<f64>; 2],
    diagonals: Option<Vec<i64>>,
    /// An axis, and an exponent for each place along it.
    scales: Option<(usize, Vec<i16>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub(crate) parameters: Parameters,
    pub(crate) keys: Vec<Key>,
    /// Each encrypted operand, with its layout.
    pub(crate) inputs: Vec<(usize, Layout)>,
    /// Every plan has one.
    pub(crate) steps: Vec<Step>,
    pub(crate) result: Layout,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Parameters {
    PowerOfTwo {
        degree: usize,
        log_q: u32,
    },
    Additive(AdditiveScheme),
    Primes {
        degree: usize,
        chain: Vec<u64>,
        special: Vec<u64>,
        plain_modulus: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum AdditiveScheme {
    Ristretto,
    P256,
    Paillier,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Key {
    Encryption,
    Automorphism(usize),
    Relinearisation,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    CpMm {
        shared: bool,
        narrow: bool,
        weight_scale_log2: i32,
        gemms: [u32; 2],
        kept_bits: [u32; 2],
    },
    Diagonal {
        tiling: [usize; 5],
        rotations: RotationKeys,
        double_hoisting: bool,
        scales: [f64; 2],
        kept_bits: [u32; 2],
    },
    Additive {
        method: usize,
        fraction_bits: [i32; 2],
    },
    Bicyclic {
        sizes: Vec<usize>,
        paired: Option<usize>,
        schedules: Vec<[usize; 3]>,
        scales: Vec<f64>,
        kept_bits: [u32; 2],
    },
    Coefficients {
        variant: Variant,
        scales: [f64; 2],
        kept_bits: [u32; 2],
    },
    Tensor {
        choices: Vec<u8>,
        precision: i32,
        kept_bits: [u32; 2],
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum RotationKeys {
    Full,
    Bsgs(usize),
    Minimal(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Variant {
    Packed([usize; 3]),
    CcMm(Option<u32>),
    Rgsw(usize),
    Batched,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Layout {
    Coefficients {
        packing: Packing,
        scale: Scale,
        kept_bits: [u32; 2],
        sharing: usize,
    },
    Entries {
        packing: Packing,
        fraction_bits: Option<i32>,
        bound: u64,
        capacity: u64,
    },
    Slots {
        packing: Packing,
        tiling: [usize; 5],
        scale: Option<f64>,
        kept_bits: Option<[u32; 2]>,
    },
    Tiles {
        copies: Vec<TileCopy>,
        kept_bits: Option<[u32; 2]>,
    },
    Powers {
        copies: Vec<(Spread, f64)>,
        exact: bool,
        kept_bits: Option<[u32; 2]>,
    },
    Tensor {
        copies: Vec<TensorCopy>,
        exact: bool,
        kept_bits: Option<[u32; 2]>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Packing {
    Columns,
    Rows,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Scale {
    Real(f64),
    Integer { bits: u32 },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TileCopy {
    size: [usize; 2],
    lanes: usize,
    scale: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Spread {
    Powers { span: [usize; 2], steps: [isize; 2] },
    Rgsw { primes: usize, transposed: bool },
    Batch { rows: usize, inner: Option<usize> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TensorCopy {
    rows: Span,
    columns: Vec<(Span, usize)>,
    scale: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Span {
    count: usize,
    offset: isize,
    step: usize,
    shift: u32,
    width: u32,
    free: bool,
}

impl From<&Statement> for statement::Statement {
    fn from(stored: &Statement) -> Self {
        Self {
            formula: stored.formula.clone(),
            operands: stored.operands.iter().map(Into::into).collect(),
            tolerance: stored.tolerance,
            // The file cannot say, and a result that it promised must still be given.
            is_default_tolerance: false,
            public_encryption: stored.public_encryption,
            keep: None,
            is_sampled: false,
            is_measured: false,
            hide_plain: stored.hide_plain,
            share_result: stored.share_result,
            // That version defended nothing unless it was asked to.
            public_plain: !stored.hide_plain,
            private_result: true,
            client_steps: false,
        }
    }
}

impl From<&Operand> for Declared {
    fn from(stored: &Operand) -> Self {
        Self {
            name: stored.name.clone(),
            encrypted: stored.encrypted,
            bounds: Bounds {
                shape: stored.shape.clone(),
                integer: stored.integer,
                range: stored.range,
                norms: stored.norms,
                diagonals: stored.diagonals.clone(),
                scales: stored
                    .scales
                    .clone()
                    .map(|(axis, exponents)| Scales { axis, exponents }),
                spectral_norm: None,
                column_one_norm: None,
            },
            centre: None,
            columns: Default::default(),
            any_size: false,
            kept: None,
        }
    }
}

impl From<&Parameters> for ir::Parameters {
    fn from(stored: &Parameters) -> Self {
        match *stored {
            Parameters::PowerOfTwo { degree, log_q } => Self::PowerOfTwo { degree, log_q },
            Parameters::Additive(ref scheme) => Self::Additive(match scheme {
                AdditiveScheme::Ristretto => ir::AdditiveScheme::Ristretto,
                AdditiveScheme::P256 => ir::AdditiveScheme::P256,
                AdditiveScheme::Paillier => ir::AdditiveScheme::Paillier,
            }),
            Parameters::Primes {
                degree,
                ref chain,
                ref special,
                plain_modulus,
            } => Self::Primes {
                degree,
                chain: chain.clone(),
                special: special.clone(),
                plain_modulus,
                second_modulus: None,
            },
        }
    }
}

impl From<&Layout> for ir::Layout {
    fn from(stored: &Layout) -> Self {
        match *stored {
            Layout::Coefficients {
                packing,
                scale,
                kept_bits,
                sharing,
            } => Self::Coefficients {
                packing: packing.into(),
                scale: match scale {
                    Scale::Real(scale) => ir::Scale::Real(scale),
                    Scale::Integer { bits } => ir::Scale::Integer { bits },
                },
                kept_bits: kept_bits.into(),
                sharing,
                secrets: ir::Secrets::OfKey,
            },
            Layout::Entries {
                packing,
                fraction_bits,
                bound,
                capacity,
            } => Self::Entries {
                packing: packing.into(),
                fraction_bits,
                bound,
                capacity,
            },
            Layout::Slots {
                packing,
                tiling,
                scale,
                kept_bits,
            } => Self::Slots {
                packing: packing.into(),
                tiling,
                scale,
                kept_bits: kept_bits.map(Into::into),
            },
            Layout::Tiles {
                ref copies,
                kept_bits,
            } => {
                let copy = |&TileCopy { size, lanes, scale }| ir::TileCopy { size, lanes, scale };
                Self::Tiles {
                    copies: copies.iter().map(copy).collect(),
                    kept_bits: kept_bits.map(Into::into),
                }
            }
            Layout::Powers {
                ref copies,
                exact,
                kept_bits,
            } => {
                let copy = |&(spread, scale): &(Spread, f64)| ir::PowerCopy {
                    spread: spread.into(),
                    scale,
                };
                Self::Powers {
                    copies: copies.iter().map(copy).collect(),
                    exact,
                    kept_bits: kept_bits.map(Into::into),
                }
            }
            Layout::Tensor {
                ref copies,
                exact,
                kept_bits,
            } => Self::Tensor {
                copies: copies.iter().map(Into::into).collect(),
                exact,
                depth: 0,
                kept_bits: kept_bits.map(Into::into),
            },
        }
    }
}

impl From<Packing> for ir::Packing {
    fn from(stored: Packing) -> Self {
        match stored {
            Packing::Columns => Self::Columns,
            Packing::Rows => Self::Rows,
        }
    }
}

impl From<Spread> for ir::Spread {
    fn from(stored: Spread) -> Self {
        match stored {
            Spread::Powers { span, steps } => Self::Powers { span, steps },
            Spread::Rgsw { primes, transposed } => Self::Rgsw { primes, transposed },
            Spread::Batch { rows, inner } => Self::Batch { rows, inner },
        }
    }
}

impl From<&TensorCopy> for ir::TensorCopy {
    fn from(stored: &TensorCopy) -> Self {
        Self {
            rows: stored.rows.into(),
            columns: stored
                .columns
                .iter()
                .map(|&(span, len)| (span.into(), len))
                .collect(),
            scale: stored.scale,
        }
    }
}

impl From<Span> for ir::Span {
    fn from(stored: Span) -> Self {
        let Span {
            count,
            offset,
            step,
            shift,
            width,
            free,
        } = stored;
        Self {
            count,
            offset,
            step,
            shift,
            width,
            free,
        }
    }
}
