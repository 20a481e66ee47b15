use cipherblas_base::{Error, Result, limits};
use cipherblas_ring::rns::SubringMatrix;
use ndarray::{Array2, ArrayView2};

use super::Placement;
use super::checks::check_grids;
use crate::bicyclic::{Homomorphic, Operand, grid_product};

/// Thin and small products, in which a product of polynomials does the inner sums, as in Cheetah
/// by Huang, Lu, Hong and Ding. Either factor or both may be encrypted, and nothing is rotated.
///
/// For tiles of ρ rows, κ terms and γ columns, let Y = X^ρ. Left entry (i, l) is at X^i·Y^l, and
/// right entry (l, j) at Y^(jκ - l). Their sum over l is then at X^i·Y^(jκ). So only one in κ of a
/// result's body is needed, as in the paper's MLWE format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed {
    pub(super) degree: usize,
    pub(super) tile: [usize; 3],
    /// The rows and columns of the result's tiles that are merged into one ciphertext.
    pub(super) merged: [usize; 2],
}

impl Packed {
    /// `tile` is (ρ, κ, γ), whose product is at most the ring degree.
    pub fn new(degree: usize, tile: [usize; 3]) -> Result<Self> {
        if (1..=degree as u64).contains(&limits::entries(&tile)) {
            Ok(Self {
                degree,
                tile,
                merged: [1; 2],
            })
        } else {
            Err(Error::Invalid(format!(
                "the sizes of a tile multiply to at most the ring degree {degree}, and {tile:?} do not"
            )))
        }
    }

    /// This product, with these rows and columns of the result's tiles [merged](Self::merge) into each
    /// ciphertext. The terms then lie side by side: left entry (i, l) is at X^(iκ + l), and right entry (l, j) at
    /// X^(jρκ − l).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless κ is a power of two and a multiple of the number of tiles.
    #[doc(hidden)]
    pub fn merging(self, merged: [usize; 2]) -> Result<Self> {
        let inner = self.tile[1] as u64;
        if !inner.is_power_of_two() || !inner.is_multiple_of(limits::entries(&merged)) {
            return Err(Error::Invalid(format!(
                "{merged:?} results of {inner} terms each cannot be merged"
            )));
        }
        Ok(Self { merged, ..self })
    }

    pub(super) fn merges(self) -> bool {
        self.merged != [1; 2]
    }

    /// Of the left factor, the right factor and the result.
    pub fn placements(self) -> [Placement; 3] {
        let [rows, inner, columns] = self.tile;
        if self.merges() {
            let row = inner as isize;
            let column = (rows * inner) as isize;
            let gap = inner / self.merged[0] / self.merged[1];
            return [
                Placement::new([rows, inner], [row, 1]),
                Placement::new([inner, columns], [-1, column]),
                Placement::new([rows, columns], [row, column]).interleaved(self.merged, gap),
            ];
        }
        let term = rows as isize;
        let column = (rows * inner) as isize;
        [
            Placement::new([rows, inner], [1, term]),
            Placement::new([inner, columns], [-term, column]),
            Placement::new([rows, columns], [1, column]),
        ]
    }

    /// The product of two grids of blocks. It needs a key only to relinearise, when both are
    /// encrypted.
    pub fn multiply(
        evaluator: &Homomorphic,
        left: ArrayView2<Operand>,
        right: ArrayView2<Operand>,
    ) -> Result<Array2<Operand>> {
        check_grids(left.shape(), right.shape())?;
        grid_product(evaluator, [left.view(), right.view()])
    }

    /// Whether a plain right factor lies in the subring of Y: ρ is a power of two from 16 to N/16, and results are
    /// not merged.
    pub fn has_compact_weights(self) -> bool {
        let least = SubringMatrix::LEAST_REPEAT;
        let rows = self.tile[0];
        rows.is_power_of_two() && (least..=self.degree / least).contains(&rows) && !self.merges()
    }
}
