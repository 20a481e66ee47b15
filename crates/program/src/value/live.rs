//! A value while the server computes.

use std::sync::Arc;

use cipherblas_base::{Error, Fingerprint, Result};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe_matmul::bicyclic::Operand;
#[cfg(feature = "rlwe")]
use ndarray::{Array2, ArrayD};

use crate::family::{Family, Placed, Value};

/// Clones share their ciphertexts.
#[derive(Clone)]
pub enum Live {
    /// A whole matrix in the form that a file holds.
    Stored(Value),
    #[cfg(feature = "rlwe")]
    Table(ArrayD<Operand>),
    /// Some blocks of a matrix modulo primes, in the order of its file.
    #[cfg(feature = "rlwe")]
    Blocks(Vec<Block>),
    /// The bytes of some ciphertexts of a reply, in the order of its file.
    Shrunk(Vec<Vec<u8>>),
    Kept(Arc<Piece>),
    /// All blocks of a kept table, each after its number of rows.
    KeptTable(Vec<(usize, Arc<Piece>)>),
}

/// The bytes of one block of kept ciphertexts.
pub struct Piece {
    pub bytes: Vec<u8>,
    /// Whether seeds stand for their masks.
    pub is_seeded: bool,
}

#[cfg(feature = "rlwe")]
#[derive(Clone)]
pub struct Block {
    /// Its row and its column among the blocks of the matrix.
    pub place: [usize; 2],
    pub ciphertexts: Vec<Operand>,
}

/// What running an op gives.
pub enum Produced<'a> {
    Whole(Live),
    Passes(Passes<'a>),
}

/// A value that is made some rows at a time, so that memory does not grow with its height. The ops
/// that read it run once in each pass.
pub struct Passes<'a> {
    pub count: usize,
    /// The most passes that may be open at once.
    pub at_once: usize,
    pub make: Box<dyn Fn(usize) -> Result<Live> + Sync + 'a>,
}

const CHECKED: &str = "the op's arguments were checked";

impl Live {
    pub fn stored(&self) -> &Value {
        match self {
            Self::Stored(value) => value,
            _ => unreachable!("{CHECKED}"),
        }
    }

    /// The reply under this `key` that has all these `parts`.
    pub fn joined(
        parts: Vec<Self>,
        family: &dyn Family,
        matrix: Placed,
        key: Fingerprint,
    ) -> Result<Value> {
        if let [Self::Stored(whole)] = &parts[..] {
            return Ok(whole.clone());
        }
        let mut blocks = parts.into_iter().flat_map(|part| match part {
            Self::Shrunk(blocks) => blocks,
            _ => unreachable!("a result was checked to be a reply"),
        });
        let missing = || Error::Invalid("the plan's ops leave out a part of a result".into());
        family.load_matrix(matrix, key, &mut |_| blocks.next().ok_or_else(missing))
    }

    pub fn kept(&self) -> &Piece {
        match self {
            Self::Kept(piece) => piece,
            _ => unreachable!("{CHECKED}"),
        }
    }

    #[cfg(feature = "rlwe")]
    pub fn table(&self) -> &ArrayD<Operand> {
        match self {
            Self::Table(table) => table,
            _ => unreachable!("{CHECKED}"),
        }
    }

    #[cfg(feature = "rlwe")]
    pub fn blocks(&self) -> &[Block] {
        match self {
            Self::Blocks(blocks) => blocks,
            _ => unreachable!("{CHECKED}"),
        }
    }

    /// Rows of blocks that have one ciphertext each, from this row of blocks on.
    #[cfg(feature = "rlwe")]
    pub fn of_grid(first_row: usize, grid: Array2<Operand>) -> Self {
        let places = ndarray::indices(grid.dim()).into_iter();
        let block = |((row, column), ciphertext)| Block {
            place: [first_row + row, column],
            ciphertexts: vec![ciphertext],
        };
        Self::Blocks(places.zip(grid).map(block).collect())
    }
}

impl From<Vec<u8>> for Live {
    /// Kept ciphertexts that the server has computed.
    fn from(bytes: Vec<u8>) -> Self {
        Self::Kept(Arc::new(Piece {
            bytes,
            is_seeded: false,
        }))
    }
}

impl From<Live> for Produced<'_> {
    fn from(value: Live) -> Self {
        Self::Whole(value)
    }
}
