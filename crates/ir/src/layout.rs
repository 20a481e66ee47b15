//! How a matrix lies in the ciphertexts of a file.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kept::Holding;
use crate::placement::Placement;
use crate::span::TensorCopy;
use crate::spread::Spread;

/// How many top bits a file keeps of each coefficient of a ciphertext.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptBits {
    pub mask: u32,
    pub body: u32,
}

impl KeptBits {
    /// All that a result modulo primes needs, unless it is of very wide integers.
    pub const MOST: Self = Self::both(64);

    /// The most that it can keep.
    pub const WIDEST: Self = Self::both(96);

    pub const fn both(bits: u32) -> Self {
        Self {
            mask: bits,
            body: bits,
        }
    }
}

impl From<[u32; 2]> for KeptBits {
    fn from([mask, body]: [u32; 2]) -> Self {
        Self { mask, body }
    }
}

impl From<KeptBits> for [u32; 2] {
    fn from(bits: KeptBits) -> Self {
        [bits.mask, bits.body]
    }
}

impl fmt::Display for KeptBits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "keeping {} + {} bits", self.mask, self.body)
    }
}

/// Which secrets the blocks of a matrix are under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Secrets {
    OfKey,
    /// Each run of blocks that share a mask has its own, which follow from the key and a nonce.
    OfRequest {
        /// Whether each run of a request brings an encryption of zero, for the server to sanitise with.
        zero_keys: bool,
        /// Whether the masks of every request follow from the plan's hash.
        fixed_masks: bool,
    },
}

impl Secrets {
    pub fn has_zero_keys(self) -> bool {
        matches!(
            self,
            Self::OfRequest {
                zero_keys: true,
                ..
            }
        )
    }

    pub fn has_fixed_masks(self) -> bool {
        matches!(
            self,
            Self::OfRequest {
                fixed_masks: true,
                ..
            }
        )
    }
}

/// How a matrix lies in ciphertexts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    /// The coefficients of a ciphertext hold up to N values of one line.
    Coefficients {
        packing: Packing,
        scale: Scale,
        kept_bits: KeptBits,
        /// The blocks of N values that share a mask: 1, or all that may in the shared-a format.
        sharing: usize,
        secrets: Secrets,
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
        /// `None` for an input, which is stored whole.
        kept_bits: Option<KeptBits>,
    },
    /// The slots of a ciphertext hold one or two tiles, under bicyclic encoding.
    Tiles {
        /// An operand is encrypted once for each factor that it is.
        copies: Vec<TileCopy>,
        kept_bits: Option<KeptBits>,
    },
    /// The coefficients of a ciphertext modulo primes hold a block.
    Powers {
        /// An operand is encrypted once for each factor that it is, unless one copy serves for two.
        copies: Vec<PowerCopy>,
        /// Whether values are rounded to integers when they are decrypted.
        exact: bool,
        kept_bits: Option<KeptBits>,
    },
    /// Each axis has a field in the slots' numbers.
    Tensor {
        /// An operand is encrypted once for each layout that the formula needs it in.
        copies: Vec<TensorCopy>,
        exact: bool,
        /// The primes that have been divided out of a result.
        depth: usize,
        kept_bits: Option<KeptBits>,
    },
    /// The entries lie in evenly spaced coefficients, and each axis has a field in their numbers. A body keeps no others.
    Packed {
        copy: TensorCopy,
        exact: bool,
        /// The primes that have been divided out of a result.
        depth: usize,
        kept_bits: Option<KeptBits>,
    },
    /// The array is kept, in a file that describes itself.
    Kept(Holding),
    /// Real slots hold some columns of each of several rows, row after row. A reply has its witnesses after each group of rows.
    Rows {
        /// The slots for each row in one ciphertext.
        columns: usize,
        placement: Placement,
        values: Stored,
        /// Each is one ciphertext, with a number in the first slot of each row.
        witnesses: Vec<Stored>,
        /// Only an input with one row in each ciphertext can have it.
        stagger: Option<Stagger>,
    },
}

/// Ciphertexts in the real ring.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub limbs: usize,
    pub scale: f64,
    /// `None` for an input, which is stored whole.
    pub kept_bits: Option<KeptBits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerCopy {
    pub spread: Spread,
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
}

impl Layout {
    pub fn packing(&self) -> Packing {
        match *self {
            Self::Coefficients { packing, .. }
            | Self::Entries { packing, .. }
            | Self::Slots { packing, .. } => packing,
            Self::Tiles { .. }
            | Self::Powers { .. }
            | Self::Tensor { .. }
            | Self::Packed { .. }
            | Self::Rows { .. }
            | Self::Kept(_) => Packing::Rows,
        }
    }

    /// This layout, with only these bits kept.
    pub fn keeping(mut self, bits: KeptBits) -> Self {
        match &mut self {
            Self::Coefficients { kept_bits, .. } => *kept_bits = bits,
            Self::Entries { .. } | Self::Kept(_) => {}
            Self::Rows { values, .. } => values.kept_bits = Some(bits),
            Self::Slots { kept_bits, .. }
            | Self::Tiles { kept_bits, .. }
            | Self::Powers { kept_bits, .. }
            | Self::Tensor { kept_bits, .. }
            | Self::Packed { kept_bits, .. } => *kept_bits = Some(bits),
        }
        self
    }

    /// `None` if its ciphertexts are stored whole.
    pub fn kept_bits(&self) -> Option<KeptBits> {
        match *self {
            Self::Coefficients { kept_bits, .. } => Some(kept_bits),
            Self::Entries { .. } | Self::Kept(_) => None,
            Self::Rows { values, .. } => values.kept_bits,
            Self::Slots { kept_bits, .. }
            | Self::Tiles { kept_bits, .. }
            | Self::Powers { kept_bits, .. }
            | Self::Tensor { kept_bits, .. }
            | Self::Packed { kept_bits, .. } => kept_bits,
        }
    }

    /// How its array is kept, if it is.
    pub fn holding(&self) -> Option<&Holding> {
        match self {
            Self::Kept(holding) => Some(holding),
            _ => None,
        }
    }

    pub fn secrets(&self) -> Secrets {
        match *self {
            Self::Coefficients { secrets, .. } => secrets,
            _ => Secrets::OfKey,
        }
    }

    pub fn is_exact(&self) -> bool {
        match self {
            Self::Coefficients { scale, .. } => matches!(scale, Scale::Integer { .. }),
            Self::Entries { fraction_bits, .. } => fraction_bits.is_none(),
            Self::Slots { scale, .. } => scale.is_none(),
            Self::Tiles { copies, .. } => copies.iter().all(|copy| copy.scale.is_none()),
            Self::Powers { exact, .. }
            | Self::Tensor { exact, .. }
            | Self::Packed { exact, .. } => *exact,
            Self::Kept(holding) => holding.exact,
            Self::Rows { .. } => false,
        }
    }
}

/// Copies of one row, each of which is rotated further than the last. They fill the slots that one row would leave idle,
/// and spare the server those rotations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stagger {
    pub copies: usize,
    /// The slots of each copy.
    pub period: usize,
    /// The slots by which each is rotated further.
    pub step: usize,
}

impl Stagger {
    /// The slots by which the copy that holds a `slot` is rotated.
    pub fn shift(self, slot: usize) -> usize {
        slot / self.period % self.copies * self.step
    }
}
