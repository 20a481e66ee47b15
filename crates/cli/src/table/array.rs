//! A table's values in memory.

use anyhow::Result;
use cipherblas::ndarray::{ArrayD, ShapeBuilder};

use super::size::bytes;

/// A whole array in C or Fortran order, whose type says whether it was stored as integers.
#[derive(Debug, PartialEq)]
pub enum Table {
    Real(ArrayD<f64>),
    Integer(ArrayD<i64>),
}

/// Evaluates `$body` with `$array` bound to the table's array, whatever its element type.
macro_rules! with_array {
    ($table:expr, $array:ident => $body:expr) => {
        match $table {
            $crate::table::Table::Real($array) => $body,
            $crate::table::Table::Integer($array) => $body,
        }
    };
}
pub(crate) use with_array;

impl Table {
    pub fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }

    /// The size of the copy that the library makes of a borrowed table. Only integers need one.
    pub fn widened_bytes(&self) -> u64 {
        match self {
            Self::Real(_) => 0,
            Self::Integer(array) => bytes(array.shape()),
        }
    }

    /// The table as reals, in the memory that it has. The library takes integers in that form too.
    pub fn into_reals(self) -> Result<ArrayD<f64>> {
        match self {
            Self::Real(array) => Ok(array),
            Self::Integer(array) => {
                let shape = array.raw_dim().set_f(!array.is_standard_layout());
                let (integers, _) = array.into_raw_vec_and_offset();
                let reals = integers.into_iter().map(|integer| integer as f64).collect();
                Ok(ArrayD::from_shape_vec(shape, reals)?)
            }
        }
    }
}
