use cipherblas_base::{Error, Result, limits};
use ndarray::{Array2, ArrayView2};

use super::Placement;
use crate::bicyclic::{Homomorphic, Operand, grid_product};

/// Thin and small products, in which a product of polynomials does the inner sums, as in Cheetah
/// by Huang, Lu, Hong and Ding. Either factor or both may be encrypted, and nothing is rotated.
///
/// For tiles of ρ rows, κ terms and γ columns, left entry (i, l) is at X^(iκγ + l) and right entry
/// (l, j) at X^(jκ - l). Their sum over l is then at X^(iκγ + jκ). So the result is in the paper's
/// MLWE format: only every κ-th coefficient of its body is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed([usize; 3]);

impl Packed {
    /// `tile` is (ρ, κ, γ), whose product is at most the ring degree.
    pub fn new(degree: usize, tile: [usize; 3]) -> Result<Self> {
        match (1..=degree as u64).contains(&limits::entries(&tile)) {
            true => Ok(Self(tile)),
            false => Err(Error::Invalid(format!(
                "the sizes of a tile multiply to at most the ring degree {degree}, and {tile:?} do not"
            ))),
        }
    }

    /// Of the left factor, the right factor and the result.
    pub fn placements(self) -> [Placement; 3] {
        let [rows, inner, columns] = self.0;
        let (row, column) = ((inner * columns) as isize, inner as isize);
        [
            Placement::new([rows, inner], [row, 1]),
            Placement::new([inner, columns], [-1, column]),
            Placement::new([rows, columns], [row, column]),
        ]
    }

    /// The product of two grids of blocks. It needs a key only to relinearise, when both are
    /// encrypted.
    pub fn multiply(
        evaluator: &Homomorphic,
        left: ArrayView2<Operand>,
        right: ArrayView2<Operand>,
    ) -> Result<Array2<Operand>> {
        super::check_grids(left.shape(), right.shape())?;
        grid_product(evaluator, [left.view(), right.view()])
    }
}
