//! The kinds of layout. Files store a variant by its position, so new ones go at the end.

use ndarray::{ArrayBase, Ix2, RawData};
use serde::{Deserialize, Serialize};

use super::span::TensorCopy;
use super::spread::Spread;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub operand: usize,
    pub layout: Layout,
}

/// How a matrix lies in ciphertexts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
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
pub struct PowerCopy {
    pub(crate) spread: Spread,
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TileCopy {
    pub size: [usize; 2],
    /// The number of the lanes' use.
    pub lanes: usize,
    /// `None` for exact integers.
    pub scale: Option<f64>,
}

/// Which lines of a matrix its ciphertexts hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    Columns,
    Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    Real(f64),
    Integer { bits: u32 },
}

impl Packing {
    /// The number of lines in a matrix of this shape, and their length.
    pub fn lines(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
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
    pub fn fixes_rows(&self) -> bool {
        matches!(self, Self::Tensor { copies, .. } if copies.iter().all(|copy| !copy.rows.free))
    }

    pub fn is_exact(&self) -> bool {
        match self {
            Self::Coefficients { scale, .. } => matches!(scale, Scale::Integer { .. }),
            Self::Entries { fraction_bits, .. } => fraction_bits.is_none(),
            Self::Slots { scale, .. } => scale.is_none(),
            Self::Tiles { copies, .. } => copies.iter().all(|copy| copy.scale.is_none()),
            Self::Powers { exact, .. } | Self::Tensor { exact, .. } => *exact,
        }
    }
}
