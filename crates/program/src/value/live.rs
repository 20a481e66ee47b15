//! A value while the server computes.

use cipherblas_base::Result;
#[cfg(feature = "rlwe")]
use cipherblas_rlwe_matmul::bicyclic::Operand;
#[cfg(feature = "rlwe")]
use ndarray::{Array2, ArrayD};

use crate::family::Value;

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

impl From<Live> for Produced<'_> {
    fn from(value: Live) -> Self {
        Self::Whole(value)
    }
}
