//! Which entry of a matrix lies in which slot, for the products that choose their own tiles.

use cipherblas_rlwe::slots::Layout;
use serde::{Deserialize, Serialize};

/// A matrix is cut into tiles, and each tile repeats through the slots of one ciphertext.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Arrangement {
    /// Each row is a vector. With the `span` [B, n], slot j·B + v holds entry j mod n of vector v.
    Vectors { span: [usize; 2] },
    /// With the `span` [n, m], slot k holds the entry in row k mod n and column k mod m, for the first `valid` slots.
    Bicyclic { span: [usize; 2], valid: usize },
}

impl Arrangement {
    /// The rows and columns of a tile.
    pub(crate) fn span(self) -> [usize; 2] {
        let (Self::Vectors { span } | Self::Bicyclic { span, .. }) = self;
        span
    }

    /// The row and the column that a slot holds.
    pub(crate) fn place(self, slot: usize) -> [usize; 2] {
        let [rows, columns] = self.span();
        match self {
            Self::Vectors { .. } => [slot % rows, slot / rows % columns],
            Self::Bicyclic { .. } => [slot % rows, slot % columns],
        }
    }

    /// That of its tiles. A bicyclic product needs zeros as its padding, so nothing may be added to all slots there.
    pub(crate) fn layout(self) -> Layout {
        let [rows, columns] = self.span();
        match self {
            Self::Vectors { .. } => {
                Layout::tile(format!("{rows} vectors of {columns} entries"), true, false)
            }
            Self::Bicyclic { valid, .. } => Layout::tile(
                format!("{rows}x{columns} entries in {valid} bicyclic slots"),
                false,
                false,
            ),
        }
    }
}
